package redisstore

import (
	"context"
	"time"

	"github.com/redis/go-redis/v9"
)

const (
	// proofTimeout is how long the witnesses have to answer.
	proofTimeout = time.Second
	// maxHearsayAge bounds how long ago a witness may last have heard from the master.
	maxHearsayAge = 5 * time.Second
	// maxPingWait is how long a server may leave a witness's ping unanswered, and still count as up.
	maxPingWait = time.Second
)

// proof is the evidence on a master that is short of replicas. The master's own word is none:
// one that is cut off looks to itself just like one whose replicas have died.
type proof struct {
	// isMaster is set if nothing suggests that it has been replaced.
	isMaster bool
	// witnessed is set if that is the word of the sentinels, or of a Cluster's masters.
	witnessed bool
	// replicasUp is how many of its replicas the witnesses can reach.
	replicasUp int
}

// blocksElection reports whether so many voters leave the others without a majority.
func blocksElection(voters, total int) bool { return voters > 0 && 2*voters >= total }

// prove gathers the evidence on a server that has been short of replicas for a time.
func (s *Store) prove(ctx context.Context, master redis.Cmdable, server string, short time.Duration) proof {
	// A witness counts only if it has heard from the master well after the replicas went.
	heardWithin := min(short/2, maxHearsayAge)
	switch client := s.client.(type) {
	case *redis.ClusterClient:
		return askCluster(ctx, client, master, heardWithin)
	case *redis.Client:
		if s.safety.link.redial(ctx, client, server) != server {
			return proof{}
		}
		if sentinels := s.safety.link.sentinels; sentinels != nil {
			return judgeSentinels(sentinels.ask(ctx), server, heardWithin)
		}
	}
	return proof{isMaster: true}
}
