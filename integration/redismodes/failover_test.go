//go:build integration

package redismodes_test

import (
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/testing/servers"
	"github.com/delayd/delayd/message"
)

func TestAFailoverUnderLoadBreaksNoPromise(t *testing.T) {
	t.Parallel()
	for i, f := range []form{sentinel, cluster} {
		for j, fault := range faults {
			parallel(t, f.name+" "+fault.name, func(t *testing.T) {
				// With one replica, the new master has none. With two, it must wait for the other to follow it.
				d := f.start(t, servers.RedisSetup{}, 1+(i+j)%2)
				n := startNode(t, d.url)
				traffic := startTraffic(n)
				traffic.flows()

				failWithUnreplicatedWrites(t, d, fault)
				servers.WaitFor(t, "a replica to be promoted", func() bool {
					return slices.ContainsFunc(d.replicas, func(r *servers.RedisServer) bool { return r.Info(t, "role") == "master" })
				})
				n.works()
				traffic.flows()
				eventually(t, "the node to listen for wake-ups again", func() bool { return listens(t, slices.Concat(d.masters[1:], d.replicas)) })

				fault.end(t, d.masters[0]) // At first it takes itself for the master.
				traffic.flows()
				traffic.verify()
			})
		}
	}
}

// failWithUnreplicatedWrites cuts the first master off from its replicas, and lets
// it take some writes before it fails. Over loopback, they would never lag.
func failWithUnreplicatedWrites(t *testing.T, d deployment, f fault) {
	t.Helper()
	master := d.masters[0]
	for i := 0; i < len(d.replicas); i += len(d.masters) {
		d.replicas[i].Freeze(t)
		defer d.replicas[i].Thaw(t)
	}
	require.NoError(t, master.Admin.ClientKillByFilter(t.Context(), "type", "replica").Err())
	time.Sleep(15 * callEvery)
	f.begin(t, master)
}

// listens reports whether a node has subscribed to its shards' wake-ups on one of the servers.
func listens(t *testing.T, among []*servers.RedisServer) bool {
	return slices.ContainsFunc(among, func(r *servers.RedisServer) bool {
		return len(r.Admin.PubSubChannels(t.Context(), "delayd:*:topics").Val()) > 0
	})
}

// That is what the loss of a host looks like, where each runs a server and a sentinel.
func TestAMasterAndTheNodesSentinelFallSilentTogether(t *testing.T) {
	t.Parallel()
	d := sentinel.start(t, servers.RedisSetup{}, 1)
	n := startNode(t, d.url)
	n.works()
	inUse := slices.IndexFunc(d.sentinels, func(s *servers.RedisServer) bool {
		return strings.Contains(s.Admin.ClientList(t.Context()).Val(), " sub=2 ") // go-redis follows two of its channels
	})

	d.sentinels[inUse].Freeze(t)
	d.masters[0].Freeze(t)

	servers.WaitFor(t, "the replica to be promoted", func() bool { return d.replicas[0].Info(t, "role") == "master" })
	n.works()
}

func TestASlotMigrationUnderLoadBreaksNoPromise(t *testing.T) {
	t.Parallel()
	for _, release := range []servers.RedisRelease{servers.SystemRedis, servers.Redis8} {
		parallel(t, release.String(), func(t *testing.T) {
			c := servers.RedisSetup{Release: release}.StartCluster(t, 1)
			n := startNode(t, c.URL)
			traffic := startTraffic(n)
			traffic.flows()

			from, to := c.Masters[0], c.Masters[1]
			shards := from.Admin.Keys(t.Context(), "delayd:*:meta").Val()
			require.Greater(t, len(shards), 3)
			for _, key := range shards[:3] {
				// The pause lets calls meet each way in which the slot can be split.
				c.MigrateSlot(t, slotOf(t, from, key), from, to, func() { time.Sleep(5 * callEvery) })
				require.EqualValues(t, 1, to.Admin.Exists(t.Context(), key).Val())
			}
			traffic.flows()
			traffic.verify()
			assert.NotEmpty(t, from.Info(t, "errorstat_TRYAGAIN")+from.Info(t, "errorstat_ASK"), "no call met a split slot")
		})
	}
}

func slotOf(t *testing.T, server *servers.RedisServer, key string) int {
	t.Helper()
	slot, err := server.Admin.ClusterKeySlot(t.Context(), key).Result()
	require.NoError(t, err)
	return int(slot)
}

// idsOn returns the ids that a master holds. As an order key, each leads to the same shard.
func idsOn(t *testing.T, master *servers.RedisServer) (ids []string) {
	t.Helper()
	for _, key := range master.Admin.Keys(t.Context(), "delayd:*:records").Val() {
		ids = append(ids, master.Admin.HKeys(t.Context(), key).Val()...)
	}
	require.NotEmpty(t, ids)
	return ids
}

func TestWhileOneClusterMasterIsAwayTheOtherShardsGoOn(t *testing.T) {
	t.Parallel()
	// The first master has the node's subscription, and the others have the keys that belong to no shard.
	for down, fault := range []fault{frozen, killed, frozen} {
		parallel(t, fault.name, func(t *testing.T) {
			d := cluster.start(t, persistent, 0)
			n := startNode(t, d.url)
			n.submit(spread(time.Hour))
			lost := idsOn(t, d.masters[down])[0]
			healthy := slices.Concat(idsOn(t, d.masters[(down+1)%3]), idsOn(t, d.masters[(down+2)%3]))
			// These are due once every lease and every time-out that began before the fault has run out.
			var afterwards []message.Message
			for _, key := range healthy {
				afterwards = append(afterwards, message.Message{ID: "later-" + key, OrderKey: key, Topic: topic, Due: message.After(10 * time.Second)})
			}
			n.submit(afterwards)

			fault.begin(t, d.masters[down])
			require.Equal(t, unavailable, n.post("lost", lost))
			eventually(t, "each healthy shard to accept a message, beside one for the lost shard", func() bool {
				return !slices.ContainsFunc(healthy, func(key string) bool {
					var beside sync.WaitGroup
					defer beside.Wait()
					beside.Go(func() { assert.Equal(t, unavailable, n.post("lost", lost)) })
					return n.post(message.NewID(), key).Status != http.StatusCreated
				})
			})
			n.await(afterwards)

			fault.end(t, d.masters[down])
			n.works()
		})
	}
}
