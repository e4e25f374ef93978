package httpapi

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/delayd/delayd/internal/httpapi/access"
	"github.com/delayd/delayd/message"
)

// frozenStore holds every call until it thaws, and counts them.
type frozenStore struct {
	anyStore
	calls  atomic.Int64
	thawed chan struct{}
}

func (s *frozenStore) wait() {
	s.calls.Add(1)
	<-s.thawed
}

func (s *frozenStore) Submit(_ context.Context, messages ...message.Message) []message.Result {
	s.wait()
	return make([]message.Result, len(messages))
}

func (s *frozenStore) List(context.Context, message.Query) (message.Page, error) {
	s.wait()
	return message.Page{}, nil
}

func (s *frozenStore) Get(context.Context, message.Ref) (message.Status, error) {
	s.wait()
	return message.Status{}, nil
}

// padded returns a body whose buffer has this size.
func padded(body string, size int) string {
	return body + strings.Repeat(" ", size-1-len(body))
}

func TestOverloadIsShedAndOneTokenGetsOnlyHalf(t *testing.T) {
	tokens := []access.Token{adminToken, newToken("second", access.Admin, "*"), newToken("third", access.Admin, "*")}
	for _, c := range []struct {
		call, body string
		perToken   int
	}{
		{"POST /v1/messages", order(), 1024},
		{"POST /v1/messages", padded(order(), 8<<20+freeBytes), 8},
		{"POST /v1/messages/batch", padded(batch(order()), 32<<10), 64},
		{"GET /v1/messages", "", 16},
		{"GET /v1/messages/o1", "", 32},
		{"PUT /v1/messages/o1", order(), 32},
	} {
		withNode(t, func(n *node) {
			n.useTokens(tokens...)
			frozen := &frozenStore{anyStore: n.store, thawed: make(chan struct{})}
			n.useStore(frozen)
			var served sync.WaitGroup
			for _, token := range tokens[:2] {
				for range c.perToken {
					served.Go(func() { n.status(bearing(token.Secret, newRequest(c.call, c.body))) })
				}
				synctest.Wait()
				assert.Equal(n, "1", n.as(token).expectProblem(429, "busy", "this caller", c.call, c.body).Header().Get("Retry-After"))
			}
			n.as(tokens[2]).expectProblem(429, "busy", "this node", c.call, c.body)
			assert.EqualValues(n, 2*c.perToken, frozen.calls.Load(), c.call)
			n.expect(200, "GET /healthz", "")
			n.expect(200, "GET /readyz", "")

			close(frozen.thawed)
			served.Wait()
			n.requireNothingHeld()
		})
	}
}

func TestAReadWaitsALittleForItsTurn(t *testing.T) {
	withNode(t, func(n *node) {
		loads := n.api.callers[0].loads
		assert.NoError(n, loads.take(maxLoadBytes/2))
		time.AfterFunc(loadWait/2, func() { loads.release(maxLoadBytes / 2) })
		n.expect(200, "GET /v1/messages", "")
	})
}

func TestStalledUploadsHoldNothingThatOthersNeed(t *testing.T) {
	withNode(t, func(n *node) {
		var served sync.WaitGroup
		stalled, sender := io.Pipe()
		for range maxRequests {
			upload := httptest.NewRequest(http.MethodPost, "/v1/messages/batch", io.MultiReader(strings.NewReader("{"), stalled))
			upload.ContentLength = message.MaxBatchBytes
			served.Go(func() { n.status(upload) })
		}
		synctest.Wait()
		n.requireNothingHeld()

		assert.NoError(n, n.api.callers[0].bodies.take(maxHeldBytes/2))
		n.submit()
		sender.CloseWithError(io.ErrUnexpectedEOF)
		served.Wait()
	})
}

func TestAStrangersBodyIsNotRead(t *testing.T) {
	withNode(t, func(n *node) {
		n.useTokens(adminToken)
		body := new(spaces)
		assert.Equal(n, 401, n.status(httptest.NewRequest(http.MethodPost, "/v1/messages", body)))
		assert.Zero(n, body.readBytes)
	})
}

type frozenPings struct{ *frozenStore }

func (s frozenPings) Ping(context.Context) error {
	s.wait()
	return nil
}

func TestConcurrentProbesShareOnePing(t *testing.T) {
	withNode(t, func(n *node) {
		frozen := &frozenStore{thawed: make(chan struct{})}
		n.api.store = frozenPings{frozen}
		var served sync.WaitGroup
		for range 10 {
			served.Go(func() { assert.Equal(n, 200, n.status(newRequest("GET /readyz", ""))) })
		}
		synctest.Wait()
		close(frozen.thawed)
		served.Wait()
		assert.EqualValues(n, 1, frozen.calls.Load())
	})
}
