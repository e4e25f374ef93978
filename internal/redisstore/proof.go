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
	// witnessed is set if that is the word of most sentinels, or of most of a Cluster's masters.
	witnessed bool
	// replicasUp is how many of its replicas the witnesses can reach.
	replicasUp int
}

// prove gathers the evidence on a server that has been short of replicas for a time.
func (s *Store) prove(ctx context.Context, master redis.Cmdable, server string, short time.Duration) proof {
	// A witness counts only if it has heard from the master well after the replicas went.
	heardWithin := min(short/2, maxHearsayAge)
	switch client := s.client.(type) {
	case *redis.ClusterClient:
		return askCluster(ctx, client, master, heardWithin)
	case *redis.Client:
		if !s.safety.link.stillLeadsTo(ctx, client, server) {
			return proof{}
		}
		if sentinels := s.safety.link.sentinels; sentinels != nil {
			return judgeSentinels(sentinels.ask(ctx), server, heardWithin)
		}
	}
	return proof{isMaster: true}
}

// stillLeadsTo reports whether a new connection reaches the server. If it reaches another, the old
// ones are ended: a managed service or a proxy may move its address, and leave them with the old master.
func (l *link) stillLeadsTo(ctx context.Context, client *redis.Client, server string) bool {
	ctx, cancel := context.WithTimeout(ctx, proofTimeout+sentinelTimeout)
	defer cancel()
	reached := dialAfresh(ctx, client)
	if reached != "" && reached != server {
		l.hangUp()
	}
	return reached == server
}
