package faults

import (
	"time"

	"github.com/delayd/delayd/message"
)

// History is all that was seen of a round. The callers, Redis and the
// destinations share one machine, so their times compare.
type History struct {
	Calls     []Call
	Controls  []Control
	Schedules []Schedule
	Faults    []Fault
	Arrivals  []Arrival
	// Ends has what the store said after the round: of every message that was
	// still live, and of those that [History.InDoubt] names.
	Ends map[Name]message.State
}

// NotStored stands in [History.Ends] for a message that the store doesn't know.
const NotStored message.State = "not found"

// Verb is what a call asks for.
type Verb string

// The verbs.
const (
	Submit     Verb = "submit"
	Replace    Verb = "replace"
	Cancel     Verb = "cancel"
	Reschedule Verb = "reschedule"
	// Tick is no request. The checker makes one for each message that a [Schedule] owes.
	Tick Verb = "tick"
)

// creates reports whether the verb brings a message into being.
func (v Verb) creates() bool { return v == Submit || v == Replace || v == Tick }

// Way is how a call reaches delayd.
type Way string

// The ways. An answer through the gateway has no due time and no delivery id.
const (
	ByAPI Way = ""
	// BySend is a RocketMQ send: of a delayed message, or of one with DELAYD_CANCEL or DELAYD_RESCHEDULE.
	BySend   Way = "send"
	ByRecall Way = "recall"
)

// Outcome is what a caller knows after a call.
type Outcome string

// The outcomes.
const (
	Done Outcome = "done"
	// Refused had no effect: it came too late, or the node was busy.
	Refused  Outcome = "refused"
	NotFound Outcome = "not found"
	// Conflict was told that its id is in use, or names several messages.
	Conflict Outcome = "conflict"
	// Unknown may take effect at any time after its start, as when a frozen node wakes.
	Unknown Outcome = "unknown"
)

// Call is a request about one message, with its retries. One call creates a
// message, and ends before any other call on it starts. A message that is
// replaced has no other change.
type Call struct {
	Verb       Verb
	Way        Way `json:",omitempty"`
	Name       Name
	Start, End time.Time

	// Content is set if the call creates the message. Messages of one batch share Batch, and Place is their order in it.
	Content      Content `json:",omitzero"`
	Batch, Place int     `json:",omitempty"`
	// Replaces is the version before a replacement.
	Replaces Name `json:",omitempty"`

	// The time that was asked for: At, or else Delay.
	At    time.Time     `json:",omitzero"`
	Delay time.Duration `json:",omitempty"`

	Outcome Outcome
	// Tries says how each request ended, for people.
	Tries []string
	// Queues are those that its tries through the gateway chose.
	Queues []Queue `json:",omitempty"`
	// What the API's answer said, if the outcome is Done.
	Due        time.Time `json:",omitzero"`
	DeliveryID string    `json:",omitempty"`
	// Displaced is set if a replacement found the version before it still live.
	Displaced bool `json:",omitempty"`
}

// Note adds a try to the call. Only a success ends the doubt that another try has left.
// A conflict stands too, since it breaks a rule whatever came before.
func (c *Call) Note(outcome Outcome, try string) {
	if c.Outcome != Done && (outcome == Done || outcome == Conflict || c.Outcome != Unknown) {
		c.Outcome = outcome
	}
	c.Tries = append(c.Tries, try)
}

// hasAnswer reports whether the call has the due time and the delivery id of its message.
func (c *Call) hasAnswer() bool { return c.Outcome == Done && c.Way == ByAPI }

// mayApply reports whether the call took effect, or may have.
func (c *Call) mayApply() bool { return c.Outcome == Done || c.Outcome == Unknown }

// Control is one request to pause a topic, or to resume it. Those of a topic are made one after another.
type Control struct {
	Topic      string
	Pause      bool
	Start, End time.Time
	Outcome    Outcome
}

// Kind is a kind of fault.
type Kind string

// The kinds.
const (
	KillNode      Kind = "kill a node"
	FreezeNode    Kind = "freeze a node"
	StopNode      Kind = "stop a node cleanly"
	RestartRedis  Kind = "kill and restart Redis"
	FailOverRedis Kind = "cut a Redis master off and kill it"
	SwitchRedis   Kind = "fail Redis over on purpose"
	KillBroker    Kind = "kill and restart a broker"
	HangWebhook   Kind = "hang the webhook"
	KillWebhook   Kind = "shut the webhook's port"
	CutRedis      Kind = "cut Redis's replies"
	CutAPI        Kind = "cut the nodes' answers"
)

// Kinds returns every kind of fault.
func Kinds() []Kind {
	return []Kind{
		RestartRedis, FailOverRedis, SwitchRedis, HangWebhook, KillWebhook,
		KillBroker, KillNode, FreezeNode, StopNode, CutRedis, CutAPI,
	}
}

// StopsRedis reports whether the fault leaves the nodes without a Redis master for a while.
func (k Kind) StopsRedis() bool { return k == RestartRedis || k == FailOverRedis || k == SwitchRedis }

func (k Kind) stopsWebhook() bool { return k == HangWebhook || k == KillWebhook }
func (k Kind) cuts() bool         { return k == CutRedis || k == CutAPI }

// Fault is a fault that was injected, and seen to take effect.
type Fault struct {
	Kind Kind
	// It began at Start, had taken effect by Effective, and was repaired by End.
	Start, Effective, End time.Time
	// Evidence says how it showed.
	Evidence string
	// Before is the last snapshot of the messages in flight that ended before the fault began.
	Before Snapshot
	// After is one that was taken while the claims of a killed or frozen node
	// still stood. It is nil if Redis or the other nodes didn't answer in time.
	After *Snapshot `json:",omitempty"`
}

// Snapshot is the messages that were in flight, on any node, at some moment after Start.
type Snapshot struct {
	Start time.Time
	Names map[Name]bool
}

// Arrival is a message in the broker, or a request to the webhook.
type Arrival struct {
	Content
	DeliveryID string
	// Due is what the message says of itself. StoredAt is rounded down to the millisecond.
	Due, StoredAt time.Time
	// The webhook has one queue, of all its requests.
	Queue  Queue
	Offset int64
	// Unanswered is a request that the webhook read while it hung. It was sent, but is no delivery.
	Unanswered bool `json:",omitempty"`
}
