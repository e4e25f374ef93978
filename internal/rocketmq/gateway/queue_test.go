package gateway

import (
	"slices"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/semaphore"

	"github.com/delayd/delayd/internal/rocketmq/gateway/park"
	"github.com/delayd/delayd/internal/rocketmq/protocol"
)

func newSlowNode(t *testing.T) *node {
	n := newNode(t)
	n.parker.gate = make(chan struct{})
	return n.start()
}

func TestPlainSendsOvertakeDelayedOnesWhichKeepTheirOrder(t *testing.T) {
	t.Parallel()
	n := newSlowNode(t)
	client, broker := n.connect()
	client.send(delayedSend(1, "first"))
	n.parker.awaitBatches(t, 1)

	client.send(delayedSend(2, "second"), plainSend(3, "plain"), delayedSend(4, "third"), plainSend(5, "plain too"))
	assert.Equal(t, plainSend(3, "plain"), broker.nextRaw())
	assert.Equal(t, plainSend(5, "plain too"), broker.nextRaw())
	broker.send(response(3))
	assert.Equal(t, response(3), client.nextRaw())

	close(n.parker.gate)
	for _, want := range []*protocol.Frame{{Opaque: 1, Remark: "first"}, {Opaque: 2, Remark: "second"}, {Opaque: 4, Remark: "third"}} {
		want.Flag, want.Body = protocol.FlagResponse, []byte{}
		assert.Equal(t, want, client.next())
	}
	assert.Equal(t, [][]string{{"first"}, {"second", "third"}}, n.parker.awaitBatches(t, 2))
}

func TestAOneWaySendIsParkedAndNotAnswered(t *testing.T) {
	t.Parallel()
	n := newNode(t).start()
	client, _ := n.connect()
	client.send(javaFrame(protocol.RequestSendCompact, 1, protocol.FlagOneWay, delayedFields, "one-way"))
	assert.EqualValues(t, 2, client.call(delayedSend(2, "answered")).Opaque)
	assert.Equal(t, []string{"one-way", "answered"}, slices.Concat(n.parker.awaitBatches(t, 1)...))
}

func TestWhatWasSentBeforeAClientLeftIsStillDealtWith(t *testing.T) {
	t.Parallel()
	n := newSlowNode(t)
	client, broker := n.connect()
	declined := javaFrame(protocol.RequestSendCompact, 1, protocol.FlagOneWay, delayedFields, "decline")
	client.send(declined)
	require.NoError(t, client.conn.Close())

	n.parker.awaitBatches(t, 1)
	close(n.parker.gate)
	assert.Equal(t, declined, broker.nextRaw(), "what the parker declines goes to the broker")
	broker.requireEnd()
}

func TestADelayedSendThatCannotBeReadIsRefusedRatherThanSentEarly(t *testing.T) {
	t.Parallel()
	client, _ := newNode(t).start().connect()
	refusal := client.call(javaFrame(protocol.RequestSendCompact, 9, 0, delayedFields+`,"x":"\q"`, ""))
	assert.Equal(t, protocol.CodeIllegalMessage, refusal.Code)
	assert.EqualValues(t, 9, refusal.Opaque)
}

func TestABurstLongerThanTheQueueIsSlowedAndNotRefused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		parker := &fakeParker{taken: map[*park.Request]string{}, takes: stalledAfter / 2}
		p := &pipe{
			g:      &Gateway{opts: Options{Parker: parker}, parked: semaphore.NewWeighted(maxParkedBytes)},
			client: &client{out: &writer{ended: true}},
		}
		p.queue.init()
		defer p.queue.worker.Wait()
		for i := range 4 * maxQueuedRequests {
			require.True(t, p.enqueue(t.Context(), queued{request: new(park.Request)}), "request %d", i)
		}
	})
}

func TestAStalledParkersQueueIsBoundedAndHoldsUpNoPlainSend(t *testing.T) {
	t.Parallel()
	n := newSlowNode(t)
	client, broker := n.connect()
	sends := make([]protocol.RawFrame, 1+maxQueuedRequests+2)
	for i := range sends {
		sends[i] = delayedSend(int32(i), "")
	}
	client.send(sends[0])
	n.parker.awaitBatches(t, 1)

	client.send(append(sends[1:], plainSend(-2, "plain"))...)
	assert.Equal(t, plainSend(-2, "plain"), broker.nextRaw())
	for opaque := range int32(2) {
		refusal := client.next()
		assert.Equal(t, protocol.CodeNotAvailable, refusal.Code)
		assert.Equal(t, 1+maxQueuedRequests+opaque, refusal.Opaque)
	}
	assert.EqualValues(t, 2, n.Stats().Shed)

	close(n.parker.gate)
	require.Eventually(t, func() bool { return n.parked.TryAcquire(maxParkedBytes) }, patience, tick, "the node's budget must come back")
	for range 1 + maxQueuedRequests {
		require.Equal(t, protocol.CodeSuccess, client.next().Code)
	}
	assert.Equal(t, protocol.CodeNotAvailable, client.call(sends[0]).Code, "the test now holds all of that budget")
}
