//go:build integration

package bench_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/delayd/delayd/internal/testing/servers"
)

var delaydHTTP = system{
	named: named{"delayd-http", "`delayd serve` with the defaults. Payloads are sent as base64, on connections that stay open, " +
		"by a client that reads only each answer's status."},
	open: func(tb testing.TB, b backend) redisQueue { return startNode(tb, b.url, webhook(tb, new(inbox))) },
}

// A node is the delayd binary. It is given messages over HTTP, and the store beside it does the rest.
type node struct {
	embedded
	*servers.Node
}

// startNode starts a node, with the flag that names its destination.
func startNode(tb testing.TB, redisURL, destination string) node {
	n := node{openDelayd(tb, redisURL), servers.StartNode(tb, "--redis", redisURL, "--durability", "memory", destination)}
	// A node that was killed would keep its shards from the next trial for seconds.
	tb.Cleanup(func() { assert.NoError(tb, n.Stop()) })
	return n
}

func (n node) submitEach(w workload) time.Duration {
	callers := dial(n.tb, n.Addr, singleCallers)
	return timeCalls(n.tb, len(callers), w.count, func(c, i int) error { return callers[c].submit(w, i) })
}

func (n node) submitBatches(w workload) time.Duration {
	callers := dial(n.tb, n.Addr, batchCallers)
	return w.inBatches(n.tb, func(c, from, to int) error { return callers[c].submitBatch(w, from, to) })
}

func (n node) askHealthz(calls int) time.Duration {
	callers := dial(n.tb, n.Addr, singleCallers)
	return timeCalls(n.tb, len(callers), calls, func(c, _ int) error { return callers[c].healthz() })
}

// webhook starts an endpoint that tells the inbox, and returns the flag that sends a node's messages to it.
func webhook(tb testing.TB, to *inbox) string {
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		length, _ := io.Copy(io.Discard, r.Body) // The inbox objects to a short one.
		to.receive(r.Header.Get("Delayd-Id"), int(length), time.Now())
	}))
	tb.Cleanup(server.Close)
	return "--webhook=" + server.URL
}
