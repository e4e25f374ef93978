package durability

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/delayd/delayd/internal/redisstore/connect"
)

const (
	// witnessTimeout is how long a Cluster's masters have to answer.
	witnessTimeout = time.Second
	// maxContactAge bounds how long ago a witness may last have heard from the master.
	maxContactAge = 5 * time.Second
	// maxPingWait is how long a server may leave a witness's ping unanswered, and still count as up.
	maxPingWait = time.Second
)

// masterCheck says whether a server that is short of replicas is still the master. It can't tell by
// itself: being cut off and replaced looks to it just like the death of its replicas. So we ask
// witnesses, which are the sentinels or a Cluster's masters: the ones who would elect its successor.
type masterCheck struct {
	// isMaster is set if nothing suggests that it has been replaced.
	isMaster bool
	// witnessed is set if enough witnesses say so to block an election.
	witnessed bool
	// replicasUp is how many of its replicas the witnesses can reach.
	replicasUp int
}

// blocksElection reports whether these voters leave the others without a majority.
func blocksElection(voters, total int) bool { return voters > 0 && 2*voters >= total }

// checkMaster asks about a server that has been short of replicas for a time. Without witnesses, all
// it can check is that a new connection still leads to that server.
func (m *Monitor) checkMaster(ctx context.Context, master redis.Cmdable, runID string, shortFor time.Duration) masterCheck {
	// A witness counts only if it has heard from the master well after the replicas went.
	heardWithin := min(shortFor/2, maxContactAge)
	switch client := m.config.Client.(type) {
	case *redis.ClusterClient:
		return askCluster(ctx, client, master, heardWithin)
	case *redis.Client:
		if m.hook.Redial(ctx, client, runID) != runID {
			return masterCheck{}
		}
		if m.hook.Sentinels != nil {
			return judgeSentinels(m.hook.Sentinels.Ask(ctx), runID, heardWithin)
		}
	}
	return masterCheck{isMaster: true}
}

// identity tells sentinels apart, whatever their addresses, by their peers: each lists all but itself.
func identity(v connect.SentinelView) string {
	var others []string
	for _, peer := range v.Peers {
		others = append(others, peer["runid"])
	}
	slices.Sort(others)
	return strings.Join(others, " ")
}

// judgeSentinels makes a [masterCheck] from what the sentinels say. Enough of them to block an
// election must have heard from the server as their master. And none may be replacing it: SENTINEL
// FAILOVER needs no vote, so a single one can.
func judgeSentinels(views []connect.SentinelView, runID string, heardWithin time.Duration) masterCheck {
	var total, inTouch, replicasUp int
	var agreedEpoch, latestEpoch int64
	agreeing, doubted := map[string]bool{}, false
	for _, view := range views {
		if isRefusal(view.Err) {
			return masterCheck{isMaster: true} // Their ACL leaves only the new connection as evidence.
		}
		if view.Err != nil {
			continue
		}
		epoch, namesIt := numberIn(view.Master, "config-epoch"), view.Master["runid"] == runID
		total, latestEpoch = max(total, len(view.Peers)+1), max(latestEpoch, epoch)
		switch {
		case namesIt && strings.Contains(view.Master["flags"], "failover"):
			return masterCheck{}
		case namesIt && isHeard(view.Master, "master", heardWithin):
			agreeing[identity(view)], agreedEpoch = true, max(agreedEpoch, epoch)
			inTouch, replicasUp = max(inTouch, 1+countPeersHeard(view, heardWithin)), max(replicasUp, countReplicasUp(view))
		default:
			doubted = true
		}
	}
	switch {
	case agreedEpoch < latestEpoch:
		return masterCheck{} // One of them knows of a later failover.
	case blocksElection(len(agreeing), total):
		return masterCheck{isMaster: true, witnessed: true, replicasUp: replicasUp}
	}
	// This node may reach only some of the sentinels. One that is in touch with the rest will do, since
	// it would soon hear of their failover.
	return masterCheck{isMaster: !doubted && blocksElection(inTouch, total)}
}

// isHeard reports whether a sentinel has no doubt about a server's role, and has lately heard from it.
func isHeard(fields map[string]string, role string, within time.Duration) bool {
	return fields["flags"] == role && numberIn(fields, "last-ok-ping-reply") < within.Milliseconds()
}

func countPeersHeard(v connect.SentinelView, within time.Duration) (count int) {
	for _, peer := range v.Peers {
		if isHeard(peer, "sentinel", within) {
			count++
		}
	}
	return count
}

func countReplicasUp(v connect.SentinelView) (count int) {
	for _, r := range v.Replicas {
		if r["flags"] == "slave" && numberIn(r, "last-ping-sent") < maxPingWait.Milliseconds() {
			count++
		}
	}
	return count
}

func numberIn(fields map[string]string, name string) int64 {
	n, _ := strconv.ParseInt(fields[name], 10, 64)
	return n
}
