package consumerdelay_test

import (
	"context"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/apache/rocketmq-client-go/v2/consumer"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/consumerdelay"
	"github.com/delayd/delayd/internal/rocketmq/protocol"
)

func TestEachMessageComesOnceExactlyTheDelayAfterItWasStored(t *testing.T) {
	inBothModes(t, 4, func(w *world, mode consumer.Option) {
		const delay = 10 * time.Minute
		w.start("A", consumerdelay.Config{Delay: delay, MaxMessages: 10}, nil, mode)
		for i := range 60 {
			w.send(i%4, 1+i%5)
			w.pass(time.Duration(i*7) * time.Millisecond)
		}
		w.pass(delay + 2*time.Second)
		w.requireEachOnce(180)
		for _, s := range w.seen() {
			require.Equal(w, delay, s.waited())
		}
		assert.Equal(w, w.end(3), w.saved(3))
	})
}

func TestABacklogIsNotDelayedTwice(t *testing.T) {
	inWorld(t, 1, func(w *world) {
		w.send(0, 100)
		w.pass(time.Minute)
		w.start("A", delayed(time.Minute), nil)
		w.requireEachOnce(100)
	})
}

func TestTheDelayCanBeChangedWhileMessagesAreHeld(t *testing.T) {
	inWorld(t, 1, func(w *world) {
		w.send(0, 3)
		m := w.start("A", delayed(time.Minute), nil)
		require.NoError(w, m.SetDelay(time.Hour))
		w.pass(2 * time.Minute)
		require.Empty(w, w.seen())
		require.NoError(w, m.SetDelay(2*time.Minute))
		w.requireEachOnce(3)
		assert.ErrorContains(w, m.SetDelay(30), "give it a unit")
	})
}

// The broker's side counts, so the test doesn't rest on the consumer's own books.
func TestNoMoreIsReadFromTheBrokerThanTheBufferHolds(t *testing.T) {
	for name, config := range map[string]consumerdelay.Config{"messages": {MaxMessages: 20}, "bytes": {MaxBytes: 20 * 1100}} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, 4, func(w *world) {
				const each = 100
				for i := range 4 * each {
					w.sendBody(i%4, strings.Repeat("x", 1000))
				}
				var finished atomic.Int64
				config.Delay = time.Minute
				m := w.start("A", config, func(ctx context.Context, _ ...*message) (consumer.ConsumeResult, error) {
					defer finished.Add(1)
					return taking(10 * time.Millisecond)(ctx)
				})
				w.pass(5 * time.Second)
				askedUpTo := map[string]int64{}
				w.intercept(protocol.RequestPull, func(request *frame) *frame {
					if f := request.Fields; f["topic"] == topic {
						askedUpTo[f["queueId"]] = min(each, f.Number("queueOffset")+f.Number("maxMsgNums"))
						assert.LessOrEqual(w, askedUpTo["0"]+askedUpTo["1"]+askedUpTo["2"]+askedUpTo["3"]-finished.Load(), int64(20))
					}
					return nil
				})
				w.pass(50 * time.Second)
				w.mu.Lock()
				assert.Empty(w, askedUpTo, "it went on pulling")
				w.mu.Unlock()
				assert.Positive(w, m.Status().Buffered)
				w.pass(10 * time.Second)
				assert.Len(w, w.seen(), 4*each)
			})
		})
	}
}

func TestFreshMessagesStarveNoDueOnesEvenWithMoreQueuesThanSpace(t *testing.T) {
	inWorld(t, 16, func(w *world) {
		w.send(15, 50)
		w.pass(50 * time.Second)
		for queue := range 15 {
			w.send(queue, 5)
		}
		w.start("A", consumerdelay.Config{Delay: time.Minute, MaxMessages: 4}, nil)
		w.pass(10 * time.Second)
		w.requireEachOnce(50)
		w.pass(50 * time.Second)
		w.requireEachOnce(125)
	})
}

func TestSuspendHoldsCallsUntilResume(t *testing.T) {
	inBothModes(t, 1, func(w *world, mode consumer.Option) {
		m := w.start("A", delayed(time.Second), nil, mode)
		m.Suspend()
		w.send(0, 5)
		w.pass(time.Minute)
		require.Empty(w, w.seen())
		assert.Equal(w, consumerdelay.Suspended, m.Status().Cause)
		assert.EqualValues(w, 5, m.GetOffsetDiffMap()[topic])
		m.Resume()
		w.requireEachOnce(5)
	})
}

func TestOrderlyHandlesAQueueOneCallAtATime(t *testing.T) {
	inWorld(t, 2, func(w *world) {
		w.send(0, 4)
		w.send(1, 1)
		w.start("A", delayed(0), func(ctx context.Context, _ ...*message) (consumer.ConsumeResult, error) {
			_, _ = taking(time.Second)(ctx)
			return consumer.Commit, nil
		}, consumer.WithConsumerOrder(true), consumer.WithConsumeMessageBatchMaxSize(2))
		assert.ElementsMatch(w, []string{"0/0", "0/1", "1/0"}, w.bodies())
		w.pass(time.Minute)
		assert.Equal(w, []string{"0/2", "0/3"}, w.bodies()[3:])
	})
}
