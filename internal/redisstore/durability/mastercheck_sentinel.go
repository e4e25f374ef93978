package durability

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/delayd/delayd/internal/redisstore/connect"
)

// identity tells sentinels apart, whatever their addresses: each lists every one but itself.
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
