package convert_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/rocketmq/convert"
	"github.com/delayd/delayd/message"
)

func requireInvalid(t *testing.T, err error, field, cause string) {
	t.Helper()
	var invalid *message.InvalidError
	require.ErrorAs(t, err, &invalid, "%s: %s", field, cause)
	assert.Equal(t, field, invalid.Field)
	assert.Contains(t, invalid.Detail, cause)
}

func withProperty(name, value string) *message.Message {
	return &message.Message{Properties: map[string]string{name: value}}
}

func TestATopicMustBeOneThatAProducerMaySendTo(t *testing.T) {
	require.NoError(t, convert.CheckTopic("a-Z_0%|"))
	for _, topic := range []string{"a.b", "a b"} {
		requireInvalid(t, convert.CheckTopic(topic), "topic", "ASCII letters")
	}
	for _, topic := range []string{"TBW102", "SCHEDULE_TOPIC_XXXX", "%RETRY%g", "%DLQ%g", "rmq_sys_x"} {
		requireInvalid(t, convert.CheckTopic(topic), "topic", "RocketMQ itself")
	}
}

func TestWhatRocketMQWouldAlterIsRefusedWithItsFieldAndCause(t *testing.T) {
	for _, rule := range []struct {
		field, cause string
		messages     []*message.Message
	}{
		{"tag", "subscription", []*message.Message{{Tag: "a||b"}, {Tag: " a"}, {Tag: "a "}}},
		{"keys", "spaces", []*message.Message{{Keys: []string{"fine", "a b"}}}},
		{"properties", "empty", []*message.Message{withProperty("p", "")}},
		{"properties", "0x02", []*message.Message{withProperty("p", "a\x02"), withProperty("p\x01", "v")}},
	} {
		for _, m := range rule.messages {
			requireInvalid(t, convert.CheckLabels(m), rule.field, rule.cause)
		}
	}
	assert.NoError(t, convert.CheckLabels(&message.Message{Tag: "订单 超时", Keys: []string{"订单"}}))
}

func TestOnlyPropertiesThatSomethingActsOnAreReserved(t *testing.T) {
	for _, name := range []string{
		"DELAY", "TIMER_DELAY_SEC", "TIMER_DELIVER_MS", "TRAN_MSG", "WAIT", "CLUSTER", "UNIQ_KEY", "INNER_NUM", "INNER_BASE",
		"__transactionId__", "TRANSACTION_CHECK_TIMES", "CHECK_IMMUNITY_TIME_IN_SECONDS", "__RMQ.TRANSIENT.TOPIC_SYS_FLAG",
	} {
		requireInvalid(t, convert.CheckLabels(withProperty(name, "1")), "properties", "reserved")
	}
	for _, name := range []string{
		"delay", "TRACE_CONTEXT", "SHARDING_KEY", "traceparent", "TTL", "CORRELATION_ID", "REPLY_TO_CLIENT", "MSG_TYPE",
		"BUYER_ID", "INSTANCE_ID", "ARRIVE_TIME", "REDIRECT", "TRANSFER_FLAG", "TIMER_NAME",
	} {
		assert.NoError(t, convert.CheckLabels(withProperty(name, "1")), name)
	}
}

func TestTheCheckBeforeEachSendAllocatesNothing(t *testing.T) {
	m := &message.Message{Tag: "paid", Keys: []string{"a", "b"}, Properties: map[string]string{"shop": "7"}}
	assert.Zero(t, testing.AllocsPerRun(10, func() { _, _ = convert.CheckTopic("orders"), convert.CheckLabels(m) }))
}
