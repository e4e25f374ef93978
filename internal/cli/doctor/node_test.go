package doctor

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/delayd/delayd/internal/httpapi/wire"
	"github.com/delayd/delayd/internal/observe/health"
	"github.com/delayd/delayd/message"
)

func nodeOf(t *testing.T, handler http.Handler) *Node {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return NewNode(server.URL, "", nil)
}

// fakeNode is ready, with a Redis that is an hour ahead and a broker that is down.
func fakeNode(t *testing.T, stats message.Stats, others http.HandlerFunc) *Node {
	t.Helper()
	mux := http.NewServeMux()
	for path, body := range map[string]string{
		"/readyz":   `{"status":"ok"}`,
		"/v1/stats": string(wire.AppendStats(nil, stats)),
		"/v1/cluster": fmt.Sprintf(`{"now_ms":%d,"shards":1,"nodes":[{"id":"n"}],"brokers":[{"cluster":"c","name":"b","down_for":["n"]}]}`,
			time.Now().Add(time.Hour).UnixMilli()),
	} {
		mux.HandleFunc(path, func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, body) })
	}
	mux.Handle("/", others)
	return nodeOf(t, mux)
}

func examineNode(t *testing.T, node *Node) []health.Finding {
	t.Helper()
	d := deployment(t, "")
	d.Node = node
	return Examine(t.Context(), d)
}

func TestANodeTellsOfClocksShardsBrokersAndDeadLetters(t *testing.T) {
	t.Parallel()
	dead := message.Counts{Dead: 2}
	findings := examineNode(t, fakeNode(t, message.Stats{Counts: dead, Topics: map[string]message.Counts{"mail": dead}}, http.NotFound))
	expect(t, of("node", findings), said{health.OK, "", "is ready"})
	expect(t, of("clocks", findings), said{health.Warning, "", "ahead of this machine's"})
	expect(t, of("shards", findings), said{health.OK, "", "1 node"})
	expect(t, of("brokers", findings), said{health.Problem, "", "1 node can't reach the broker c/b"})
	expect(t, of("overdue", findings), said{health.OK, "", ""})
	expect(t, of("dead-letters", findings), said{health.Warning, "", "2 dead letters, in mail"})
}

func TestANodesRefusalsAreToldApart(t *testing.T) {
	t.Parallel()
	refusing := func(status int) []health.Finding {
		return examineNode(t, nodeOf(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(status)
			_, _ = w.Write(wire.AppendProblem(nil, wire.NewProblem(status, "code", "redis is full; raise its maxmemory")))
		})))
	}
	expect(t, of("node", refusing(http.StatusServiceUnavailable)), said{health.Problem, "", "is not ready: redis is full | raise its maxmemory"})
	expect(t, of("overdue", refusing(http.StatusUnauthorized)), said{health.Problem, "", "--token"})
	expect(t, of("shards", refusing(http.StatusForbidden)), said{health.NotChecked, "", "every topic"})
}

func TestWhatIsNoNodeIsAProblem(t *testing.T) {
	t.Parallel()
	page := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "<html>hunter2") })
	findings := examineNode(t, nodeOf(t, page))
	expect(t, of("node", findings), said{health.Problem, "", "not delayd's"})
	assert.NotContains(t, fmt.Sprint(findings), "hunter2")

	untrusted := httptest.NewUnstartedServer(page)
	untrusted.Config.ErrorLog = log.New(io.Discard, "", 0)
	untrusted.StartTLS()
	defer untrusted.Close()
	expect(t, of("node", examineNode(t, NewNode(untrusted.URL, "", nil))), said{health.Problem, "", "--ca FILE"})
	expect(t, of("webhooks", Examine(t.Context(), deployment(t, "", "--webhook", untrusted.URL))), said{health.Problem, "", "a valid certificate"})
}
