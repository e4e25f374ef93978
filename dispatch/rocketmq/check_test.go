package rocketmq_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/rocketmq/devbroker"
	"github.com/delayd/delayd/internal/testing/sendtest"
	"github.com/delayd/delayd/message"
)

func TestWhatRocketMQCanNotCarryIsRefusedAtSubmitAndAloneInItsBatch(t *testing.T) {
	t.Parallel()
	for field, spoil := range map[string]func(*message.Message){
		"body":       func(m *message.Message) { m.Body = nil },
		"tag":        func(m *message.Message) { m.Tag = "a|b" },
		"keys":       func(m *message.Message) { m.Keys = []string{"a b"} },
		"properties": func(m *message.Message) { m.Properties = map[string]string{"note": "x\x02DELAY\x013"} },
	} {
		b := startBroker(t, devbroker.Options{Queues: 1})
		destination, batch := connect(t, never, b.addr), sendtest.Batch(topic, "k", "k", "k", "k", "")
		spoil(&batch[0].Message)
		spoil(&batch[2].Message)
		require.NoError(t, destination.Check(&batch[1].Message))
		var invalid *message.InvalidError
		require.ErrorAs(t, destination.Check(&batch[2].Message), &invalid)
		assert.Equal(t, field, invalid.Field)

		outcomes := sendtest.Send(t, destination, batch)
		assertVerdicts(t, outcomes, refused, accepted, refused, accepted, accepted)
		assert.Equal(t, message.Outcome{Verdict: refused, Err: invalid}, outcomes[2])
		assert.Equal(t, []string{"1", "3", "4"}, b.storedIDs())
	}
}

func TestARefusalWaitsForTheEarlierMessagesOfItsKey(t *testing.T) {
	t.Parallel()
	destination, _ := faulty(t, never, func([]string) devbroker.Fault { return devbroker.Fault{Code: 1} })
	batch := sendtest.Batch(topic, "k", "k")
	batch[1].Tag = "a|b"
	assertVerdicts(t, sendtest.Send(t, destination, batch), failed, skipped)
}

func TestATopicThatRocketMQCanNotHaveIsRefusedAndNotWaitedFor(t *testing.T) {
	t.Parallel()
	b := startBroker(t, devbroker.Options{})
	destination := connect(t, never, b.addr)
	for _, name := range []string{"orders.created", "%DLQ%group"} {
		batch := sendtest.Unkeyed(name, 2)
		require.ErrorContains(t, destination.Check(&batch[0].Message), name)
		outcomes := sendtest.Send(t, destination, batch)
		assertVerdicts(t, outcomes, refused, refused)
		assert.ErrorContains(t, outcomes[1].Err, name)
		assert.Empty(t, b.Messages(name))
	}
}
