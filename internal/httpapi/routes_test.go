package httpapi

import (
	"context"
	"fmt"
	"net"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/httpapi/wire"
	"github.com/delayd/delayd/internal/redisstore"
	"github.com/delayd/delayd/message"
)

func TestAnUnknownPathIsAProblemAndNeverARedirect(t *testing.T) {
	withNode(t, func(n *node) {
		n.submit(`"id":"b"`)
		for _, path := range []string{"/nope", "/v1/messages/", "/v1/messages/a/b", "/v1/messages/a/../b", "/v1//messages/b", "/v1/messages/b/", "*"} {
			n.expectProblem(404, "unknown_route", "percent-encode", "DELETE "+path, "")
		}
		assert.Equal(n, 1, n.counts().Scheduled)
	})
}

func TestAWrongMethodIsAProblemThatListsTheRightOnes(t *testing.T) {
	withNode(t, func(n *node) {
		for call, allowed := range map[string]string{
			"DELETE /v1/messages":         "GET, HEAD, POST",
			"POST /v1/messages/o1":        "GET, HEAD, PUT, PATCH, DELETE",
			"GET /v1/topics/orders/purge": "POST",
			"POST /":                      "GET, HEAD",
		} {
			assert.Equal(n, allowed, n.expectProblem(405, "method_not_allowed", allowed, call, "").Header().Get("Allow"))
		}
	})
}

func TestNoQueryParameterIsIgnored(t *testing.T) {
	withNode(t, func(n *node) {
		n.submit(`"id":"o1"`)
		for call, detail := range map[string]string{
			"GET /v1/messages?body=paid":                      "body: unknown query parameter",
			"GET /v1/messages?limit=0":                        "limit: ",
			"GET /v1/messages?limit=ten":                      "limit: ",
			"GET /v1/messages?limit=1001":                     "limit: ",
			"GET /v1/messages?state=delivered":                "state: ",
			"GET /v1/messages?cursor=junk":                    "cursor: ",
			"GET /v1/messages?topic=a*b":                      "topic: ",
			"GET /v1/stats?topic=orders":                      "topic: unknown query parameter",
			"POST /v1/topics/orders/purge?dry_run=true":       "dry_run: unknown query parameter",
			"DELETE /v1/messages/o1?orderKey=a":               "did you mean order_key?",
			"DELETE /v1/messages/o1?order_key=&order_key=a":   "twice",
			"DELETE /v1/messages/o1?order_key=50%":            "percent-encode",
			"DELETE /v1/messages/o1?order_key=a;force=true":   "percent-encode",
			"DELETE /v1/messages/o1?force":                    "force: ",
			"DELETE /v1/messages/o1?remember=60":              "seconds or milliseconds?",
			"DELETE /v1/messages/o1?remember=0s":              "above zero",
			"DELETE /v1/messages/" + strings.Repeat("x", 129): "id: 129 bytes",
		} {
			n.expectProblem(400, "invalid_field", detail, call, "")
		}
		assert.Equal(n, 1, n.counts().Scheduled)
	})
}

// consoleFiles returns those that the console's page links to.
func (n *node) consoleFiles() (files []string) {
	for _, link := range regexp.MustCompile(`"console/([\w.-]+)"`).FindAllStringSubmatch(n.expect(200, "GET /", "").Body.String(), -1) {
		files = append(files, link[1])
	}
	require.NotEmpty(n, files)
	return files
}

func TestTheConsoleLoadsWithoutAToken(t *testing.T) {
	withNode(t, func(n *node) {
		n.useTokens(adminToken)
		for _, file := range n.consoleFiles() {
			assert.NotEmpty(n, n.expect(200, "GET /console/"+file, "").Header().Get("Content-Security-Policy"))
		}
	})
}

func TestTroubleInRedisSaysWhenToTryAgainAndIsNotLogged(t *testing.T) {
	for reply, code := range map[string]string{"LOADING Redis is loading": "unavailable", "OOM command not allowed": "store_full"} {
		withNode(t, func(n *node) {
			n.redis.SetError(reply)
			for call, body := range map[string]string{"POST /v1/messages": order(), "POST /v1/messages/batch": batch(order(), order()), "GET /readyz": ""} {
				assert.Equal(n, "1", n.expectProblem(503, code, "redis", call, body).Header().Get("Retry-After"))
			}
			mixed := n.submitBatch(order(), `7`)
			assert.Equal(n, code, wire.ProblemOf(mixed[0].Err).Code)
			n.expect(200, "GET /healthz", "")
			assert.Empty(n, n.log.String())
		})
	}
}

func TestAnUnforeseenErrorGoesToTheLogAndNotToTheCaller(t *testing.T) {
	withNode(t, func(n *node) {
		n.redis.SetError("ERR unforeseen")
		a := n.expectProblem(500, "internal", "log", "POST /v1/messages", order())
		assert.NotContains(n, a.Body.String(), "unforeseen")
		assert.Contains(n, n.log.String(), "unforeseen")
	})
}

// troubledStore fails with what its trouble returns, after two dead letters of a purge.
type troubledStore struct {
	anyStore
	trouble func(context.Context) error
}

func (s troubledStore) Submit(ctx context.Context, _ ...message.Message) []message.Result {
	return []message.Result{{Err: s.trouble(ctx)}}
}

func (s troubledStore) Purge(ctx context.Context, _ string, _ ...message.Reason) (int, error) {
	return 2, s.trouble(ctx)
}

func (s troubledStore) Ping(ctx context.Context) error { return s.trouble(ctx) }

func TestReadinessDoesNotTellStrangersWhereRedisIs(t *testing.T) {
	withNode(t, func(n *node) {
		refused := &net.OpError{Op: "dial", Net: "tcp", Addr: &net.TCPAddr{Port: 6379}, Err: syscall.ECONNREFUSED}
		n.useStore(troubledStore{n.store, func(context.Context) error { return fmt.Errorf("%w: %w", redisstore.ErrUnavailable, refused) }})
		assert.NotContains(n, n.expectProblem(503, "unavailable", "can't be reached", "GET /readyz", "").Body.String(), "6379")
	})
}

func TestASubmitFailsSoonWhileRedisHangs(t *testing.T) {
	withNode(t, func(n *node) {
		n.useStore(troubledStore{n.store, func(ctx context.Context) error {
			<-ctx.Done()
			return ctx.Err()
		}})
		start := time.Now()
		n.expectProblem(503, "unavailable", "in time", "POST /v1/messages", order())
		assert.Equal(n, storeTimeout, time.Since(start))
	})
}

func TestBusyIsSaidOnlyWhenNothingWasDone(t *testing.T) {
	withNode(t, func(n *node) {
		n.useStore(troubledStore{n.store, func(context.Context) error { return redisstore.ErrBusy }})
		n.expectProblem(429, "busy", "try again", "POST /v1/messages", order())
		n.expectProblem(503, "unavailable", "2 purged", "POST /v1/topics/orders/purge", "")
	})
}
