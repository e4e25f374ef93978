//go:build integration

package redismodes_test

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/redisstore"
	"github.com/delayd/delayd/internal/testing/servers"
	"github.com/delayd/delayd/internal/testing/whole"
)

// cutOffFor is longer than a node waits for a replica that the witnesses know to be gone.
const cutOffFor = 9 * time.Second

// locked has a password, so that [cutOff] can shut out all but the node.
var locked = servers.RedisSetup{Password: adminPassword}

func do(t *testing.T, server *servers.RedisServer, command ...any) {
	t.Helper()
	require.NoError(t, server.Admin.Do(t.Context(), command...).Err(), command)
}

// cutOff shuts a master's replicas and sentinels out, while the ACL user of a node still reaches it.
func cutOff(t *testing.T, master *servers.RedisServer) {
	t.Helper()
	pipe := master.Admin.Pipeline()
	pipe.ACLSetUser(t.Context(), "default", "resetpass", ">another")
	pipe.ClientKillByFilter(t.Context(), "user", "default")
	_, err := pipe.Exec(t.Context())
	require.NoError(t, err)
}

// unlink stops a master's replication to its only replica. All others still reach both.
func unlink(t *testing.T, replica, master *servers.RedisServer) {
	t.Helper()
	do(t, replica, "config", "set", "masterauth", "wrong")
	do(t, master, "client", "kill", "type", "replica")
}

func awaitPromotion(t *testing.T, replicas ...*servers.RedisServer) {
	t.Helper()
	servers.WaitFor(t, "a replica to be promoted", func() bool {
		return slices.ContainsFunc(replicas, func(r *servers.RedisServer) bool { return r.Info(t, "role") == "master" })
	})
}

// The old master goes on taking writes, and with two replicas one of them goes on confirming those.
func TestAPlannedFailoverUnderSentinelLosesNothing(t *testing.T) {
	t.Parallel()
	for replicas, release := range map[int]servers.RedisRelease{1: servers.Redis6, 2: servers.SystemRedis} {
		parallel(t, fmt.Sprint(replicas, " replicas"), func(t *testing.T) {
			d := sentinel.start(t, servers.RedisSetup{Release: release, Password: adminPassword}, replicas)
			n := startNode(t, d.withUser(t, redisstore.DefaultNamespace))
			traffic := startTraffic(n)
			traffic.flows()

			servers.WaitFor(t, "a sentinel to begin", func() bool {
				return d.sentinels[0].Admin.Do(t.Context(), "sentinel", "failover", servers.SentinelMaster).Err() == nil
			})
			servers.WaitFor(t, "the old master to be demoted", func() bool { return d.masters[0].Info(t, "role") == "slave" })

			traffic.flows()
			traffic.verify()
			eventually(t, "every replica to count again", func() bool { return n.metric("delayd_redis_replicas") == fmt.Sprint(replicas) })
			assert.Empty(t, n.warnings("went back"))
			d.requireNothingDenied(t)
		})
	}
}

func TestAPlannedFailoverInAClusterLosesNothing(t *testing.T) {
	t.Parallel()
	d := cluster.start(t, locked, 1)
	n := startNode(t, d.withUser(t, redisstore.DefaultNamespace))
	traffic := startTraffic(n)
	// Only in the first way does the master stop its writes beforehand.
	for i, way := range [][]any{nil, {"force"}, {"takeover"}} {
		traffic.flows()
		if way != nil { // Over loopback, a replica would never be behind.
			unlink(t, d.replicas[i], d.masters[i])
			time.Sleep(15 * callEvery)
		}
		do(t, d.replicas[i], append([]any{"cluster", "failover"}, way...)...)
		servers.WaitFor(t, "the old master to be demoted", func() bool { return d.masters[i].Info(t, "role") == "slave" })
	}
	traffic.flows()
	traffic.verify()
	assert.Empty(t, n.warnings("went back"))
}

func TestAMasterThatIsCutOffFromItsSentinelsAcknowledgesNothing(t *testing.T) {
	t.Parallel()
	d := sentinel.start(t, locked, 1)
	for _, s := range d.sentinels {
		do(t, s, "sentinel", "set", servers.SentinelMaster, "down-after-milliseconds", cutOffFor.Milliseconds())
	}
	url := d.withUser(t, redisstore.DefaultNamespace)
	n := startNode(t, url)
	traffic := startTraffic(n)
	traffic.flows()

	cutOff(t, d.masters[0])
	// A store that opens now sees a master with no replica.
	fresh := openStore(t, url, redisstore.DefaultNamespace, auto)
	require.ErrorIs(t, fresh.Ping(t.Context()), redisstore.ErrUnavailable)
	awaitPromotion(t, d.replicas...)

	traffic.flows()
	traffic.verify()
}

