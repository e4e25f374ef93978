package webhook_test

import (
	"context"
	"net/http"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/dispatch/webhook"
	"github.com/delayd/delayd/internal/testing/sendtest"
	"github.com/delayd/delayd/message"
)

func TestAHangingKeyHoldsUpNoOtherAndItsFollowersAreSkippedWhenTheContextEnds(t *testing.T) {
	url, requests := holdRequests(t)
	ctx, cancel := context.WithCancel(t.Context())
	call := sendtest.Start(ctx, t, connect(t, webhook.Options{URL: url}), sendtest.Batch(topic, "slow", "slow", "k", "k", ""))
	var hanging held
	for range 4 {
		if request := sendtest.Receive(t, requests); request.id() == "0" {
			hanging = request
		} else {
			request.status <- http.StatusOK
		}
	}
	for _, i := range []int{2, 3, 4} {
		assert.Equal(t, message.Accepted, call.Outcome(i).Verdict)
	}

	cancel()
	assert.Equal(t, message.Skipped, call.Outcome(1).Verdict)
	assert.False(t, call.Reported(0))
	hanging.status <- http.StatusOK
	assert.Equal(t, message.Accepted, call.Wait()[0].Verdict, "what has started runs on")
}

func TestAHangingTopicLeavesSlotsForAnotherAndOnlyWhatStartedIsTried(t *testing.T) {
	const share = 48
	url, requests := holdRequests(t)
	destination := connect(t, webhook.Options{URL: url, Concurrency: 64})
	require.Equal(t, share, destination.Capacity(topic))
	ctx, cancel := context.WithCancel(t.Context())
	call := sendtest.Start(ctx, t, destination, sendtest.Unkeyed(topic, 256))
	var hanging []held
	for range share {
		hanging = append(hanging, sendtest.Receive(t, requests))
	}
	assert.Zero(t, destination.Capacity(topic))
	assert.Equal(t, 10, destination.Capacity("mail"))

	other := sendtest.Start(t.Context(), t, destination, sendtest.Unkeyed("mail", 1))
	request := sendtest.Receive(t, requests)
	require.Equal(t, "mail", request.Header.Get("Delayd-Topic"))
	request.status <- http.StatusOK
	other.Wait()

	cancel()
	for i := share; i < 256; i++ {
		assert.Equal(t, message.Skipped, call.Outcome(i).Verdict)
	}
	for _, request := range hanging {
		request.status <- http.StatusOK
	}
	call.Wait()
	assert.Empty(t, requests)
	assert.Equal(t, share, destination.Capacity(topic))
}

func TestASlotIsFreeByTheTimeItsOutcomeIsReported(t *testing.T) {
	server := serve(t, func(http.ResponseWriter, *http.Request) {})
	destination := connect(t, webhook.Options{URL: server.URL, Concurrency: 1})
	capacity := -1
	destination.Send(t.Context(), sendtest.Unkeyed(topic, 1), func(message.Outcome, ...int) {
		capacity = destination.Capacity(topic)
	})
	assert.Equal(t, 1, capacity)
}

func TestOneSlotTakesABatchInItsOrder(t *testing.T) {
	url, requests := holdRequests(t)
	call := sendtest.Start(t.Context(), t, connect(t, webhook.Options{URL: url, Concurrency: 1}), sendtest.Unkeyed(topic, 20))
	for i := range 20 {
		request := sendtest.Receive(t, requests)
		assert.Equal(t, strconv.Itoa(i), request.id())
		request.status <- http.StatusOK
	}
	call.Wait()
}
