package httpapi

import (
	"bufio"
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/intake"
	"github.com/delayd/delayd/internal/redisstore"

	"github.com/delayd/delayd/message"
)

// status serves a request without checking it against the document, which is slow for a large one.
func (n *node) status(r *http.Request) int {
	w := httptest.NewRecorder()
	w.Body = nil
	n.api.ServeHTTP(w, r)
	return w.Code
}

func (n *node) requireNothingHeld() {
	n.Helper()
	for _, c := range n.api.callers {
		for _, s := range []callerBudget{c.requests, c.bodies, c.loads} {
			require.True(n, s.own.TryAcquire(s.node.size/2) && s.node.free.TryAcquire(s.node.size), s.node.what)
			s.own.Release(s.node.size / 2)
			s.node.free.Release(s.node.size)
		}
	}
}

func TestBodiesAreReadAsPeopleSendThem(t *testing.T) {
	withNode(t, func(n *node) {
		for _, body := range []string{order(), "\ufeff" + order() + "\r\n"} {
			r := newRequest("POST /v1/messages", body)
			r.Header.Set("Content-Type", "application/x-www-form-urlencoded") // As curl -d does.
			assert.Equal(n, 201, n.send(r).Code)
		}
		assert.Equal(n, 200, n.send(newRequest("POST /v1/messages/batch", "\ufeff"+batch(order()))).Code)

		chunked := iotest.HalfReader(strings.NewReader(order() + strings.Repeat(" ", 3*maxSmallBytes)))
		assert.Equal(n, 201, n.send(httptest.NewRequest(http.MethodPost, "/v1/messages", chunked)).Code)
		assert.Equal(n, 4, n.counts().Scheduled)
		n.requireNothingHeld()
	})
}

func TestABodyThatIsCutShortStoresNothing(t *testing.T) {
	withNode(t, func(n *node) {
		cut := io.MultiReader(strings.NewReader(order()), iotest.ErrReader(io.ErrUnexpectedEOF))
		assert.Equal(n, 400, n.send(httptest.NewRequest(http.MethodPost, "/v1/messages", cut)).Code)
		assert.Zero(n, n.counts())
	})
}

func TestABodyIsRefusedWhereItWouldBeIgnored(t *testing.T) {
	withNode(t, func(n *node) {
		n.submit(`"id":"o1"`)
		n.settleAll(refuse)
		n.expectProblem(400, "invalid_field", "no body", "POST /v1/topics/orders/purge", `{"ids":["o2"]}`)
		n.expectProblem(400, "invalid_field", "no body", "DELETE /v1/messages/o1", `{"order_key":"a"}`)
		assert.Equal(n, 1, n.counts().Dead)
		assert.Equal(n, 200, n.status(newRequest("POST /v1/topics/orders/purge", "{}\n")))
	})
}

func TestTheLargestMessageIsAcceptedInEitherFormAndOneByteMoreIsNot(t *testing.T) {
	escaped := func(size int) string { return `"` + strings.Repeat(`\u0003`, size) + `"` }
	for field, encode := range map[string]func(int) string{
		"body": escaped,
		"body_base64": func(size int) string {
			return `"` + base64.StdEncoding.EncodeToString(bytes.Repeat([]byte{3}, size)) + `"`
		},
	} {
		withNode(t, func(n *node) {
			id := strings.Repeat("i", message.MaxIDBytes)
			sized := func(size int) string {
				return fmt.Sprintf(`{"topic":"orders","delay":"1m","id":%q,"properties":{"p":%s},%q:%s}`,
					id, escaped(message.MaxPropertyBytes-1), field, encode(size))
			}
			limit := "limit of " + strconv.Itoa(message.MaxBodyBytes)
			assert.Equal(n, field, n.expectProblem(413, "too_large", limit, "POST /v1/messages", sized(message.MaxBodyBytes+1)).fields["field"])

			require.Equal(n, 201, n.status(newRequest("POST /v1/messages", sized(message.MaxBodyBytes))))
			stored, err := n.store.Get(n.Context(), message.ByID(id))
			require.NoError(n, err)
			assert.Equal(n, message.MaxBodyBytes, bytes.Count(stored.Body, []byte{3}))
		})
	}
}

// spaces is an endless body.
type spaces struct{ readBytes int }

func (s *spaces) Read(p []byte) (int, error) {
	s.readBytes += len(p)
	return copy(p, bytes.Repeat([]byte{' '}, len(p))), nil
}

func TestAnOversizedRequestIsRefusedWithoutReadingOn(t *testing.T) {
	withNode(t, func(n *node) {
		for call, limit := range map[string]int{
			"POST /v1/messages": maxMessageBytes, "POST /v1/messages/batch": message.MaxBatchBytes, "PATCH /v1/messages/o1": maxSmallBytes,
		} {
			for length, mostRead := range map[int]int{limit + 1: 0, -1: limit + 1} {
				r, body := newRequest(call, ""), new(spaces)
				r.ContentLength, r.Body = int64(length), io.NopCloser(body)
				a := n.send(r)
				assert.Equal(n, 413, a.Code)
				assert.Contains(n, a.fields["detail"], strconv.Itoa(limit))
				assert.Equal(n, mostRead, body.readBytes)
			}
		}
		n.expectProblem(400, "invalid_json", "no JSON", "PATCH /v1/messages/o1", strings.Repeat(" ", maxSmallBytes))
		n.requireNothingHeld()
	})
}

func TestAClientThatWritesEverythingFirstStillSeesTheRefusal(t *testing.T) {
	server := httptest.NewServer(New(Options{Intake: intake.New(new(redisstore.Store), intake.Options{})}))
	defer server.Close()
	for _, knownLength := range []bool{true, false} {
		conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", server.Listener.Addr().String())
		require.NoError(t, err)
		request, err := http.NewRequestWithContext(t.Context(), http.MethodPatch, server.URL+"/v1/messages/o1", bytes.NewReader(make([]byte, 16<<20)))
		require.NoError(t, err)
		if !knownLength {
			request.ContentLength = -1
		}
		require.NoError(t, request.Write(conn))
		response, err := http.ReadResponse(bufio.NewReader(conn), request)
		require.NoError(t, err)
		assert.Equal(t, http.StatusRequestEntityTooLarge, response.StatusCode)
		require.NoError(t, errors.Join(response.Body.Close(), conn.Close()))
	}
}

func TestABatchPastItsCountStoresNothing(t *testing.T) {
	withNode(t, func(n *node) {
		tooMany := slices.Repeat([]string{order()}, message.MaxBatchMessages+1)
		n.expectProblem(413, "too_large", "limit of 1000", "POST /v1/messages/batch", batch(tooMany...))
		assert.Zero(n, n.counts())
	})
}