func TestAMasterThatIsCutOffFromItsClusterAcknowledgesNothing(t *testing.T) {
	t.Parallel()
	d := cluster.start(t, servers.RedisSetup{Release: servers.Valkey, Password: adminPassword, Args: []string{"--enable-debug-command", "local"}}, 1)
	for _, server := range slices.Concat(d.masters, d.replicas) {
		do(t, server, "config", "set", "cluster-node-timeout", cutOffFor.Milliseconds())
	}
	n := startNode(t, d.withUser(t, redisstore.DefaultNamespace))
	traffic := startTraffic(n)
	traffic.flows()

	const allPackets = -2
	do(t, d.masters[0], "debug", "drop-cluster-packet-filter", allPackets)
	cutOff(t, d.masters[0])
	awaitPromotion(t, d.replicas[0])
	d.masters[0].Kill()

	n.works()
	traffic.flows()
	traffic.verify()
}

// The service has no append-only file, and the node's user may not use CONFIG.
func TestAFailoverBehindOneAddressLosesNothing(t *testing.T) {
	t.Parallel()
	for _, replicas := range []int{1, 2} {
		parallel(t, fmt.Sprint(replicas, " replicas"), func(t *testing.T) {
			d := standalone.start(t, servers.RedisSetup{Password: adminPassword, Args: forgetful.Args}, replicas)
			service := newAddress(t, d.masters[0])
			d.url = service.url
			n := startNode(t, d.withUser(t, redisstore.DefaultNamespace))
			traffic := startTraffic(n)
			traffic.flows()

			do(t, d.replicas[0], "replicaof", "no", "one")
			promoted := time.Now()
			eventually(t, "the service to take its time", func() bool { return time.Since(promoted) > cutOffFor })
			for _, other := range d.replicas[1:] {
				other.Follow(t, d.replicas[0])
			}
			service.target.Store(d.replicas[0]) // The old master stays up, and keeps its connections.

			traffic.flows()
			traffic.verify()
			assert.Empty(t, n.warnings("went back"))
			d.requireNothingDenied(t)
		})
	}
}

func TestAFailoverThatOutlastsTheWaitIsFollowedAndReported(t *testing.T) {
	t.Parallel()
	d := standalone.start(t, persistent, 1)
	service := newAddress(t, d.masters[0])
	n := startNode(t, service.url)
	n.works()
	do(t, d.replicas[0], "replicaof", "no", "one")
	servers.WaitFor(t, "the node to go on", func() bool { return len(n.warnings("lost a replica")) > 0 })
	n.works()

	service.target.Store(d.replicas[0])

	eventually(t, "a warning", func() bool { return len(n.warnings("went back")) > 0 })
	n.works()
}

// A failover would promote that replica, though it is behind.
func TestAReplicaThatOnlyTheSentinelsReachIsWaitedFor(t *testing.T) {
	t.Parallel()
	d := sentinel.start(t, locked, 1)
	for _, s := range d.sentinels { // They pass over a replica whose link has been down for ten times as long.
		do(t, s, "sentinel", "set", servers.SentinelMaster, "down-after-milliseconds", 3000)
	}
	n := startNode(t, d.withUser(t, redisstore.DefaultNamespace))
	traffic := startTraffic(n)
	traffic.flows()

	unlink(t, d.replicas[0], d.masters[0])
	cut := time.Now()
	eventually(t, "the link to stay down", func() bool { return time.Since(cut) > cutOffFor })
	d.masters[0].Kill()

	traffic.flows()
	traffic.verify()
}

