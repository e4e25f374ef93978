package consumerdelay_test

import (
	"errors"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/apache/rocketmq-client-go/v2/consumer"
	"github.com/apache/rocketmq-client-go/v2/hooks"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/consumerdelay"
	"github.com/delayd/delayd/internal/rocketmq/devbroker"
	"github.com/delayd/delayd/internal/rocketmq/protocol"
)

func TestTagsAreCheckedAgainOnTheClient(t *testing.T) {
	inWorld(t, 1, func(w *world) {
		w.intercept(protocol.RequestPull, func(request *frame) *frame {
			request.Fields["subscription"] += "||BB" // A real broker compares hashes, and this tag has that of Aa.
			return nil
		})
		for _, tag := range []string{"Aa", "BB", "other", "已付", "other"} {
			w.send(0, 1, tag)
		}
		m := w.newMember("A", delayed(time.Second))
		require.NoError(w, m.Subscribe(topic, consumer.MessageSelector{Type: consumer.TAG, Expression: "Aa || 已付"}, w.noting("A", nil)))
		require.NoError(w, m.Start())
		w.pass(3 * time.Second)
		assert.ElementsMatch(w, []string{"0/0", "0/3"}, w.bodies())
		assert.EqualValues(w, 5, w.saved(0))
	})
}

func TestFilterHooksRunAndOneThatFailsLosesNothing(t *testing.T) {
	inWorld(t, 1, func(w *world) {
		w.send(0, 4)
		hook := func(c *hooks.FilterMessageContext) ([]*message, error) {
			assert.Equal(w, group, c.ConsumerGroup)
			if string(c.Msg[0].Body) == "0/2" {
				return nil, errors.New("no rules")
			}
			return slices.DeleteFunc(c.Msg, func(m *message) bool { return string(m.Body) == "0/1" }), nil
		}
		w.start("A", delayed(0), retryLater, consumer.WithFilterMessageHook([]hooks.FilterMessageHook{hook}),
			consumer.WithMaxReconsumeTimes(0), consumer.WithConsumeMessageBatchMaxSize(2))
		assert.Equal(w, []string{"0/0"}, w.bodies())
		assert.ElementsMatch(w, []string{"0/0", "0/2", "0/3"}, w.deadLetters())
	})
}

func TestMessagesThatExpireAreReportedAndThoseInHandAreStillHandled(t *testing.T) {
	inWorldWith(t, devbroker.Options{Queues: 1, MaxBytes: 1700}, func(w *world) {
		w.send(0, 4)
		m := w.start("A", consumerdelay.Config{Delay: time.Minute, MaxMessages: 4}, nil, consumer.WithConsumerOrder(true))
		w.send(0, 6)
		w.pass(time.Minute + time.Second)
		assert.Equal(w, []string{"0/0", "0/1", "0/6", "0/7", "0/8", "0/9"}, w.bodies())
		assert.EqualValues(w, 1, m.Status().OffsetMoves)
		assert.Contains(w, m.Status().Warnings[0], "moved from 2 to 6")
		assert.Regexp(w, `ERROR.*offset has moved.*deleted messages before they were read`, w.log())
	})
}

// moveOnce answers the topic's next pull by moving its offset, in a queue that has so many messages.
func (w *world) moveOnce(next, end int) {
	w.intercept(protocol.RequestPull, func(request *frame) *frame {
		if request.Fields["topic"] != topic {
			return nil
		}
		w.intercepts[protocol.RequestPull] = nil
		return &frame{Code: protocol.CodeOffsetMoved, Fields: protocol.Fields{"nextBeginOffset": strconv.Itoa(next), "maxOffset": strconv.Itoa(end)}}
	})
}

func TestMessagesInHandThatTheBrokerHasLostAreStillHandled(t *testing.T) {
	inWorld(t, 1, func(w *world) {
		w.send(0, 3)
		m := w.start("A", delayed(time.Minute), nil)
		w.moveOnce(1, 1)
		w.pass(5 * time.Second)
		w.intercept(protocol.RequestPull, refusal)
		w.pass(time.Minute)
		w.requireEachOnce(3)
		assert.Contains(w, m.Status().Warnings[0], "lost the end of the queue")
	})
}

// asSlave makes the broker a slave whose master is down.
func (w *world) asSlave() {
	w.intercept(protocol.RequestRoute, func(*frame) *frame {
		return &frame{Body: []byte(`{"queueDatas":[{"brokerName":"devbroker","readQueueNums":1,"perm":6}],
			"brokerDatas":[{"brokerName":"devbroker","brokerAddrs":{1:"` + address + `"}}]}`)}
	})
}

func TestASlaveCannotMoveAnOffset(t *testing.T) {
	inWorld(t, 1, func(w *world) {
		w.send(0, 3)
		w.asSlave()
		w.moveOnce(2, 3)
		m := w.start("A", delayed(0), nil)
		w.pass(time.Second)
		w.requireEachOnce(3)
		assert.EqualValues(w, 1, m.queue(0).ReadFrom)
	})
}

func TestASlaveThatHasNoOffsetIsNoReasonToStartAtTheEnd(t *testing.T) {
	inWorld(t, 1, func(w *world) {
		w.send(0, 3)
		w.pass(time.Second)
		w.asSlave()
		w.intercept(protocol.RequestSavedOffset, func(*frame) *frame { return &frame{Code: protocol.CodeNoOffset} })
		m := w.start("A", delayed(0), nil)
		w.pass(time.Minute)
		assert.Contains(w, m.Status().Detail, "its slave has no offset")

		w.intercept(protocol.RequestRoute, nil)
		w.intercept(protocol.RequestSavedOffset, nil)
		w.pass(10 * time.Second)
		w.requireEachOnce(3)
	})
}

func TestAResetOfTheOffsetIsFollowedAtOnce(t *testing.T) {
	inWorld(t, 1, func(w *world) {
		w.send(0, 2)
		m := w.start("A", delayed(time.Minute), nil, consumer.WithConsumerOrder(true))
		w.pass(2 * time.Minute)
		w.send(0, 1)
		w.pass(time.Second)
		w.moveOnce(1, 3)
		w.pass(2 * time.Second)
		assert.Equal(w, []string{"0/0", "0/1", "0/1"}, w.bodies())
		assert.Contains(w, m.Status().Warnings[0], "has been reset")
	})
}

func TestABadAnswerToAPullMovesNothing(t *testing.T) {
	for name, answer := range map[string]frame{
		"a refusal":        {Code: protocol.CodeBusy},
		"no offset":        {Code: protocol.CodeNoMatch},
		"a message cut up": {Body: make([]byte, 100), Fields: protocol.Fields{"nextBeginOffset": "2"}},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, 1, func(w *world) {
				w.send(0, 2)
				w.intercept(protocol.RequestPull, func(*frame) *frame { return new(answer) })
				m := w.start("A", delayed(0), nil)
				w.pass(10 * time.Second)
				assert.Equal(w, consumerdelay.Unreachable, m.Status().Cause)
				w.intercept(protocol.RequestPull, nil)
				w.pass(time.Second)
				w.requireEachOnce(2)
			})
		})
	}
}
