package convert

import (
	"fmt"
	"strings"

	"github.com/delayd/delayd/internal/rocketmq/protocol"
	"github.com/delayd/delayd/message"
)

// CheckTopic returns a [*message.InvalidError] unless RocketMQ lets a producer send to this name.
func CheckTopic(topic string) error {
	if err := message.ValidateTopic(topic); err != nil {
		return err
	}
	switch {
	case strings.Contains(topic, "."):
		return invalid("topic", "%q holds '.'; for RocketMQ use only ASCII letters, digits and _ - %% |", topic)
	case IsSystemTopic(topic):
		return invalid("topic", "%q belongs to RocketMQ itself; use another name", topic)
	}
	return nil
}

// CheckLabels returns a [*message.InvalidError] if RocketMQ would drop, alter or act on the tag, a
// key or a property of a valid message. It runs before every send, and allocates only to refuse.
// Sizes need no check: the limits in package message are within a default broker's.
func CheckLabels(m *message.Message) error {
	// A RocketMQ producer may go on using such a tag: a broker takes it, and a subscription to * gets it.
	if m.SourceID == "" && (strings.Contains(m.Tag, "|") || strings.TrimSpace(m.Tag) != m.Tag) {
		return invalid("tag", "no subscription could match %q; leave out | and any space at either end", m.Tag)
	}
	for _, key := range m.Keys {
		if strings.Contains(key, " ") {
			return invalid("keys", "RocketMQ splits keys at spaces, so it can't carry %q; give one word a key", key)
		}
	}
	for name, value := range m.Properties {
		switch {
		case value == "":
			return invalid("properties", "%.64q has an empty value, which RocketMQ drops; leave it out", name)
		case !protocol.ValidPropertyText(name) || !protocol.ValidPropertyText(value):
			return invalid("properties", "%.64q must be UTF-8 without the bytes 0x01 and 0x02, "+
				"which RocketMQ uses as separators; encode it, in base64 say", name)
		case isReserved(name):
			return invalid("properties", "the name %.64q is reserved by RocketMQ; use another", name)
		}
	}
	return nil
}

// isReserved reports whether a broker or a consumer's client would act on the property, or overwrite
// it. DELAY, for one, would delay a message a second time. Other names that RocketMQ has constants
// for, such as TTL and CORRELATION_ID, reach consumers untouched, and so are the user's.
func isReserved(name string) bool {
	switch name {
	case "KEYS", "TAGS", "UNIQ_KEY": // A message has these as fields.
		return true
	case "DELAY", "TIMER_DELAY_SEC", "TIMER_DELAY_MS", "TIMER_DELIVER_MS", "TIMER_DELAY_LEVEL", "TIMER_DEL_UNIQKEY",
		"TIMER_OUT_MS", "TIMER_ENQUEUE_MS", "TIMER_DEQUEUE_MS", "TIMER_ROLL_TIMES", "REAL_TOPIC", "REAL_QID": // delays
		return true
	case "TRAN_MSG", "PGROUP", "TRAN_PREPARED_QUEUE_OFFSET", "TRANSACTION_CHECK_TIMES",
		"CHECK_IMMUNITY_TIME_IN_SECONDS", "__transactionId__": // transactions
		return true
	case "RETRY_TOPIC", "RECONSUME_TIME", "MAX_RECONSUME_TIMES", "ORIGIN_MESSAGE_ID", "DLQ_ORIGIN_TOPIC", "DLQ_ORIGIN_MESSAGE_ID",
		"POP_CK", "POP_CK_OFFSET", "1ST_POP_TIME", "CONSUME_START_TIME", "MIN_OFFSET", "MAX_OFFSET": // consuming
		return true
	case "WAIT", "CLUSTER", "MSG_REGION", "TRACE_ON", "DUP_INFO", "BORN_TIMESTAMP", "__BORNHOST", "__CRC32#",
		"INNER_NUM", "INNER_BASE", "INNER_MULTI_DISPATCH", "INNER_MULTI_QUEUE_OFFSET": // storing
		return true
	}
	return strings.HasPrefix(name, "__RMQ.TRANSIENT.")
}

// IsSystemTopic reports whether RocketMQ keeps the topic for itself, as it does retry topics.
func IsSystemTopic(topic string) bool {
	switch topic {
	case "TBW102", "SCHEDULE_TOPIC_XXXX", "BenchmarkTest", "SELF_TEST_TOPIC", "OFFSET_MOVED_EVENT",
		"RMQ_SYS_TRANS_HALF_TOPIC", "RMQ_SYS_TRANS_OP_HALF_TOPIC", "RMQ_SYS_TRACE_TOPIC",
		"TRANS_CHECK_MAX_TIME_TOPIC", "CHECKPOINT_TOPIC":
		return true
	}
	return strings.HasPrefix(topic, protocol.RetryPrefix) || strings.HasPrefix(topic, protocol.DeadLetterPrefix) || strings.HasPrefix(topic, "rmq_sys_")
}

func invalid(field, format string, args ...any) error {
	return &message.InvalidError{Field: field, Detail: fmt.Sprintf(format, args...)}
}
