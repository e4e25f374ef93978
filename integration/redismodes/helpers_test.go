//go:build integration

package redismodes_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/client"
	redisconnect "github.com/delayd/delayd/internal/redisstore/connect"
	"github.com/delayd/delayd/internal/testing/servers"
	"github.com/delayd/delayd/message"
)

const topic = "orders"

// recovery is how long a node may take to get over a fault on a loaded machine.
// It is below the minute after which go-redis looks at a cluster again by default.
const recovery = 45 * time.Second

// A form is one of the three ways to run Redis.
type form struct {
	name string
	// start gives each master so many replicas.
	start func(tb testing.TB, setup servers.RedisSetup, replicas int) deployment
}

type deployment struct {
	url                          string
	masters, replicas, sentinels []*servers.RedisServer
}

var (
	standalone = form{"standalone", func(tb testing.TB, setup servers.RedisSetup, replicas int) deployment {
		tb.Helper()
		master := setup.Start(tb)
		d := deployment{url: master.URL, masters: []*servers.RedisServer{master}}
		for range replicas {
			d.replicas = append(d.replicas, master.AddReplica(tb))
		}
		return d
	}}
	sentinel = form{"sentinel", func(tb testing.TB, setup servers.RedisSetup, replicas int) deployment {
		tb.Helper()
		s := setup.StartSentinel(tb, replicas)
		return deployment{s.URL, s.Servers[:1:1], s.Servers[1:], s.Sentinels}
	}}
	cluster = form{"cluster", func(tb testing.TB, setup servers.RedisSetup, replicas int) deployment {
		tb.Helper()
		c := setup.StartCluster(tb, replicas)
		return deployment{url: c.URL, masters: c.Masters, replicas: c.Replicas}
	}}
	forms = []form{standalone, sentinel, cluster}
)

// A fault takes a server away, and brings it back.
type fault struct {
	name       string
	begin, end func(testing.TB, *servers.RedisServer)
}

var (
	killed = fault{
		name:  "killed",
		begin: func(_ testing.TB, r *servers.RedisServer) { r.Kill() },
		end:   func(tb testing.TB, r *servers.RedisServer) { r.Start(tb) },
	}
	frozen = fault{
		name:  "frozen",
		begin: func(tb testing.TB, r *servers.RedisServer) { r.Freeze(tb) },
		end:   func(tb testing.TB, r *servers.RedisServer) { r.Thaw(tb) },
	}
	faults = []fault{killed, frozen}
)

// persistent keeps its data when it is killed.
var persistent = servers.RedisSetup{Args: []string{"--appendonly", "yes"}}

// forgetful has no append-only file.
var forgetful = servers.RedisSetup{Args: []string{"--appendonly", "no"}}

// parallel runs a subtest beside the others.
func parallel(t *testing.T, name string, test func(*testing.T)) {
	t.Helper()
	t.Run(name, func(t *testing.T) {
		t.Parallel()
		test(t)
	})
}

func eventually(t *testing.T, what string, condition func() bool) {
	t.Helper()
	for giveUp := time.Now().Add(recovery); !condition(); time.Sleep(20 * time.Millisecond) {
		require.True(t, time.Now().Before(giveUp), "gave up waiting for "+what)
	}
}

func connect(tb testing.TB, url string) redis.UniversalClient {
	tb.Helper()
	c, err := redisconnect.Open(url)
	require.NoError(tb, err)
	tb.Cleanup(func() { _ = c.Close() })
	return c
}

// node is a `delayd serve`, its client, and the webhook that it sends to.
type node struct {
	*servers.Node
	*client.Client
	t *testing.T

	mu       sync.Mutex
	arrivals map[string]time.Time
}

func startNode(t *testing.T, url string, flags ...string) *node {
	t.Helper()
	n := newNode(t, url, flags...)
	n.Start(t)
	return n
}

func newNode(t *testing.T, url string, flags ...string) *node {
	t.Helper()
	n := &node{t: t, arrivals: map[string]time.Time{}}
	webhook := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		n.mu.Lock()
		defer n.mu.Unlock()
		if id := r.Header.Get("Delayd-Id"); n.arrivals[id].IsZero() {
			n.arrivals[id] = time.Now()
		}
	}))
	t.Cleanup(webhook.Close)
	n.Node = servers.NewNode(t, append([]string{"--redis", url, "--webhook", webhook.URL}, flags...)...)
	n.Client = n.NewClient(t)
	return n
}

// arrival returns when the webhook first got the message, or the zero time.
func (n *node) arrival(id string) time.Time {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.arrivals[id]
}

