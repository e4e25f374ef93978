package faults

import (
	"fmt"
	"iter"
	"math/rand/v2"
	"slices"
	"strings"
	"time"
)

const (
	orderKeys  = 12
	maxDelayMs = 3000
	// MaxDelay is the furthest ahead that a call makes a message due.
	MaxDelay = maxDelayMs * time.Millisecond
	// grid is what times are rounded down to, so that many messages of a key share one.
	grid = 200 * time.Millisecond
)

// Workload is what callers do in one round. The same fields give the same calls.
type Workload struct {
	Seed uint64
	// Round is part of every id, since the rounds of a run share a store.
	Round  int
	Topics Topics
}

// Request is a planned submit, of one message or of a batch.
type Request struct {
	// At counts from the start of the round, as all of a workload's times do.
	At       time.Duration
	Node     int
	Messages []Planned
}

// Planned is a message, and what will be done to it.
type Planned struct {
	Content
	Due Due
	// Shared is set if another topic has a message with its id.
	Shared bool
	// Replacements come one after another, and Changes apply to the last version.
	Replacements, Changes []Change
}

// Change is a replacement, a cancel or a reschedule that is planned. It waits for its message to be created.
type Change struct {
	Verb Verb
	At   time.Duration
	Node int
	Due  Due
	// Content is a replacement's.
	Content Content
	// Recall has a cancel through the gateway use the message's handle, if it got one.
	Recall bool
}

// Due is a delay, or if Fixed a time in the round.
type Due struct {
	Time  time.Duration
	Fixed bool
}

// Pause is a planned pause. Its topic runs for Wait, and is then paused for Length.
type Pause struct {
	Node         int
	Wait, Length time.Duration
}

// random returns a stream of its own for each part of the workload.
func (w Workload) random(part int) random {
	return random{rand.New(rand.NewPCG(w.Seed, uint64(w.Round)<<8|uint64(1+part)))}
}

// Requests returns endless requests, in order of time. They come to about 300
// messages and 200 calls a second.
func (w Workload) Requests() iter.Seq[Request] {
	return func(yield func(Request) bool) {
		d := w.random(0)
		for at, number := time.Duration(0), 0; ; at += d.between(0, 28) {
			request := w.request(d, at, number)
			if number += len(request.Messages); !yield(request) {
				return
			}
		}
	}
}

// Schedules returns the round's recurring schedules, with only their names and messages.
func (w Workload) Schedules() (schedules []Schedule) {
	d := w.random(1)
	for i, topic := range slices.Concat(w.Topics.Broker[:6], w.Topics.Webhook[:6]) {
		name := fmt.Sprintf("r%ds%d", w.Round, i)
		content := Content{Topic: topic, Body: "tick of " + name}
		if i%2 == 0 {
			content.Key = name // A key of its own, since a tick that is made late is a message with a time in the past.
		}
		schedules = append(schedules, Schedule{Name: name, Message: d.decorate(content)})
	}
	return schedules
}

// Pauses returns endless pauses for one of [Topics.Pausable]. They are long enough for many to span a fault.
func (w Workload) Pauses(topic string) iter.Seq[Pause] {
	return func(yield func(Pause) bool) {
		d := w.random(2 + slices.Index(w.Topics.Pausable(), topic))
		for {
			if !yield(Pause{Node: d.IntN(Nodes), Wait: d.between(500, 4000), Length: d.between(1000, 8000)}) {
				return
			}
		}
	}
}

