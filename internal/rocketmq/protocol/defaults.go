package protocol

import "time"

// The limits of a broker with its default settings.
const (
	MaxBodyBytes     = 4 << 20   // of one message as it is sent, or of a whole encoded batch
	MaxPropertyBytes = 1<<15 - 1 // of one message's encoded properties, with those the broker adds
	MaxTopicBytes    = 127
)

const (
	// TemplateTopic is listed by the brokers that create topics on first use. A producer borrows its
	// route for a topic that has none.
	TemplateTopic = "TBW102"
	// RetryPrefix and a group's name make the topic of the messages that the group will try again.
	RetryPrefix = "%RETRY%"
	// DeadLetterPrefix and a group's name make the topic of those that it has given up on.
	DeadLetterPrefix = "%DLQ%"
)

// DefaultDelayLevels are the delays of levels 1 to 18, unless a broker sets messageDelayLevel.
func DefaultDelayLevels() []time.Duration {
	const s, m, h = time.Second, time.Minute, time.Hour
	return []time.Duration{s, 5 * s, 10 * s, 30 * s, m, 2 * m, 3 * m, 4 * m, 5 * m, 6 * m, 7 * m, 8 * m, 9 * m, 10 * m, 20 * m, 30 * m, h, 2 * h}
}
