//go:build integration

package integration_test

import (
	"bytes"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"strings"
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

// format1Release is the last commit that wrote storage format 1.
const format1Release = "5581d7bb8413d47f626189a932baf606ea84088d"

// buildRelease builds delayd as it was at a commit.
func buildRelease(t *testing.T, commit string) string {
	t.Helper()
	dir := t.TempDir()
	archive, binary := filepath.Join(dir, "source.tar"), filepath.Join(dir, "delayd")
	for _, command := range [][]string{
		{"git", "-C", "..", "archive", "--output", archive, commit},
		{"tar", "-x", "-f", archive, "-C", dir},
		{"go", "-C", dir, "build", "-trimpath", "-buildvcs=false", "-o", binary, "./cmd/delayd"},
	} {
		output, err := exec.CommandContext(t.Context(), command[0], command[1:]...).CombinedOutput()
		require.NoError(t, err, "%s\nThis needs the repository's history (git fetch --unshallow), and that commit's modules.", output)
	}
	return binary
}

// moodyReceiver refuses, fails or holds a request as its body says, until it is mended.
type moodyReceiver struct {
	url    string
	mended chan struct{}

	mu sync.Mutex
	// bodies has what it has accepted, by delivery id.
	bodies map[string]string
}

func newMoodyReceiver(t *testing.T) *moodyReceiver {
	t.Helper()
	r := &moodyReceiver{mended: make(chan struct{}), bodies: map[string]string{}}
	server := httptest.NewServer(r)
	t.Cleanup(server.Close)
	r.url = server.URL
	return r
}

func (r *moodyReceiver) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	body, _ := io.ReadAll(request.Body)
	select {
	case <-r.mended:
	default:
		if status, fails := map[string]int{"dead": http.StatusBadRequest, "failing": http.StatusServiceUnavailable}[string(body)]; fails {
			w.WriteHeader(status)
			return
		}
	}
	if string(body) == "in flight" {
		select {
		case <-r.mended:
		case <-request.Context().Done():
			return
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.bodies[request.Header.Get("Webhook-Id")] = string(body)
}

func (r *moodyReceiver) accepted() map[string]string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return maps.Clone(r.bodies)
}

func namedMessage(id, topic, orderKey string, delay time.Duration) message.Message {
	return message.Message{ID: id, Topic: topic, OrderKey: orderKey, Body: []byte(id), Due: message.After(delay)}
}

// fillEveryState returns the bodies that must arrive in the end, by delivery id.
func fillEveryState(old *node) map[string]string {
	t, ctx := old.t, old.t.Context()
	_, err := old.Pause(ctx, "paused")
	require.NoError(t, err)
	_, err = old.Cancel(ctx, message.ByID("ahead"), message.CancelOptions{Remember: time.Hour})
	require.NoError(t, err)
	_, _, err = old.PutSchedule(ctx, message.Schedule{Name: "yearly", Cron: "0 0 1 7 *", Message: message.Message{Topic: "orders", Body: []byte("tick")}})
	require.NoError(t, err)

	large := namedMessage("large", "orders", "k1", time.Hour)
	large.Body = bytes.Repeat([]byte("large "), 10_000)
	messages := []message.Message{
		large, namedMessage("waiting", "orders", "", time.Hour), namedMessage("delivered", "orders", "k2", 0),
		namedMessage("dead", "orders", "k3", 0), namedMessage("failing", "retried", "k4", 0), namedMessage("behind", "retried", "k4", 0),
		namedMessage("in flight", "slow", "k5", 0), namedMessage("paused", "paused", "k6", 0),
	}
	want := map[string]string{}
	for i, result := range old.submit(messages...) {
		want[result.DeliveryID] = string(messages[i].Body)
	}
	old.submit(namedMessage("cancelled", "orders", "k7", time.Hour))
	require.NoError(t, old.cancel("cancelled"))
	waitFor(t, "a message in every state", func() bool {
		return old.get("delivered").State == message.Delivered && old.get("dead").State == message.Dead &&
			old.get("failing").Attempts > 0 && old.get("in flight").State == message.Delivering
	})
	return want
}

// useEveryState finds each message by its id alone, and lets all be delivered.
func useEveryState(n *node) {
	t, ctx := n.t, n.t.Context()
	assert.Equal(t, message.Cancelled, n.get("cancelled").State)
	require.ErrorIs(t, n.cancel("delivered"), message.ErrTooLate)
	for _, result := range n.submit(
		namedMessage("waiting", "orders", "", time.Hour), namedMessage("delivered", "orders", "k2", 0), namedMessage("ahead", "orders", "k8", 0),
	) {
		assert.True(t, result.Duplicate, result.ID)
	}
	schedule, err := n.GetSchedule(ctx, "yearly")
	require.NoError(t, err)
	assert.Equal(t, "0 0 1 7 *", schedule.Cron)

	assert.Equal(t, message.Scheduled, n.get("paused").State)
	_, err = n.Resume(ctx, "paused")
	require.NoError(t, err)
	for _, id := range []string{"large", "waiting", "dead"} {
		_, err := n.Reschedule(ctx, message.ByID(id), message.After(0))
		require.NoError(t, err, id)
	}
	n.drained()
	assert.Zero(t, n.counts())
}

func TestWhatTheLastReleaseStoredOpensWhole(t *testing.T) {
	t.Parallel()
	released := buildRelease(t, format1Release)
	start := func(t *testing.T) (old *node, redisURL string, receiver *moodyReceiver, want map[string]string) {
		t.Helper()
		redisURL, receiver = servers.Redis(t).URL, newMoodyReceiver(t)
		server := servers.NewNode(t, "--redis", redisURL, "--webhook", receiver.url, "--retry-min", "100ms", "--retry-max", "1s")
		server.Binary = released
		server.Start(t)
		old = &node{Node: server, Client: server.NewClient(t), t: t}
		return old, redisURL, receiver, fillEveryState(old)
	}

	t.Run("beside an old node, which stops by itself", func(t *testing.T) {
		t.Parallel()
		old, redisURL, receiver, want := start(t)
		assert.Contains(t, mustPipe(t, "", "export", "--redis", redisURL), `"id":"large"`)
		require.Equal(t, "1 16", connect(t, redisURL).Get(t.Context(), "delayd:format").Val(), "an export upgrades nothing")

		close(receiver.mended)
		n := startNode(t, old.Flags...)
		waitFor(t, "the old node to stop", func() bool { return !old.Running() })
		assert.Contains(t, old.Log(), "a newer delayd wrote this data")
		useEveryState(n)
		assert.Equal(t, want, receiver.accepted())
		require.ErrorContains(t, old.TryStart(t), "a newer delayd wrote this data")
	})

	t.Run("after a kill, on a full Redis", func(t *testing.T) {
		t.Parallel()
		old, redisURL, receiver, want := start(t)
		old.Kill()
		close(receiver.mended)
		client := connect(t, redisURL)
		require.NoError(t, client.ConfigSet(t.Context(), "maxmemory", "1").Err())
		n := startNode(t, old.Flags...)
		require.NoError(t, client.ConfigSet(t.Context(), "maxmemory", "0").Err())
		useEveryState(n)
		assert.Equal(t, want, receiver.accepted())
		assert.EqualValues(t, -1, client.TTL(t.Context(), "delayd:format").Val())
	})

	t.Run("from its export", func(t *testing.T) {
		t.Parallel()
		old, redisURL, receiver, want := start(t)
		export, err := exec.CommandContext(t.Context(), released, "export", "--redis", redisURL).Output()
		require.NoError(t, err)
		require.True(t, strings.HasPrefix(string(export), `{"type":"delayd-export","version":1,`))
		old.Kill()
		close(receiver.mended)
		mustPipe(t, string(export), "import", "--redis", redisURL, "--namespace", "new")
		useEveryState(startNode(t, append(old.Flags, "--namespace", "new")...))
		assert.Equal(t, want, receiver.accepted())
	})
}

func TestAnUpgradeThatTheACLForbidsChangesNothing(t *testing.T) {
	t.Parallel()
	ctx, client := t.Context(), connect(t, servers.Redis(t).URL)
	require.NoError(t, client.Set(ctx, "delayd:format", "1 16", 0).Err())
	require.NoError(t, client.Do(ctx, "acl", "setuser", "default", "-hscan").Err())
	_, err := whole.Open(ctx, client, redisstore.Options{})
	require.ErrorContains(t, err, "add +hscan")
	assert.Equal(t, "1 16", client.Get(ctx, "delayd:format").Val())
}
