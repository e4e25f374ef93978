package webhook_test

import (
	"flag"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/delayd/delayd/dispatch/webhook"
	"github.com/delayd/delayd/internal/testing/sendtest"
	"github.com/delayd/delayd/message"
)

const topic = "orders"

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // The command line may give another.
	goleak.VerifyTestMain(m)
}

func serve(tb testing.TB, handler http.HandlerFunc) *httptest.Server {
	tb.Helper()
	server := httptest.NewServer(handler)
	tb.Cleanup(server.Close)
	return server
}

func connect(tb testing.TB, options webhook.Options) *webhook.Destination {
	tb.Helper()
	if options.Timeout == 0 {
		options.Timeout = 2 * sendtest.Patience
	}
	destination, err := webhook.New(options)
	require.NoError(tb, err)
	tb.Cleanup(func() { assert.NoError(tb, destination.Close()) })
	return destination
}

func sendOne(t *testing.T, destination *webhook.Destination) message.Outcome {
	t.Helper()
	return sendtest.Send(t, destination, sendtest.Unkeyed(topic, 1))[0]
}

// held is a request that waits for the test to answer it.
type held struct {
	*http.Request
	body   []byte
	status chan<- int
}

func (h held) id() string { return h.Header.Get("Delayd-Id") }

// holdRequests starts a receiver that hands its requests to the test.
func holdRequests(t *testing.T) (url string, requests <-chan held) {
	t.Helper()
	incoming := make(chan held, 1000)
	server := serve(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		status := make(chan int, 1)
		incoming <- held{Request: r, body: body, status: status}
		select {
		case code := <-status:
			w.WriteHeader(code)
		case <-t.Context().Done():
		}
	})
	return server.URL, incoming
}