func TestANodeGoesOnWithoutALostReplicaAndTakesItBack(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		form     form
		fault    fault
		replicas int
		setup    servers.RedisSetup
	}{
		{standalone, killed, 1, servers.RedisSetup{Release: servers.Valkey}},
		{sentinel, killed, 1, servers.RedisSetup{TLS: servers.NewCertificates(t)}},
		{sentinel, frozen, 2, servers.RedisSetup{Release: servers.Redis8}},
		{cluster, frozen, 1, servers.RedisSetup{Release: servers.Redis6}},
	} {
		parallel(t, c.form.name+" "+c.fault.name, func(t *testing.T) {
			c.setup.Password, c.setup.Args = adminPassword, forgetful.Args
			d := c.form.start(t, c.setup, c.replicas)
			url := d.withUser(t, redisstore.DefaultNamespace)
			if c.setup.TLS != nil {
				url = withParameters(url, tlsFiles(c.setup.TLS))
			}
			n := startNode(t, url)
			n.works()
			require.Equal(t, "0", n.metric("delayd_redis_replicas_missing"))

			c.fault.begin(t, d.replicas[0])

			// An idle node finds out by itself.
			servers.WaitFor(t, "the node to go on", func() bool { return len(n.warnings("lost a replica")) > 0 })
			n.works()
			assert.Equal(t, "1", n.metric("delayd_redis_replicas_missing"))
			assert.Regexp(t, `warning +persistence +Redis has lost 1 replica`, doctor(t, url))
			require.NoError(t, n.Stop())
			n.Start(t) // The master may now have neither a replica nor an append-only file.
			n.works()

			c.fault.end(t, d.replicas[0])

			eventually(t, "the replica to count again", func() bool { return n.metric("delayd_redis_replicas_missing") == "0" })
			assert.Equal(t, fmt.Sprint(c.replicas), n.metric("delayd_redis_replicas"))
			assert.NotContains(t, doctor(t, url), "has lost")
			d.requireNothingDenied(t)
			d.replicas[0].Freeze(t)
			assert.Error(t, spreadOnce(t, openStore(t, url, redisstore.DefaultNamespace, auto)), "acknowledged without the replica")
		})
	}
}

// roundTrips is a hook that counts them.
type roundTrips struct{ atomic.Int64 }

func (*roundTrips) DialHook(next redis.DialHook) redis.DialHook { return next }

func (r *roundTrips) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		r.Add(1)
		return next(ctx, cmd)
	}
}

func (r *roundTrips) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return func(ctx context.Context, cmds []redis.Cmder) error {
		r.Add(1)
		return next(ctx, cmds)
	}
}

func TestASubmitTakesOneRoundTripOnALoneRedis(t *testing.T) {
	t.Parallel()
	client, trips := connect(t, syncing(servers.SystemRedis, "always").Start(t).URL), &roundTrips{}
	client.AddHook(trips)
	st, err := whole.Open(t.Context(), client, redisstore.Options{})
	require.NoError(t, err)
	require.NoError(t, st.Submit(t.Context(), later("loads the script"))[0].Err)

	const submits = 200
	trips.Store(0)
	for i := range submits {
		require.NoError(t, st.Submit(t.Context(), later(fmt.Sprint(i)))[0].Err)
	}
	assert.InDelta(t, submits, trips.Load(), submits/4, "beside them, only the topics are counted now and then")
}

// spreadOnce submits to every shard, and returns an error if any failed.
func spreadOnce(t *testing.T, st redisstore.View) error {
	for _, result := range st.Submit(t.Context(), spread(time.Hour)...) {
		if result.Err != nil {
			return result.Err
		}
	}
	return nil
}

func TestAReplicaThatIsStillLoadingHoldsNothingUpAndCountsOnceItIsReady(t *testing.T) {
	t.Parallel()
	master, replica := persistent.Start(t), servers.Redis(t, "--key-load-delay", "100000", "--loading-process-events-interval-bytes", "1024")
	st := openStore(t, master.URL, redisstore.DefaultNamespace, auto)
	for i := range 60 { // The replica takes six seconds to load these.
		do(t, master, "set", fmt.Sprint("other:", i), fmt.Sprint(spread(0)[:20]))
	}

	do(t, replica, "replicaof", "127.0.0.1", master.Info(t, "tcp_port"))

	whileLoading := 0
	servers.WaitFor(t, "the replica to count", func() bool {
		require.NoError(t, spreadOnce(t, st))
		if replica.Info(t, "loading") == "1" {
			whileLoading++
		}
		safety, err := st.Durability().Status(t.Context())
		require.NoError(t, err)
		return safety.Replicas == 1
	})
	assert.Greater(t, whileLoading, 1)
}
