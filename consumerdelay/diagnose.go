package consumerdelay

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"runtime/pprof"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

const (
	// slowAfter is how long a due message may wait for a handler before its queue is behind.
	slowAfter = time.Second
	maxStuck  = 8
)

// Status says whether the member is behind, and why. It makes no request.
func (c *Consumer) Status() Status {
	used := c.buffer.Used()
	s := Status{
		Group: c.settings.group, ClientID: c.settings.clientID, Delay: c.buffer.Delay(), Warnings: c.retentionWarnings(),
		Buffered: used.Items, BufferedBytes: used.Bytes, MaxMessages: c.settings.limit.Items, MaxBytes: c.settings.limit.Bytes,
		Handled: c.handled.Load(), Failed: c.failed.Load(), OffsetMoves: c.offsetMoves.Load(), Queues: []QueueStatus{},
	}
	queues, profile := c.ownQueues(), sync.OnceValue(goroutines)
	slices.SortFunc(queues, func(a, b *queue) int {
		return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.BrokerName, b.BrokerName), cmp.Compare(a.QueueId, b.QueueId))
	})
	for _, q := range queues {
		if status, begun := q.status(profile); begun {
			s.Queues = append(s.Queues, status)
		}
		s.Warnings = append(s.Warnings, q.warnings()...)
	}
	if !c.settings.orderly {
		s.blameStuckHandlers()
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.startErr.Load(); err != nil && c.state.Load() == created {
		s.Warnings = append(s.Warnings, fmt.Sprintf("can't join the group: %v", *err))
	}
	s.Warnings = append(s.Warnings, c.group.warnings(s.ClientID)...)
	s.Cause, s.Detail = c.cause(s.Queues, len(queues)-len(s.Queues))
	return s
}

func (m *membership) warnings(self string) (warnings []string) {
	if first := slices.Index(m.members, self); slices.Contains(m.members[first+1:], self) {
		warnings = append(warnings, "another process has this client id, and reads the same queues; give each its own consumer.WithInstance")
	}
	for _, err := range []error{m.joinErr, m.balanceErr} {
		if err != nil {
			warnings = append(warnings, err.Error())
		}
	}
	for gone := range m.vanishedAt {
		warnings = append(warnings, fmt.Sprintf("the broker %s has left the route of %s; its messages are not read until it is back", gone.broker, gone.topic))
	}
	slices.Sort(warnings)
	return warnings
}

// blameStuckHandlers changes Slow to Stuck for a queue that stands still because stuck handlers of the
// topic's other queues hold all its slots.
func (s *Status) blameStuckHandlers() {
	for i, q := range s.Queues {
		stuck := slices.IndexFunc(s.Queues, func(other QueueStatus) bool { return other.Topic == q.Topic && len(other.Stuck) > 0 })
		if q.Cause == Slow && q.RateOut == 0 && stuck >= 0 {
			s.Queues[i].Cause, s.Queues[i].Detail = Stuck, s.Queues[stuck].Detail
		}
	}
}

// cause is the member's own state, or else the cause of its worst queue. The caller holds c.mu.
func (c *Consumer) cause(queues []QueueStatus, takingOver int) (Cause, string) {
	switch {
	case c.state.Load() == created:
		return NotStarted, "Start has not been called, or has failed"
	case c.state.Load() == shutDown:
		return NotStarted, "the consumer has been shut down"
	case !isClosed(c.resumed):
		return Suspended, "Suspend has been called, and Resume has not"
	}
	worst := QueueStatus{Cause: OnTime}
	for _, q := range queues {
		if cmp.Or(slices.Index(Causes(), q.Cause)-slices.Index(Causes(), worst.Cause), cmp.Compare(worst.Late, q.Late)) < 0 {
			worst = q
		}
	}
	reads := slices.ContainsFunc(queues, func(q QueueStatus) bool { return q.Topic != c.settings.retryTopic() })
	switch groupErr := cmp.Or(c.group.balanceErr, c.group.joinErr); {
	case reads || worst.Cause == Unreachable:
		return worst.Cause, worst.Detail
	case groupErr != nil:
		return Unreachable, groupErr.Error()
	case len(c.subscriptions) == 1:
		return NoQueue, "it has subscribed to no topic"
	case takingOver > 0 || c.group.members == nil:
		return NoQueue, "it is joining the group, or waiting for other members to hand its queues over"
	default:
		return NoQueue, fmt.Sprintf("the strategy gives it no queue, among %d members; add queues, or check the strategy with `delayd explain group`", len(c.group.members))
	}
}

