package consumerdelay_test

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/apache/rocketmq-client-go/v2/consumer"
	"github.com/apache/rocketmq-client-go/v2/hooks"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/consumerdelay"
	"github.com/delayd/delayd/internal/devbroker"
	"github.com/delayd/delayd/internal/remoting"
)

func TestTagsAreCheckedAgainOnTheClient(t *testing.T) {
	inWorld(t, 1, func(w *world) {
		w.intercept(remoting.RequestPull, func(request *frame) *frame {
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

func TestAResetOfTheOffsetIsFollowedAtOnce(t *testing.T) {
	inWorld(t, 1, func(w *world) {
		w.send(0, 2)
		m := w.start("A", delayed(time.Minute), nil, consumer.WithConsumerOrder(true))
		w.pass(2 * time.Minute)
		w.send(0, 1)
		w.pass(time.Second)
		w.intercept(remoting.RequestPull, func(request *frame) *frame {
			if request.Fields["topic"] != topic {
				return nil
			}
			w.intercepts[remoting.RequestPull] = nil
			return &frame{Code: remoting.CodeOffsetMoved, Fields: remoting.Fields{"nextBeginOffset": "1", "minOffset": "0", "maxOffset": "3"}}
		})
		w.pass(2 * time.Second)
		assert.Equal(w, []string{"0/0", "0/1", "0/1"}, w.bodies())
		assert.Contains(w, m.Status().Warnings[0], "has been reset")
	})
}

func TestABadAnswerToAPullMovesNothing(t *testing.T) {
	for name, answer := range map[string]frame{
		"a refusal":        {Code: remoting.CodeBusy},
		"no offset":        {Code: remoting.CodeNoMatch},
		"a message cut up": {Body: make([]byte, 100), Fields: remoting.Fields{"nextBeginOffset": "2"}},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, 1, func(w *world) {
				w.send(0, 2)
				w.intercept(remoting.RequestPull, func(*frame) *frame { return new(answer) })
				m := w.start("A", delayed(0), nil)
				w.pass(10 * time.Second)
				assert.Equal(w, consumerdelay.Unreachable, m.Status().Cause)
				w.intercept(remoting.RequestPull, nil)
				w.pass(time.Second)
				w.requireEachOnce(2)
			})
		})
	}
}
