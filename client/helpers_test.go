package client_test

import (
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/delayd/delayd/client"
	"github.com/delayd/delayd/internal/httpapi"
	"github.com/delayd/delayd/internal/httpapi/wire"
	"github.com/delayd/delayd/internal/intake"
	"github.com/delayd/delayd/internal/redisstore"
	"github.com/delayd/delayd/internal/testing/redistest"
	"github.com/delayd/delayd/internal/testing/whole"
	"github.com/delayd/delayd/message"
)

func TestMain(m *testing.M) {
	goleak.VerifyTestMain(m)
}

// fault takes one request in the place of a sound network. node would serve it.
type fault func(r *http.Request, node http.Handler) (*http.Response, error)

// rig is a client of the real API and store, on a fake clock. Each request meets the next fault, if any is left.
type rig struct {
	*testing.T
	client   *client.Client
	store    redisstore.View
	node     http.Handler
	faults   []fault
	requests []*http.Request
}

func withRig(t *testing.T, test func(r *rig)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		r := &rig{T: t}
		var err error
		r.store, err = whole.Open(t.Context(), redistest.Memory(t), redisstore.Options{Shards: 1})
		require.NoError(t, err)
		r.node = httpapi.New(httpapi.Options{Intake: intake.New(r.store, intake.Options{}), Store: r.store, Hosts: []string{"node.test"}})
		r.client, err = client.New("http://admin:hunter2@node.test/", client.WithHTTPClient(&http.Client{Transport: r}))
		require.NoError(t, err)
		test(r)
	})
}

func (r *rig) RoundTrip(request *http.Request) (*http.Response, error) {
	r.requests = append(r.requests, request)
	next := fault(pass)
	if len(r.faults) > 0 {
		next, r.faults = r.faults[0], r.faults[1:]
	}
	response, err := next(request, r.node)
	if err == nil {
		response.Request = request
	}
	return response, err
}

// inject sets the faults to come, and forgets the requests so far.
func (r *rig) inject(faults ...fault) {
	r.faults, r.requests = faults, nil
}

func pass(r *http.Request, node http.Handler) (*http.Response, error) {
	served := httptest.NewRequest(r.Method, r.URL.RequestURI(), r.Body)
	served.Host, served.Header = r.URL.Host, r.Header
	w := httptest.NewRecorder()
	node.ServeHTTP(w, served)
	return w.Result(), nil
}

func loseAnswer(r *http.Request, node http.Handler) (*http.Response, error) {
	response, _ := pass(r, node)
	return nil, errors.Join(io.ErrUnexpectedEOF, response.Body.Close())
}

func refuseConnection(*http.Request, http.Handler) (*http.Response, error) {
	return nil, &net.OpError{Op: "dial", Net: "tcp", Err: syscall.ECONNREFUSED}
}

func hang(r *http.Request, _ http.Handler) (*http.Response, error) {
	<-r.Context().Done()
	return nil, r.Context().Err()
}

// answerWith answers without the node. header is names and values in turn.
func answerWith(status int, body string, header ...string) fault {
	return func(*http.Request, http.Handler) (*http.Response, error) {
		w := httptest.NewRecorder()
		for i := 0; i < len(header); i += 2 {
			w.Header().Set(header[i], header[i+1])
		}
		w.WriteHeader(status)
		w.Body.WriteString(body)
		return w.Result(), nil
	}
}

func problem(status int, code string, header ...string) fault {
	return answerWith(status, string(wire.AppendProblem(nil, wire.NewProblem(status, code, "staged"))), header...)
}

func order(id string) message.Message {
	return message.Message{ID: id, Topic: "orders", Body: []byte("hi"), Due: message.After(time.Minute)}
}

func (r *rig) submit(m message.Message) message.Result {
	r.Helper()
	result, err := r.client.Submit(r.Context(), m)
	require.NoError(r, err)
	return result
}

func (r *rig) counts() message.Counts {
	r.Helper()
	stats, err := r.store.Stats(r.Context())
	require.NoError(r, err)
	return stats.Counts
}

func (r *rig) requestError(err error) *client.Error {
	r.Helper()
	var failure *client.Error
	require.ErrorAs(r, err, &failure)
	require.NotContains(r, err.Error(), "hunter2")
	return failure
}