// status describes the queue. begun is false while it waits for its previous owner to let go.
func (q *queue) status(profile func() string) (s QueueStatus, begun bool) {
	s = QueueStatus{Topic: q.Topic, Broker: q.BrokerName, ID: q.QueueId, Cause: OnTime}
	q.mu.Lock()
	p := q.progress
	p.samples, p.calls = slices.Clone(p.samples), nil
	var calls []call
	for running := range q.calls {
		calls = append(calls, *running)
	}
	q.mu.Unlock()

	window := q.window.Load()
	if window != nil {
		state := window.State()
		s.Offset, s.ReadFrom, s.Late = window.LowWatermark(), p.readFrom, state.Late
		s.Held, s.Overdue = p.backlog(state)
		s.RateIn, s.RateOut = p.rates()
		if s.Late == 0 && s.Overdue > int64(state.Taken) {
			s.Late = max(0, p.takenLate) // The next message is still on the broker.
			if len(p.samples) > 0 && !p.stalledAt.IsZero() {
				s.Late = max(s.Late, p.samples[len(p.samples)-1].at.Sub(p.stalledAt))
			}
		}
		s.Stuck = stuckAmong(calls, q.consumer.settings.stuckAfter, profile)
	}
	switch {
	case !isClosed(q.consumer.whenResumed()):
		s.Cause = Suspended
	case p.readErr != nil:
		s.Cause, s.Detail = Unreachable, fmt.Sprintf("%s: %v", q.name(), p.readErr)
	case len(s.Stuck) > 0:
		h := s.Stuck[0]
		s.Cause, s.Detail = Stuck, fmt.Sprintf("a handler has had the message %s, at offset %d of %s, for %s", h.MessageID, h.Offset, q.name(), h.For.Round(time.Second))
	case p.retryErr != nil && window.Holds(p.retrying):
		s.Cause, s.Detail = Failing, fmt.Sprintf("the message at offset %d of %s is being retried: %.500s", p.retrying, q.name(), p.retryErr)
	case s.Late > slowAfter:
		s.Cause, s.Detail = Slow, fmt.Sprintf("%s has %d overdue, and is %s late: %.1f a second become due, and handlers finish %.1f",
			q.name(), s.Overdue, s.Late.Round(time.Second), s.RateIn, s.RateOut)
	}
	return s, window != nil || p.readErr != nil
}

func stuckAmong(calls []call, stuckAfter time.Duration, profile func() string) (stuck []StuckHandler) {
	slices.SortFunc(calls, func(a, b call) int { return cmp.Or(a.began.Compare(b.began), cmp.Compare(a.offset, b.offset)) })
	for _, running := range calls[:min(len(calls), maxStuck)] {
		if age := time.Since(running.began); age >= stuckAfter {
			stuck = append(stuck, StuckHandler{Offset: running.offset, MessageID: running.messageID, For: age, Stack: stackOf(profile(), running.label)})
		}
	}
	return stuck
}

func (q *queue) warnings() (warnings []string) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.lastMove != "" {
		warnings = append(warnings, q.lastMove)
	}
	if q.saveErr != nil {
		warnings = append(warnings, q.saveErr.Error())
	}
	return warnings
}

// callLabel is a pprof label on each handler's goroutine, and so on those that it starts. It lets
// [Consumer.Status] find the stack of a handler that is stuck.
const callLabel = "consumerdelay_call"

const maxStackBytes = 16 << 10

func newLabel() string { return strconv.FormatUint(rand.Uint64(), 36) }

// goroutines is the process's goroutine profile, as text. Only that form shows labels.
func goroutines() string {
	var profile strings.Builder
	_ = pprof.Lookup("goroutine").WriteTo(&profile, 1) // A Builder takes every write.
	return profile.String()
}

// stackOf returns the stacks of the goroutines with the label. In the profile, each frame is a line of
// four fields: #, its address, its function, and its file and line.
func stackOf(profile, label string) string {
	var stack strings.Builder
	for entry := range strings.SplitSeq(profile, "\n\n") {
		if !strings.Contains(entry, fmt.Sprintf("%q:%q", callLabel, label)) {
			continue
		}
		for line := range strings.Lines(entry) {
			if frame := strings.Fields(line); strings.HasPrefix(line, "#\t") && len(frame) >= 4 && stack.Len() < maxStackBytes {
				fmt.Fprintf(&stack, "%s\n\t%s\n", frame[2], strings.Join(frame[3:], " "))
			}
		}
		stack.WriteString("\n")
	}
	return strings.TrimSpace(stack.String())
}
