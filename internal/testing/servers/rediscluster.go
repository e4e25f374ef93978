package servers

import (
	"path/filepath"
	"strconv"
	"strings"
	"testing"
)

const (
	clusterMasters = 3
	clusterSlots   = 16384
)

// RedisCluster is a Redis Cluster of three masters, which replaces one after two
// seconds of silence. The others go on serving while it is down.
type RedisCluster struct {
	URL string // redis+cluster://, with no login and no certificates
	// Masters and Replicas have the roles that they started with. Replicas[i] follows Masters[i%3].
	Masters, Replicas []*RedisServer
}

// StartCluster starts a cluster with so many replicas of each master. It ends with the test.
func (s RedisSetup) StartCluster(tb testing.TB, replicas int) *RedisCluster {
	tb.Helper()
	ctx := tb.Context()
	var all []*RedisServer
	for i := range clusterMasters * (1 + replicas) {
		r := s.start(tb, s.clusterSettings(tb)...)
		must(tb, r.Admin.Do(ctx, "cluster", "set-config-epoch", i+1).Err())
		if i < clusterMasters {
			must(tb, r.Admin.ClusterAddSlotsRange(ctx, i*clusterSlots/clusterMasters, (i+1)*clusterSlots/clusterMasters-1).Err())
		}
		for _, peer := range all {
			must(tb, r.Admin.ClusterMeet(ctx, "127.0.0.1", strconv.Itoa(peer.port)).Err())
		}
		all = append(all, r)
	}
	c := &RedisCluster{Masters: all[:clusterMasters:clusterMasters], Replicas: all[clusterMasters:]}
	c.URL = s.scheme() + "+cluster://" + seeds(c.Masters)
	for i, replica := range c.Replicas {
		master := c.Masters[i%clusterMasters].clusterID(tb)
		WaitFor(tb, "a replica to meet its master", func() bool { return replica.Admin.ClusterReplicate(ctx, master).Err() == nil })
	}
	for i, replica := range c.Replicas {
		replica.awaitSync(tb, c.Masters[i%clusterMasters])
	}
	for _, r := range all {
		WaitFor(tb, "the cluster to form", func() bool {
			state := r.Admin.ClusterInfo(ctx).Val()
			return strings.Contains(state, "cluster_state:ok") && strings.Contains(state, "cluster_slots_ok:16384") &&
				strings.Count(r.Admin.ClusterNodes(ctx).Val(), "slave ") == len(c.Replicas)
		})
	}
	return c
}

func (s RedisSetup) clusterSettings(tb testing.TB) []string {
	settings := []string{
		"cluster-enabled yes", "cluster-node-timeout 2000", "cluster-require-full-coverage no", "cluster-replica-validity-factor 0",
		// Kept apart from the data, so that a server that has lost its data is still a member.
		"cluster-config-file " + strconv.Quote(filepath.Join(tb.TempDir(), "nodes.conf")),
	}
	if s.TLS != nil {
		settings = append(settings, "tls-cluster yes")
	}
	return settings
}

// Servers returns the masters, then the replicas.
func (c *RedisCluster) Servers() []*RedisServer { return append(c.Masters, c.Replicas...) }

func (r *RedisServer) clusterID(tb testing.TB) string {
	tb.Helper()
	id, err := r.Admin.ClusterMyID(tb.Context()).Result()
	must(tb, err)
	return id
}

// MigrateSlot moves a slot from its master to another, a key at a time. It calls
// midway after each key, while the slot is split between them.
func (c *RedisCluster) MigrateSlot(tb testing.TB, slot int, from, to *RedisServer, midway func()) {
	tb.Helper()
	ctx := tb.Context()
	must(tb, to.Admin.Do(ctx, "cluster", "setslot", slot, "importing", from.clusterID(tb)).Err())
	must(tb, from.Admin.Do(ctx, "cluster", "setslot", slot, "migrating", to.clusterID(tb)).Err())
	for {
		keys, err := from.Admin.ClusterGetKeysInSlot(ctx, slot, 1).Result()
		must(tb, err)
		if len(keys) == 0 {
			break
		}
		must(tb, from.Admin.Migrate(ctx, "127.0.0.1", strconv.Itoa(to.port), keys[0], 0, readyTimeout).Err())
		midway()
	}
	for _, r := range []*RedisServer{to, from} {
		must(tb, r.Admin.Do(ctx, "cluster", "setslot", slot, "node", to.clusterID(tb)).Err())
	}
}
