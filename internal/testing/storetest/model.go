package storetest

import (
	"cmp"
	"slices"
	"time"

	"github.com/delayd/delayd/message"
)

// model is the contract written the plain way: a map, and loops over it.
type model struct {
	entries map[message.Ref]*entry
	// flying are the messages in open claims, some of which may no longer be in entries.
	flying []*entry
	seq    int
}

type entry struct {
	ref         message.Ref
	topic, body string
	dueAt       time.Time
	firstDueAt  time.Time
	seq         int
	state       message.State
	deliveryID  string
	attempts    int
	maybeSent   bool
	// backingOff is set while it waits for a retry that no test lives to see.
	backingOff bool
}

// resolve applies the rule for a reference. One that leaves something out must fit a live message.
func (m *model) resolve(target message.Ref) (*entry, error) {
	if target.Topic != "" && !target.AnyKey {
		if m.entries[target] == nil {
			return nil, message.ErrNotFound
		}
		return m.entries[target], nil
	}
	live := m.liveFits(target)
	if slices.ContainsFunc(live, func(e *entry) bool { return e.topic != live[0].topic }) {
		return nil, message.ErrAmbiguous
	}
	if i := slices.IndexFunc(live, func(e *entry) bool { return e.ref.OrderKey == "" }); i >= 0 {
		return live[i], nil
	}
	if len(live) > 1 {
		return nil, message.ErrAmbiguous
	}
	return live[0], nil
}

func (m *model) liveFits(target message.Ref) []*entry {
	return m.where(func(e *entry) bool {
		return e.state.Live() && e.ref.ID == target.ID && cmp.Or(target.Topic, e.topic) == e.topic &&
			(target.AnyKey || e.ref.OrderKey == target.OrderKey)
	})
}

// where returns the entries that match, by due time and then submission.
func (m *model) where(match func(*entry) bool) (found []*entry) {
	for _, e := range m.entries {
		if match(e) {
			found = append(found, e)
		}
	}
	slices.SortFunc(found, func(a, b *entry) int { return cmp.Or(a.dueAt.Compare(b.dueAt), a.seq-b.seq) })
	return found
}

func (m *model) accept(msg message.Message, deliveryID string) {
	e := &entry{ref: msg.Ref(), topic: msg.Topic, body: string(msg.Body), deliveryID: deliveryID}
	m.entries[e.ref] = e
	dueAt, _ := msg.Due.Time()
	e.firstDueAt = dueAt
	m.schedule(e, dueAt)
}

func (m *model) schedule(e *entry, dueAt time.Time) {
	if e.state == message.Dead {
		e.attempts = 0
	}
	m.seq++
	e.state, e.dueAt, e.seq, e.backingOff = message.Scheduled, dueAt, m.seq, false
}

// line returns the waiting messages of an entry's topic and order key, first to last.
func (m *model) line(of *entry) []*entry {
	return m.where(func(e *entry) bool { return e.state == message.Scheduled && sameLine(e, of) })
}

func sameLine(a, b *entry) bool {
	return a == b || a.ref.OrderKey != "" && a.ref.OrderKey == b.ref.OrderKey && a.topic == b.topic
}

// claimable reports whether a claim may start a run with this entry.
func (m *model) claimable(e *entry, now time.Time) bool {
	busy := slices.ContainsFunc(m.flying, func(other *entry) bool { return sameLine(e, other) })
	return e.state == message.Scheduled && !e.dueAt.After(now) && !e.backingOff && !busy && m.line(e)[0] == e
}

func (m *model) counts(now time.Time) (counts message.Counts) {
	counts.Delivering = len(m.flying)
	counts.Dead = len(m.where(func(e *entry) bool { return e.state == message.Dead }))
	counts.Scheduled = len(m.where(func(e *entry) bool { return e.state == message.Scheduled }))
	counts.Due = len(m.where(func(e *entry) bool { return e.state == message.Scheduled && !e.dueAt.After(now) }))
	return counts
}