func (n *node) anyArrived(messages []message.Message) bool {
	return slices.ContainsFunc(messages, func(m message.Message) bool { return !n.arrival(m.ID).IsZero() })
}

// spread returns enough messages to reach every shard.
func spread(delay time.Duration) []message.Message {
	messages, prefix := make([]message.Message, 100), message.NewID()
	for i := range messages {
		messages[i] = message.Message{ID: fmt.Sprint(prefix, "-", i), Topic: topic, Body: []byte("body"), Due: message.After(delay)}
	}
	return messages
}

// submit tries until all the messages are accepted.
func (n *node) submit(messages []message.Message) []message.Message {
	n.t.Helper()
	eventually(n.t, "messages to be accepted", func() bool {
		return !slices.ContainsFunc(n.SubmitBatch(n.t.Context(), messages), func(r message.Result) bool {
			if r.Err != nil {
				require.True(n.t, retryable(r.Err), r.Err)
			}
			return r.Err != nil
		})
	})
	return messages
}

func (n *node) await(messages []message.Message) {
	n.t.Helper()
	for _, m := range messages {
		eventually(n.t, m.ID+" to arrive", func() bool { return !n.arrival(m.ID).IsZero() })
	}
}

// works requires that every shard accepts and delivers.
func (n *node) works() {
	n.t.Helper()
	n.await(n.submit(spread(0)))
}

// ticks requires that a schedule, which the node hears of by pub/sub, has its one run.
func (n *node) ticks() {
	n.t.Helper()
	// Should the put be slow, the run is a later one.
	status, _, err := n.PutSchedule(n.t.Context(), message.Schedule{
		Name: "once", Cron: "@every 1s", StartAt: time.Now().Add(200 * time.Millisecond), MaxRuns: 1,
		Message: message.Message{Topic: topic, Body: []byte("tick")},
	})
	require.NoError(n.t, err)
	require.Len(n.t, status.Next, 1)
	n.await([]message.Message{{ID: url.QueryEscape(fmt.Sprint("schedule:once:1:", status.Next[0].UnixMilli()))}})
}

// drained waits until every delivery has been recorded.
func (n *node) drained() {
	n.t.Helper()
	eventually(n.t, "the store to drain", func() bool {
		stats, err := n.Stats(n.t.Context())
		return err == nil && stats.Counts == message.Counts{}
	})
}

// answer is what one request got. The client would try again.
type answer struct {
	Status     int
	Code       string
	RetryAfter string
}

var (
	unavailable = answer{http.StatusServiceUnavailable, "unavailable", "1"}
	full        = answer{http.StatusServiceUnavailable, "store_full", "1"}
	created     = answer{Status: http.StatusCreated}
	ok          = answer{Status: http.StatusOK}
)

// request may be called from any goroutine. With no answer, Code is the error.
func (n *node) request(method, path, body string) answer {
	request, err := http.NewRequestWithContext(n.t.Context(), method, n.URL+path, strings.NewReader(body))
	if err != nil {
		return answer{Code: err.Error()}
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return answer{Code: err.Error()}
	}
	defer response.Body.Close()
	var problem struct{ Code string }
	_ = json.NewDecoder(response.Body).Decode(&problem) // Only a problem has a code.
	return answer{response.StatusCode, problem.Code, response.Header.Get("Retry-After")}
}

// post submits a message that is due at once. An order key chooses its shard.
func (n *node) post(id, orderKey string) answer {
	return n.request(http.MethodPost, "/v1/messages",
		fmt.Sprintf(`{"id": %q, "order_key": %q, "topic": %q, "body": "body", "delay": "0s"}`, id, orderKey, topic))
}

func (n *node) readiness() answer { return n.request(http.MethodGet, "/readyz", "") }

// metric returns the value of a series with no labels, or "" if there is none.
func (n *node) metric(name string) string {
	request, err := http.NewRequestWithContext(n.t.Context(), http.MethodGet, n.URL+"/metrics", nil)
	require.NoError(n.t, err)
	response, err := http.DefaultClient.Do(request)
	require.NoError(n.t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	require.NoError(n.t, err)
	_, rest, _ := strings.Cut(string(text), "\n"+name+" ")
	value, _, _ := strings.Cut(rest, "\n")
	return value
}

// warnings returns the lines of the log that are warnings and hold the text, in any case.
func (n *node) warnings(text string) []string {
	return slices.DeleteFunc(strings.Split(strings.ToLower(n.Log()), "\n"), func(line string) bool {
		return !strings.Contains(line, "warn") || !strings.Contains(line, text)
	})
}
