//go:build integration

package redismodes_test

import (
	"regexp"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/testing/servers"
	"github.com/delayd/delayd/message"
)

const wentBack = `warning +persistence +Redis .*went back to older data`

// changeAfterASnapshot leaves acknowledged submits and cancels that only Redis's memory has.
func changeAfterASnapshot(n *node, masters ...*servers.RedisServer) {
	n.t.Helper()
	n.works()
	older := n.submit(spread(time.Hour))
	for _, master := range masters {
		do(n.t, master, "save")
	}
	n.submit(spread(time.Hour))
	for _, m := range older {
		_, err := n.Cancel(n.t.Context(), m.Ref(), message.CancelOptions{})
		require.NoError(n.t, err)
	}
}

func TestARedisThatComesBackOlderIsReported(t *testing.T) {
	t.Parallel()
	for _, f := range []form{standalone, cluster} {
		parallel(t, f.name, func(t *testing.T) {
			d := f.start(t, forgetful, 0)
			n, master := startNode(t, d.url, "--durability", "memory"), d.masters[len(d.masters)-1]
			changeAfterASnapshot(n, master)
			require.Equal(t, "0", n.metric("delayd_redis_rollbacks_total"))
			require.NotRegexp(t, wentBack, doctor(t, d.url))

			master.Kill()
			master.Start(t)

			eventually(t, "a warning", func() bool { return len(n.warnings("went back")) > 0 })
			eventually(t, "the metrics", func() bool { return len(n.metric("delayd_redis_last_rollback_timestamp_seconds")) > 1 })
			n.works()
			assert.Equal(t, "1", n.metric("delayd_redis_rollbacks_total"))
			n.Kill()
			assert.Regexp(t, wentBack+", and lost writes", doctor(t, d.url))
		})
	}
}

func TestARollbackIsReportedThoughNoNodeSawIt(t *testing.T) {
	t.Parallel()
	server := forgetful.Start(t)
	n := startNode(t, server.URL, "--durability", "memory")
	changeAfterASnapshot(n, server)

	server.Kill()
	n.Kill()
	server.Start(t)

	assert.Regexp(t, wentBack, doctor(t, server.URL), "before a node has run")
	n.Start(t)
	n.works()
	assert.Len(t, n.warnings("went back"), 1)
	assert.Equal(t, "1", n.metric("delayd_redis_rollbacks_total"))
	assert.Regexp(t, wentBack, doctor(t, server.URL))
}

func TestAMasterThatRestartsEmptyAndWipesItsReplicaIsReported(t *testing.T) {
	t.Parallel()
	d := standalone.start(t, forgetful, 1)
	n := startNode(t, d.url)
	require.Len(t, n.warnings("its replicas then copy that loss"), 1)
	n.submit(spread(time.Hour))

	d.masters[0].Kill()
	d.masters[0].Start(t)

	eventually(t, "a warning", func() bool { return len(n.warnings("went back")) > 0 })
	n.works()
}

func TestARestartThatLosesNothingIsNoRollback(t *testing.T) {
	t.Parallel()
	parallel(t, "killed, with an append-only file", func(t *testing.T) {
		server := persistent.Start(t)
		n := startNode(t, server.URL)
		traffic := startTraffic(n)
		traffic.flows()
		server.Kill()
		server.Start(t)
		traffic.flows()
		traffic.verify()
		assert.Empty(t, n.warnings("went back"))
	})
	parallel(t, "stopped in order, with a snapshot", func(t *testing.T) {
		server := servers.Redis(t, "--appendonly", "no", "--save", "3600 1")
		n := startNode(t, server.URL, "--durability", "memory")
		n.works()
		require.NoError(t, server.Stop())
		server.Start(t)
		n.works()
		require.NoError(t, n.Stop())
		require.NoError(t, server.Stop())
		server.Start(t)
		n.Start(t)
		n.works()
		assert.Empty(t, n.warnings("went back"))
		// Redis gives its start only to the second, so a lease from that second looks restored until it is renewed.
		servers.WaitFor(t, "doctor to find no rollback", func() bool { return !regexp.MustCompile(wentBack).MatchString(doctor(t, server.URL)) })
	})
}
