//go:build integration

package faults_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/delayd/delayd/internal/testing/servers"
)

// manualFailoverTimeout is how long Redis pursues a CLUSTER FAILOVER before it gives up in silence.
const manualFailoverTimeout = 5 * time.Second

// clusterMasters is the failoverAgent of a Cluster's three pairs.
type clusterMasters struct{ *redisRig }

func startCluster(t *testing.T) *redisRig {
	t.Helper()
	cluster := asTheReadmeSays.StartCluster(t, 1)
	r := &redisRig{t: t}
	r.failoverAgent = clusterMasters{r}
	for i, master := range cluster.Masters {
		r.addPair(master, cluster.Replicas[i])
	}
	var seeds []string
	for _, s := range r.servers {
		r.set(s, "cluster-announce-port", s.addr.Port)
		r.set(s, "cluster-replica-no-failover", "yes")
		seeds = append(seeds, s.addr.String())
	}
	r.url = fmt.Sprintf("redis+cluster://%s?addr=%s", seeds[0], strings.Join(seeds[1:], "&addr="))
	for _, p := range r.pairs {
		r.awaitWhole(p)
	}
	return r
}

func (c clusterMasters) awaitReady(p *redisPair) { c.awaitServing(p) }

func (c clusterMasters) replace(p *redisPair) {
	c.set(p.replica, "cluster-replica-no-failover", "no")
	servers.WaitFor(c.t, "the replica to win an election", func() bool { return p.replica.Info(c.t, "role") == "master" })
	c.set(p.replica, "cluster-replica-no-failover", "yes")
}

func (c clusterMasters) switchOver(p *redisPair) {
	var ordered time.Time
	servers.WaitFor(c.t, "the replica to take over", func() bool {
		if p.replica.Info(c.t, "role") == "master" {
			return true
		}
		if time.Since(ordered) > 2*manualFailoverTimeout {
			c.do(p.replica.RedisServer, "cluster", "failover")
			ordered = time.Now()
		}
		return false
	})
}

// readmit has nothing to do: a former master learns of its successor from the others.
func (clusterMasters) readmit(*redisPair) {}

// awaitServing waits until every server knows both of the pair by their proxies, in their roles, and as healthy.
func (c clusterMasters) awaitServing(p *redisPair) {
	for _, s := range c.servers {
		servers.WaitFor(c.t, "the Cluster to agree on a master and its replica", func() bool {
			members := s.Admin.ClusterNodes(c.t.Context()).Val()
			return hasMember(members, p.master, "master") && hasMember(members, p.replica, "slave") &&
				strings.Contains(s.Admin.ClusterInfo(c.t.Context()).Val(), "cluster_state:ok")
		})
	}
}

// hasMember reads the answer of CLUSTER NODES, whose lines start with an id, an address and flags.
func hasMember(members string, s *redisServer, role string) bool {
	for line := range strings.Lines(members) {
		if fields := strings.Fields(line); len(fields) > 2 && strings.HasPrefix(fields[1], s.addr.String()+"@") {
			flags := strings.Split(fields[2], ",")
			return slices.Contains(flags, role) && !slices.Contains(flags, "fail") && !slices.Contains(flags, "fail?")
		}
	}
	return false
}
