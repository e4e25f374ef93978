package durability

import (
	"context"
	"time"

	"github.com/redis/go-redis/v9"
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

// blocksElection reports whether so many voters leave the others without a majority.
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
