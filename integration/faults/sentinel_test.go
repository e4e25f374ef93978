//go:build integration

package faults_test

import (
	"slices"
	"strconv"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/delayd/delayd/internal/testing/servers"
)

// The sentinels' patience with a silent master, in milliseconds.
const noFailover, quickFailover = 3_600_000, 1000

// sentinels is the failoverAgent of one pair.
type sentinels struct{ *redisRig }

func startSentinel(t *testing.T) *redisRig {
	t.Helper()
	group := asTheReadmeSays.StartSentinel(t, 1)
	r := &redisRig{t: t, url: group.URL, sentinels: group.Sentinels}
	s := sentinels{r}
	r.failoverAgent = s
	s.tell("remove")
	p := r.addPair(group.Servers[0], group.Servers[1])
	s.readmit(p)
	r.awaitWhole(p)
	s.tell("monitor", "127.0.0.1", p.master.addr.Port, 2)
	s.tell("set", "down-after-milliseconds", noFailover)
	return r
}

func (s sentinels) tell(verb string, args ...any) {
	s.t.Helper()
	for _, sentinel := range s.sentinels {
		s.do(sentinel, append([]any{"sentinel", verb, servers.SentinelMaster}, args...)...)
	}
}

func (s sentinels) awaitReady(p *redisPair) {
	for _, sentinel := range s.sentinels {
		servers.WaitFor(s.t, "a sentinel to know its peers and the replica", func() bool {
			peers := redis.NewMapStringStringSliceCmd(s.t.Context(), "sentinel", "sentinels", servers.SentinelMaster)
			replicas := redis.NewMapStringStringSliceCmd(s.t.Context(), "sentinel", "replicas", servers.SentinelMaster)
			_, _ = sentinel.Admin.Process(s.t.Context(), peers), sentinel.Admin.Process(s.t.Context(), replicas) // A failure lists none.
			return len(peers.Val()) == len(s.sentinels)-1 && slices.ContainsFunc(replicas.Val(), func(r map[string]string) bool {
				return r["name"] == p.replica.addr.String() && r["flags"] == "slave" && r["runid"] != ""
			})
		})
	}
}

func (s sentinels) replace(p *redisPair) {
	// After a split vote, the next election waits for twice the failover's time-out.
	s.tell("set", "down-after-milliseconds", quickFailover, "failover-timeout", 2000)
	s.awaitNamed(p.replica)
	s.tell("set", "down-after-milliseconds", noFailover)
}

func (s sentinels) switchOver(p *redisPair) {
	// A planned failover that timed out would not be tried again.
	s.tell("set", "failover-timeout", 60_000)
	s.do(s.sentinels[0], "sentinel", "failover", servers.SentinelMaster)
	s.awaitNamed(p.replica)
}

func (s sentinels) awaitNamed(master *redisServer) {
	for _, sentinel := range s.sentinels {
		servers.WaitFor(s.t, "a sentinel to name the new master", func() bool {
			named, _ := sentinel.Admin.Do(s.t.Context(), "sentinel", "get-master-addr-by-name", servers.SentinelMaster).StringSlice()
			return slices.Contains(named, strconv.Itoa(master.addr.Port))
		})
	}
}

// readmit saves the ten seconds that the sentinels would take.
func (s sentinels) readmit(p *redisPair) {
	s.do(p.replica.RedisServer, "replicaof", "127.0.0.1", p.master.addr.Port)
	s.do(p.replica.RedisServer, "config", "rewrite")
}

// awaitServing has nothing to wait for: outside a Cluster, a master that is up takes writes.
func (sentinels) awaitServing(*redisPair) {}