func (w Workload) request(d random, at time.Duration, firstNumber int) Request {
	request := Request{At: at, Node: d.IntN(Nodes)}
	size := 1
	if d.percent(20) {
		size = 2 + d.IntN(28)
	}
	var topic, key string
	var due Due
	for i := range size {
		// A batch has runs with one key and due time, whose order is only that of the batch.
		if i == 0 || d.percent(50) {
			topic, key, due = d.topic(w.Topics), "", d.due(at)
			if d.percent(65) {
				key = fmt.Sprint("key ", d.IntN(orderKeys))
			}
		}
		id := fmt.Sprintf("r%dm%d", w.Round, firstNumber+i)
		topics := []string{topic}
		if other := d.topic(w.Topics); other != topic && d.percent(6) {
			// It has the same key, body and time too, so only its topic tells it from a retry.
			topics = append(topics, other)
		}
		body := d.body(id)
		for _, topic := range topics {
			m := Planned{Content: d.decorate(Content{Topic: topic, ID: id, Key: key, Body: body}), Due: due, Shared: len(topics) > 1}
			d.planChanges(&m, at)
			request.Messages = append(request.Messages, m)
		}
	}
	return request
}

// topic keeps a few topics busy, so that their keys have queues, and spreads the rest thinly.
func (d random) topic(t Topics) string {
	switch roll := d.IntN(100); {
	case roll < 30:
		return t.Broker[0]
	case roll < 40:
		return t.Webhook[0]
	case roll < 50:
		return pick(d, t.Pausable())
	case roll < 60:
		return pick(d, t.Broker)
	}
	return pick(d, t.Webhook)
}

func pick(d random, choices []string) string { return choices[d.IntN(len(choices))] }

// body is at times large enough to be compressed in Redis, or to be kept apart from its record.
func (d random) body(id string) string {
	body := "body of " + id
	if d.percent(3) {
		body += strings.Repeat(" and more", 100+d.IntN(500))
	}
	return body
}

// decorate sets some of the optional fields, with characters that a header or a URL must escape.
func (d random) decorate(c Content) Content {
	if d.percent(40) {
		c.Tag = pick(d, []string{"paid", "50% off", "a+b=c"})
	}
	if d.percent(40) {
		c.Keys = []string{fmt.Sprint("order-", d.IntN(1000)), "größe,m"}[:1+d.IntN(2)]
	}
	if d.percent(40) {
		c.Properties = map[string]string{PropertyPrefix + "Id": fmt.Sprint(d.IntN(1000)), PropertyPrefix + "-note": "a&b=c; 订单"}
	}
	if d.percent(40) {
		c.Flag = d.Int32() - d.Int32()
	}
	return c
}

func (d random) due(now time.Duration) Due {
	if d.percent(40) { // Some are in the past.
		return Due{Time: (now + d.between(-300, maxDelayMs)).Truncate(grid), Fixed: true}
	}
	return Due{Time: d.between(0, maxDelayMs)}
}

func (d random) planChanges(m *Planned, now time.Duration) {
	due := m.Due
	for len(m.Replacements) < 2 && d.percent(10) {
		now = d.momentBefore(due, now)
		due = d.due(now)
		content := Content{Topic: m.Topic, ID: m.ID, Key: m.Key, Body: fmt.Sprintf("#%d %s", len(m.Replacements)+2, d.body(m.ID))}
		m.Replacements = append(m.Replacements, Change{Verb: Replace, At: now, Node: d.IntN(Nodes), Due: due, Content: d.decorate(content)})
	}
	d.planCancelsAndMoves(m, due, now)
}

func (d random) planCancelsAndMoves(m *Planned, due Due, now time.Duration) {
	for len(m.Changes) < 3 && d.percent(24) {
		now = d.momentBefore(due, now)
		change := Change{Verb: Cancel, At: now, Node: d.IntN(Nodes)}
		if due = (Due{}); d.percent(55) {
			due = d.due(now)
			change.Verb, change.Due = Reschedule, due
		}
		m.Changes = append(m.Changes, change)
	}
}

// momentBefore races half of the changes with the message's delivery, or with each other.
func (d random) momentBefore(due Due, now time.Duration) time.Duration {
	wait := due.Time
	if due.Fixed {
		wait = max(due.Time-now, 0)
	}
	if d.percent(50) {
		return now + max(wait+d.between(-30, 10), 0)
	}
	return now + d.between(0, int(wait.Milliseconds()))
}
