//go:build integration

package browser

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/testing/servers"
)

// A site is a Redis, a node, and the webhook that it delivers to.
type site struct {
	t     *testing.T
	redis *servers.RedisServer
	node  *servers.Node
	// token is for the test's own calls.
	token string
	// healed makes the webhook take even the payloads that ask to fail.
	healed atomic.Bool

	mu       sync.Mutex
	payloads []string
}

// newSite starts one, with further lines for the node's config file. The test runs in parallel from here.
func newSite(t *testing.T, config ...string) *site {
	t.Helper()
	t.Parallel()
	s := &site{t: t, redis: servers.Redis(t)}
	webhook := httptest.NewServer(http.HandlerFunc(s.receive))
	t.Cleanup(webhook.Close)
	file := filepath.Join(t.TempDir(), "delayd.yaml")
	config = append(config, "redis: "+s.redis.URL, "webhook: "+webhook.URL, "retry-min: 1h", "retry-max: 1h")
	require.NoError(t, os.WriteFile(file, []byte(strings.Join(config, "\n")), 0o600))
	s.node = servers.StartNode(t, "--config", file)
	return s
}

// receive takes a payload, unless it is a status and a text to answer with, as in "422 no such order".
func (s *site) receive(w http.ResponseWriter, r *http.Request) {
	payload, _ := io.ReadAll(r.Body)
	var status int
	if _, err := fmt.Sscanf(string(payload), "%d ", &status); err == nil && !s.healed.Load() {
		http.Error(w, string(payload[len("422 "):]), status)
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.payloads = append(s.payloads, string(payload))
}

func (s *site) awaitDelivery(payload string) {
	s.t.Helper()
	servers.WaitFor(s.t, fmt.Sprintf("the delivery of %q", payload), func() bool {
		s.mu.Lock()
		defer s.mu.Unlock()
		return slices.Contains(s.payloads, payload)
	})
}

func (s *site) open(place string) *tab {
	s.t.Helper()
	return openTab(s.t, s.node.URL, place)
}

// call makes a request such as "GET /v1/stats", which must work, and returns the answer.
func (s *site) call(request, body string) string {
	s.t.Helper()
	method, path, _ := strings.Cut(request, " ")
	r, err := http.NewRequestWithContext(s.t.Context(), method, s.node.URL+path, strings.NewReader(body))
	require.NoError(s.t, err)
	r.Header.Set("Authorization", "Bearer "+s.token)
	response, err := http.DefaultClient.Do(r)
	require.NoError(s.t, err)
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	require.NoError(s.t, err)
	require.Less(s.t, response.StatusCode, 300, "%s: %s", request, answer)
	return string(answer)
}

// submit takes messages as JSON.
func (s *site) submit(messages ...string) {
	s.t.Helper()
	for batch := range slices.Chunk(messages, 1000) {
		answer := s.call("POST /v1/messages/batch", `{"messages":[`+strings.Join(batch, ",")+`]}`)
		_, problem, _ := strings.Cut(answer, `{"error":`)
		require.Empty(s.t, problem[:min(len(problem), 300)])
	}
}

// numbered makes messages from a format, in which %[1]d counts from 0.
func numbered(count int, format string) []string {
	messages := make([]string, count)
	for i := range messages {
		messages[i] = fmt.Sprintf(format, i)
	}
	return messages
}

type counts struct{ Scheduled, Due, Dead int }

func (s *site) counts() (totals counts) {
	s.t.Helper()
	require.NoError(s.t, json.Unmarshal([]byte(s.call("GET /v1/stats", "")), &totals))
	return totals
}

// awaitAnswer waits until the answer to a GET holds the text.
func (s *site) awaitAnswer(path, text string) {
	s.t.Helper()
	servers.WaitFor(s.t, path+" to say "+text, func() bool { return strings.Contains(s.call("GET "+path, ""), text) })
}

func (s *site) awaitDead(count int) {
	s.t.Helper()
	servers.WaitFor(s.t, "the dead letters", func() bool { return s.counts().Dead == count })
}

// corrupt overwrites a field in each of the node's hashes of one kind that has it.
func (s *site) corrupt(hashes, field string) {
	s.t.Helper()
	ctx, admin := s.t.Context(), s.redis.Admin
	for _, key := range admin.Keys(ctx, "*:"+hashes).Val() {
		if admin.HExists(ctx, key, field).Val() {
			require.NoError(s.t, admin.HSet(ctx, key, field, "junk").Err())
		}
	}
}

// proxy serves the node under a prefix, and returns that URL. It passes on the requests that admit lets through.
func (s *site) proxy(admit func(w http.ResponseWriter, r *http.Request) bool) string {
	target, err := url.Parse(s.node.URL)
	require.NoError(s.t, err)
	forward := httputil.NewSingleHostReverseProxy(target)
	forward.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }
	server := httptest.NewServer(http.StripPrefix("/delayd", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if admit(w, r) {
			forward.ServeHTTP(w, r)
		}
	})))
	s.t.Cleanup(server.Close)
	return server.URL + "/delayd"
}

// A gate holds a request back, so that a test can look at a page in the middle of its work.
type gate struct{ reached, opened chan struct{} }

func newGate() *gate { return &gate{make(chan struct{}, 1), make(chan struct{})} }

func (g *gate) open() { close(g.opened) }

func (g *gate) pass(t *testing.T) bool {
	select {
	case g.reached <- struct{}{}:
	default:
	}
	select {
	case <-g.opened:
		return true
	case <-t.Context().Done():
		return false
	}
}

func (g *gate) awaitRequest(t *testing.T) {
	t.Helper()
	servers.WaitFor(t, "a request at the gate", func() bool { return len(g.reached) > 0 })
}
