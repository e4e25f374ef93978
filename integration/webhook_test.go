//go:build integration

package integration_test

import (
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/testing/servers"
	"github.com/delayd/delayd/message"
)

// receiver is a webhook that records, by message id, the delivery id of each request.
type receiver struct {
	mu       sync.Mutex
	requests map[string][]string
}

func (r *receiver) got() map[string][]string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return maps.Clone(r.requests)
}

// startWithWebhook starts a node whose webhook answers with the status that a function gives.
func startWithWebhook(t *testing.T, status func(id string, request *http.Request) int, flags ...string) (*node, *receiver) {
	t.Helper()
	r := &receiver{requests: map[string][]string{}}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		id := request.Header.Get("Delayd-Id")
		r.mu.Lock()
		r.requests[id] = append(r.requests[id], request.Header.Get("webhook-id"))
		r.mu.Unlock()
		w.WriteHeader(status(id, request))
	}))
	t.Cleanup(server.Close)
	return startNode(t, append(flags, "--redis", servers.Redis(t).URL, "--webhook", server.URL)...), r
}

func TestAReceiverCanScheduleItsOwnIDAgainBeforeItAnswers(t *testing.T) {
	nodes := make(chan *node, 1)
	var once sync.Once
	n, r := startWithWebhook(t, func(string, *http.Request) int {
		once.Do(func() {
			_, _, err := (<-nodes).Replace(t.Context(), numbered("ladder", 1, nil)[0])
			assert.NoError(t, err)
		})
		return http.StatusOK
	})
	nodes <- n
	n.submit(numbered("ladder", 1, nil)...)
	n.drained()

	deliveryIDs := r.got()["0"]
	require.Len(t, deliveryIDs, 2)
	require.NotEqual(t, deliveryIDs[0], deliveryIDs[1])
}

func TestWhileAWebhookHangsOnlyWhatWasTriedIsTooLate(t *testing.T) {
	const concurrency = 16
	n, r := startWithWebhook(t, func(string, *http.Request) int {
		<-t.Context().Done()
		return http.StatusOK
	}, "--webhook-concurrency", "16", "--webhook-timeout", "5m")
	messages := numbered("orders", 400, nil)
	n.submit(messages...)
	waitFor(t, "the untried to be handed back", func() bool {
		counts, tried := n.counts(), len(r.got())
		return tried > concurrency/2 && counts.Delivering == tried && counts.Due == counts.Scheduled
	})

	var tooLate []string
	for _, m := range messages {
		if err := n.cancel(m.ID); err != nil {
			require.ErrorIs(t, err, message.ErrTooLate)
			tooLate = append(tooLate, m.ID)
		}
	}
	waitFor(t, "sends that were under way", func() bool { return n.counts().Delivering == len(r.got()) })
	require.LessOrEqual(t, len(tooLate), concurrency)
	require.ElementsMatch(t, slices.Collect(maps.Keys(r.got())), tooLate)
}

func TestASendThatTimesOutCanOnlyBeCancelledByForce(t *testing.T) {
	n, _ := startWithWebhook(t, func(string, *http.Request) int {
		<-t.Context().Done()
		return http.StatusOK
	}, "--webhook-timeout", "200ms", "--retry-min", "1h", "--retry-max", "1h")
	n.submit(numbered("orders", 1, nil)...)
	waitFor(t, "the time-out", func() bool { return n.get("0").MaybeSent })

	require.ErrorIs(t, n.cancel("0"), message.ErrTooLate)
	status, err := n.Cancel(t.Context(), message.ByID("0"), message.CancelOptions{Force: true})
	require.NoError(t, err)
	require.True(t, status.MaybeSent)
	require.Zero(t, n.counts())
}

func TestOnlyPoisonAndRefusalsBecomeDeadLetters(t *testing.T) {
	statuses := map[string]int{"poison": 500, "refused": 422, "busy": 503}
	n, _ := startWithWebhook(t, func(id string, _ *http.Request) int {
		return max(statuses[id], http.StatusOK)
	}, "--max-attempts", "2", "--retry-min", "50ms", "--retry-max", "50ms")
	for id := range statuses {
		n.submit(message.Message{ID: id, Topic: "orders", Due: message.After(0)})
	}
	waitFor(t, "poison to die among healthy messages", func() bool {
		n.submit(message.Message{Topic: "orders", Due: message.After(time.Millisecond)})
		return n.get("poison").State == message.Dead && n.get("busy").Attempts > 10
	})
	require.Equal(t, message.ReasonExhausted, n.get("poison").Reason)
	require.Equal(t, message.ReasonRefused, n.get("refused").Reason)
	require.Equal(t, 2, n.counts().Dead)
}
