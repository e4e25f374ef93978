package consumerdelay

import (
	"encoding/json"
	"net/http"
	"time"
)

// Cause is why a consumer, or one of its queues, is behind.
type Cause string

// The causes. Where several apply, the first of these is named.
const (
	// NotStarted also applies after Shutdown.
	NotStarted Cause = "not-started"
	Suspended  Cause = "suspended"
	// Unreachable means that a broker or name server doesn't answer, or refuses.
	Unreachable Cause = "unreachable"
	// NoQueue means that the member reads none of its topics' queues.
	NoQueue Cause = "no-queue"
	// Stuck means that a handler has run for longer than [Config.StuckAfter].
	Stuck Cause = "stuck"
	// Failing means that a failed message is being retried in this process.
	Failing Cause = "failing"
	// Slow means that due messages have waited over a second for a handler.
	Slow Cause = "slow"
	// OnTime means that all of the lag is held on purpose.
	OnTime Cause = "on-time"
)

// Causes lists them all, in that order.
func Causes() []Cause {
	return []Cause{NotStarted, Suspended, Unreachable, NoQueue, Stuck, Failing, Slow, OnTime}
}

// Status is one member at one moment. In its JSON, each duration is in
// milliseconds, under a name that ends in _ms.
type Status struct {
	Group    string        `json:"group"`
	ClientID string        `json:"client_id"`
	Delay    time.Duration `json:"-"`
	Cause    Cause         `json:"cause"`
	// Detail explains the cause to a person.
	Detail string `json:"detail,omitempty"`
	// Warnings are what no queue's cause shows: the retention, a broker or topic that
	// is missing, an offset that has moved or can't be saved, a shared id, a failed start.
	Warnings []string `json:"warnings,omitempty"`

	// Buffered and BufferedBytes are what is in memory, which MaxMessages and MaxBytes bound.
	Buffered      int `json:"buffered"`
	BufferedBytes int `json:"buffered_bytes"`
	MaxMessages   int `json:"max_messages"`
	MaxBytes      int `json:"max_bytes"`

	// These count from the start: messages handled, failed tries, and the times that a broker moved an offset.
	Handled     uint64 `json:"handled"`
	Failed      uint64 `json:"failed"`
	OffsetMoves uint64 `json:"offset_moves"`

	// Queues are sorted by topic, broker and id. They include those of the group's retry topic.
	Queues []QueueStatus `json:"queues"`
}

// QueueStatus is one queue of a member. What waits on the broker is counted every
// 3 seconds, and includes the messages that a filter will leave out.
type QueueStatus struct {
	Topic  string `json:"topic"`
	Broker string `json:"broker"`
	ID     int    `json:"queue"`
	Cause  Cause  `json:"cause"`
	Detail string `json:"detail,omitempty"`
	// Offset is that of the first message that is not done.
	Offset int64 `json:"offset"`
	// ReadFrom is the broker id that answered the last pull: 0 is the master.
	ReadFrom int64 `json:"read_from"`

	// Held are the messages that are not due yet. Overdue are those that are, and are not done.
	Held    int64 `json:"held"`
	Overdue int64 `json:"overdue"`
	// Late is how long due messages are waiting for a handler.
	Late time.Duration `json:"-"`
	// RateIn is how many messages become due each second, and RateOut how many are done, over the last 12 seconds.
	RateIn  float64 `json:"rate_in"`
	RateOut float64 `json:"rate_out"`

	// Stuck lists up to 8 handlers, the oldest first.
	Stuck []StuckHandler `json:"stuck,omitempty"`
}

// StuckHandler is a call that has not returned, and its first message.
type StuckHandler struct {
	Offset    int64         `json:"offset"`
	MessageID string        `json:"message_id"`
	For       time.Duration `json:"-"`
	// Stack is that of its goroutine, and of those that it has started.
	Stack string `json:"stack"`
}

// MarshalJSON adds delay_ms.
func (s Status) MarshalJSON() ([]byte, error) {
	type plain Status
	return json.Marshal(struct {
		DelayMs int64 `json:"delay_ms"`
		plain
	}{s.Delay.Milliseconds(), plain(s)})
}

// MarshalJSON adds late_ms.
func (s QueueStatus) MarshalJSON() ([]byte, error) {
	type plain QueueStatus
	return json.Marshal(struct {
		plain
		LateMs int64 `json:"late_ms"`
	}{plain(s), s.Late.Milliseconds()})
}

// MarshalJSON adds for_ms.
func (h StuckHandler) MarshalJSON() ([]byte, error) {
	type plain StuckHandler
	return json.Marshal(struct {
		ForMs int64 `json:"for_ms"`
		plain
	}{h.For.Milliseconds(), plain(h)})
}

// StatusHandler serves [Consumer.Status] as JSON. That can show stacks and
// handlers' errors, so serve it only to operators.
func (c *Consumer) StatusHandler() http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		encoder := json.NewEncoder(w)
		encoder.SetIndent("", "  ")
		_ = encoder.Encode(c.Status()) // It fails only if the caller has gone.
	})
}
