package message_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/delayd/delayd/message"
)

func TestOnlyPropertiesThatSomethingActsOnAreReserved(t *testing.T) {
	validate := func(name string) error {
		m := message.Message{Topic: "orders", Due: message.After(0), Properties: map[string]string{name: "1"}}
		return m.Validate()
	}
	for _, name := range []string{
		"DELAY", "TIMER_DELIVER_MS", "TRAN_MSG", "WAIT", "CLUSTER", "UNIQ_KEY", "INNER_NUM", "INNER_BASE",
		"__transactionId__", "TRANSACTION_CHECK_TIMES", "CHECK_IMMUNITY_TIME_IN_SECONDS",
		"__RMQ.TRANSIENT.TOPIC_SYS_FLAG", message.PropertyID, message.PropertyDueMs,
	} {
		assert.ErrorContains(t, validate(name), "reserved", name)
	}
	for _, name := range []string{
		"delay", "TRACE_CONTEXT", "SHARDING_KEY", "traceparent", "TTL", "CORRELATION_ID", "REPLY_TO_CLIENT", "MSG_TYPE",
		"BUYER_ID", "INSTANCE_ID", "ARRIVE_TIME", "REDIRECT", "TRANSFER_FLAG", "TIMER_NAME",
	} {
		assert.NoError(t, validate(name), name)
	}
}

func TestATagMayBeInAnyScript(t *testing.T) {
	m := message.Message{Topic: "orders", Due: message.After(0), Tag: "订单超时"}
	assert.NoError(t, m.Validate())
}
