//go:build integration

package redismodes_test

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/redisstore"
	"github.com/delayd/delayd/internal/testing/servers"
	"github.com/delayd/delayd/internal/testing/whole"
	"github.com/delayd/delayd/message"
)

// unconfirmed is in the error of a write that Redis took, and didn't make durable.
const unconfirmed = "not as durable as was asked"

type level struct {
	flag       string
	durability redisstore.Durability
}

var (
	memory         = level{"memory", redisstore.Durability{Memory: true}}
	auto           = level{"auto", redisstore.Durability{}}
	oneReplica     = level{"replicas:1", redisstore.Durability{Replicas: 1}}
	fsync          = level{"fsync", redisstore.Durability{Fsync: true}}
	fsyncOnReplica = level{"fsync:1", redisstore.Durability{Fsync: true, Replicas: 1}}
)

func syncing(release servers.RedisRelease, policy string) servers.RedisSetup {
	return servers.RedisSetup{Release: release, Args: []string{"--appendonly", "yes", "--appendfsync", policy}}
}

func openStore(tb testing.TB, url, namespace string, l level) redisstore.View {
	tb.Helper()
	st, err := whole.Open(tb.Context(), connect(tb, url), redisstore.Options{Namespace: namespace, Durability: l.durability})
	require.NoError(tb, err)
	return st
}

func TestNothingCountsWhileTheReplicaIsFrozen(t *testing.T) {
	t.Parallel()
	for _, f := range forms {
		// On Redis 8, WAIT also vouches for a connection that has written nothing.
		for _, release := range []servers.RedisRelease{servers.SystemRedis, servers.Redis8} {
			parallel(t, f.name+" "+release.String(), func(t *testing.T) {
				d := f.start(t, servers.RedisSetup{Release: release, Password: adminPassword}, 1)
				requireNothingCounts(t, d, oneReplica, frozen, d.replicas)
			})
		}
	}
}

func TestNothingCountsUntilItIsOnDisk(t *testing.T) {
	t.Parallel()
	setFsync := func(policy string) func(testing.TB, *servers.RedisServer) {
		return func(tb testing.TB, r *servers.RedisServer) {
			tb.Helper()
			require.NoError(tb, r.Admin.ConfigSet(tb.Context(), "appendfsync", policy).Err())
		}
	}
	unsynced := fault{begin: setFsync("no"), end: setFsync("always")}
	for _, release := range []servers.RedisRelease{servers.Redis8, servers.Valkey} {
		setup := syncing(release, "always")
		setup.Password = adminPassword
		parallel(t, "the master's, "+release.String(), func(t *testing.T) {
			d := standalone.start(t, setup, 0)
			requireNothingCounts(t, d, fsync, unsynced, d.masters)
		})
		parallel(t, "the replica's, "+release.String(), func(t *testing.T) {
			d := standalone.start(t, setup, 1)
			requireNothingCounts(t, d, fsyncOnReplica, unsynced, d.replicas)
		})
	}
}

// requireNothingCounts requires that while the servers have the fault, no change
// is acknowledged and no message sent, and that afterwards all are.
func requireNothingCounts(t *testing.T, d deployment, l level, f fault, faulty []*servers.RedisServer) {
	t.Helper()
	var more []string
	if l.durability.Fsync {
		more = []string{"+waitaof"} // as the page says below the rule
	}
	url, ctx := d.withUser(t, "*", more...), t.Context()
	n := startNode(t, url, "--durability", l.flag)
	n.works()
	n.drained()
	careless := openStore(t, url, redisstore.DefaultNamespace, memory)
	for _, result := range openStore(t, url, "changes", l).Submit(ctx, later("cancel"), later("by filter"), later("reschedule"), later("replace")) {
		require.NoError(t, result.Err)
	}

	for _, server := range faulty {
		f.begin(t, server)
	}
	due := spread(0)
	for _, result := range careless.Submit(ctx, due...) {
		require.NoError(t, result.Err)
	}
	// The second time, the submit is a duplicate and the cancels find their work done.
	for _, round := range []string{"first", "repeated"} {
		changeAll(t, url, l, func(name string, err error) { assert.ErrorIs(t, err, redisstore.ErrUnavailable, "%s %s", round, name) })
	}
	eventually(t, "the node to have tried a claim", func() bool { return len(n.warnings(unconfirmed)) > 0 || n.anyArrived(due) })
	assert.Equal(t, unavailable, n.post("refused", ""))
	assert.Equal(t, unavailable, n.readiness())
	require.False(t, n.anyArrived(due), "sent on a claim that a failover could undo")

	for _, server := range faulty {
		f.end(t, server)
	}
	n.await(due)
	changeAll(t, url, l, func(name string, err error) { assert.NoError(t, err, name) })
	d.requireNothingDenied(t)
}

func later(id string) message.Message {
	return message.Message{ID: id, Topic: topic, Due: message.After(time.Hour)}
}

// changeAll makes one change of each kind. Each has a new connection, which knows of no earlier write.
func changeAll(t *testing.T, url string, l level, judge func(name string, err error)) {
	t.Helper()
	var changing sync.WaitGroup
	defer changing.Wait()
	for name, change := range map[string]func(context.Context, redisstore.View) error{
		"submit": func(ctx context.Context, st redisstore.View) error { return st.Submit(ctx, later("submit"))[0].Err },
		"cancel": func(ctx context.Context, st redisstore.View) error {
			_, err := st.Cancel(ctx, message.ByID("cancel"), message.CancelOptions{})
			return err
		},
		"cancel by filter": func(ctx context.Context, st redisstore.View) error {
			_, err := st.CancelMatching(ctx, message.Query{Topic: topic, IDPrefix: "by filter"}, message.BulkOptions{})
			return err
		},
		"remembered cancel": func(ctx context.Context, st redisstore.View) error {
			_, err := st.Cancel(ctx, message.ByID("unknown"), message.CancelOptions{Remember: time.Hour})
			return err
		},
		"reschedule": func(ctx context.Context, st redisstore.View) error {
			_, err := st.Reschedule(ctx, message.ByID("reschedule"), message.After(time.Hour))
			return err
		},
		"replace": func(ctx context.Context, st redisstore.View) error {
			_, _, err := st.Replace(ctx, later("replace"))
			return err
		},
	} {
		st := openStore(t, url, "changes", l)
		changing.Go(func() { judge(name, change(t.Context(), st)) })
	}
}

func TestFsyncIsRefusedAtTheStartWhereRedisCanNotConfirmIt(t *testing.T) {
	t.Parallel()
	for want, setup := range map[string]servers.RedisSetup{
		"Redis 7.2 or later": syncing(servers.Redis6, "always"),
		"appendonly yes":     {Release: servers.Redis8, Args: forgetful.Args},
	} {
		assert.ErrorContains(t, newNode(t, setup.Start(t).URL, "--durability", fsync.flag).TryStart(t), want)
	}

	// The system's Redis is 7.0 on Debian 12, and can be newer elsewhere.
	server := syncing(servers.SystemRedis, "always").Start(t)
	err := newNode(t, server.URL, "--durability", fsync.flag).TryStart(t)
	if server.Admin.Do(t.Context(), "waitaof", 0, 0, 1).Err() != nil {
		assert.ErrorContains(t, err, "Redis 7.2 or later")
	} else {
		assert.NoError(t, err)
	}
}
