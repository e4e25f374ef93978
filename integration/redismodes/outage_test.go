//go:build integration

package redismodes_test

import (
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/testing/servers"
	"github.com/delayd/delayd/message"
)

func TestAfterARestartOrAScriptFlushLaterMessagesAreOnTime(t *testing.T) {
	t.Parallel()
	server := persistent.Start(t)
	n := startNode(t, server.URL)
	for _, forget := range []func(){
		func() { require.NoError(t, server.Admin.ScriptFlush(t.Context()).Err()) },
		func() {
			require.NoError(t, server.Stop())
			server.Start(t)
		},
	} {
		n.works()
		waiting := n.submit(spread(time.Second))

		forget()

		n.await(waiting)
		eventually(t, "the node to listen for wake-ups", func() bool { return listens(t, []*servers.RedisServer{server}) })
		eventually(t, "every shard to be on time", func() bool {
			const delay, slack = 100 * time.Millisecond, time.Second
			messages := n.submit(spread(delay))
			deadline := time.Now().Add(delay + slack)
			n.await(messages)
			return !slices.ContainsFunc(messages, func(m message.Message) bool { return n.arrival(m.ID).After(deadline) })
		})
	}
	assert.Empty(t, n.warnings("empty"))
}

func TestWhileRedisIsAwayCallsFailFastAndAllResumesUnaided(t *testing.T) {
	t.Parallel()
	for _, fault := range faults {
		parallel(t, fault.name, func(t *testing.T) {
			server := persistent.Start(t)
			n := startNode(t, server.URL)
			n.works()
			waiting := n.submit(spread(2 * time.Second))
			logged, began := len(n.Log()), time.Now()

			fault.begin(t, server)

			// If each waited for the time-out of 5 s, these would take well over a minute.
			for range 20 {
				require.Equal(t, unavailable, n.post(message.NewID(), ""))
				require.Less(t, time.Since(began), recovery, "submits don't fail fast")
			}
			// The outage outlasts the leases.
			eventually(t, "eight seconds", func() bool {
				require.Equal(t, unavailable, n.readiness())
				return time.Since(began) > 8*time.Second
			})
			assert.Equal(t, ok, n.request(http.MethodGet, "/healthz", ""))

			fault.end(t, server)

			eventually(t, "readiness", func() bool { return n.readiness() == ok })
			n.await(waiting)
			n.works()
			assert.NotEmpty(t, n.warnings("redis"))
			assert.LessOrEqual(t, strings.Count(n.Log()[logged:], "\n"), int(time.Since(began).Seconds()), "over a line a second")
		})
	}
}

func TestAFullRedisRefusesSubmitsClearlyAndDueMessagesDrain(t *testing.T) {
	t.Parallel()
	// The releases differ in how they refuse a script, and in which scripts they refuse.
	for _, release := range []servers.RedisRelease{servers.Redis6, servers.Redis8, servers.Valkey} {
		parallel(t, release.String(), func(t *testing.T) {
			d := standalone.start(t, servers.RedisSetup{Release: release}, 1)
			master := d.masters[0]
			n := startNode(t, d.url)
			unwanted := n.submit(spread(time.Hour))
			waiting := n.submit(spread(2 * time.Second))
			require.NoError(t, master.Admin.ConfigSet(t.Context(), "maxmemory", "1").Err())

			require.Equal(t, full, n.post("refused", ""))
			require.Equal(t, full, n.readiness())
			require.NoError(t, n.Stop())
			n.Start(t) // It must get its leases from the full Redis.
			for _, m := range unwanted {
				require.Equal(t, ok, n.request(http.MethodDelete, "/v1/messages/"+m.ID, ""))
			}
			n.await(waiting)
			n.drained()

			require.NoError(t, master.Admin.ConfigSet(t.Context(), "maxmemory", "0").Err())
			require.Equal(t, created, n.post("refused", ""), "none of it had been stored")
			require.Equal(t, ok, n.readiness())
		})
	}
}

func TestARedisThatComesBackEmptyIsAWarningAndTheNodeCarriesOn(t *testing.T) {
	t.Parallel()
	for _, f := range []form{standalone, cluster} {
		parallel(t, f.name, func(t *testing.T) {
			d := f.start(t, persistent, 0)
			n := startNode(t, d.url, "--shards", "8")
			n.works()
			require.Empty(t, n.warnings("empty"))

			for i, master := range d.masters {
				before := len(n.warnings("empty"))
				master.Kill()
				master.StartEmpty(t)
				n.works()
				eventually(t, "a warning of master "+d.masters[i].Addr, func() bool { return len(n.warnings("empty")) > before })
			}

			// A node that took the namespace for a new one would look for each message in another shard.
			assert.ErrorContains(t, newNode(t, d.url, "--shards", "16").TryStart(t), "has 8 shards")
		})
	}
}
