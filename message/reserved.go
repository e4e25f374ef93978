package message

import "strings"

// The properties that delayd adds to a message that it sends to RocketMQ.
const (
	// PropertyID holds the message's id.
	PropertyID = "DELAYD_ID"
	// PropertyDueMs holds its due time, in Unix milliseconds.
	PropertyDueMs = "DELAYD_DUE_MS"
)

// IsReservedProperty reports whether a message may not have the property, because a
// broker, a consumer's client or delayd would act on it or overwrite it. DELAY, for one,
// would delay it a second time. Other names that RocketMQ has constants for, such as TTL
// and CORRELATION_ID, reach consumers untouched, and so are the user's.
func IsReservedProperty(name string) bool {
	switch name {
	case "KEYS", "TAGS", "UNIQ_KEY", "__SHARDINGKEY": // A message has these as fields.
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
	return strings.HasPrefix(name, "__RMQ.TRANSIENT.") || strings.HasPrefix(name, "DELAYD_")
}

// systemTopic reports whether the topic is one of the broker's own.
func systemTopic(topic string) bool {
	switch topic {
	case "TBW102", "SCHEDULE_TOPIC_XXXX", "BenchmarkTest", "SELF_TEST_TOPIC", "OFFSET_MOVED_EVENT",
		"RMQ_SYS_TRANS_HALF_TOPIC", "RMQ_SYS_TRANS_OP_HALF_TOPIC", "RMQ_SYS_TRACE_TOPIC",
		"TRANS_CHECK_MAX_TIME_TOPIC", "CHECKPOINT_TOPIC":
		return true
	}
	return strings.HasPrefix(topic, "%RETRY%") || strings.HasPrefix(topic, "%DLQ%") || strings.HasPrefix(topic, "rmq_sys_")
}
