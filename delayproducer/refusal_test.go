package delayproducer_test

import (
	"strings"
	"testing"
	"time"

	rocketmq "github.com/apache/rocketmq-client-go/v2"
	mqerrors "github.com/apache/rocketmq-client-go/v2/errors"
	"github.com/apache/rocketmq-client-go/v2/primitive"
	"github.com/apache/rocketmq-client-go/v2/producer"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/delayproducer"
	"github.com/delayd/delayd/message"
)

func TestOneBadMessageStopsItsBatchBeforeAnyIsSent(t *testing.T) {
	with := func(properties string) *primitive.Message {
		return newMessage("orders", "hi", strings.Fields(properties)...)
	}
	placed := delayed("hi")
	placed.Queue = &primitive.MessageQueue{}
	for _, c := range []struct {
		bad  *primitive.Message
		want string
	}{
		{with("DELAY 5s TIMER_DELAY_SEC 5"), `DELAY is "5s"`},
		{with("DELAY 2147483648"), "at most 32 bits"},
		{with("TIMER_DELAY_SEC 1.5 TIMER_DELAY_MS 5"), `TIMER_DELAY_SEC is "1.5"`},
		{with("TIMER_DELIVER_MS 2030-01-01"), "whole number"},
		{with("TIMER_DELAY_SEC 18446744074"), "100 years"}, // In nanoseconds, this wraps round to 0.29 s.
		{with("TIMER_DELAY_MS 9223372036854775807"), "100 years"},
		{with("TIMER_DELIVER_MS 9223372036854775807"), "100 years"},
		{with("DELAY 1 TRAN_MSG true"), "outbox"},
		{with("TIMER_DELAY_SEC 5 TIMER_DEL_UNIQKEY abc"), "cancel that by its id"},
		{with("DELAY 1 DELAYD_TTL 7"), `"DELAYD_TTL" is reserved`},
		{with("DELAY 1 TAGS a|b"), "no subscription"},
		{newMessage("orders.created", "hi", "DELAY", "1"), "ASCII letters"},
		{delayproducer.WithID(delayed("hi"), ".."), "use another id"},
		{placed, "WithShardingKey"},
	} {
		p, f := newFakes(t, delayproducer.Options{})
		_, err := p.SendSync(t.Context(), with(""), delayed("good"), c.bad)
		var invalid *message.InvalidError
		require.ErrorAs(t, err, &invalid, c.want)
		assert.ErrorContains(t, err, "message 3 of 3")
		assert.ErrorContains(t, err, c.want)
		assert.Empty(t, f.stored)
		assert.Empty(t, f.sent)
	}
}

func TestTheLibrarysErrorsStayTheSame(t *testing.T) {
	p, _ := newFakes(t, delayproducer.Options{Namespace: "eu"})
	assert.Equal(t, mqerrors.ErrMultipleTopics, p.SendOneWay(t.Context(), delayed("a"), newMessage("other", "b")))
	assert.Equal(t, mqerrors.ErrTopicEmpty, p.SendOneWay(t.Context(), newMessage("", "a", "DELAY", "1")))
	assert.Equal(t, mqerrors.ErrMessageEmpty, p.SendOneWay(t.Context(), nil))
}

func TestBadOptionsAreRefusedByName(t *testing.T) {
	wrapped := must(rocketmq.NewProducer(producer.WithNameServer([]string{dev.NameServer}), producer.WithNamespace("eu")))
	for want, options := range map[string]delayproducer.Options{
		"level 2 is 5ns":         {Levels: []time.Duration{time.Second, 5}},
		"max in flight":          {MaxInFlight: -1},
		`the producer's is "eu"`: {Namespace: "us"},
	} {
		_, err := delayproducer.New(wrapped, &fakes{}, options)
		assert.ErrorContains(t, err, want)
	}
	_, err := delayproducer.New(wrapped, nil, delayproducer.Options{})
	assert.ErrorContains(t, err, "a client of delayd")
}
