package faults

import (
	"fmt"
	"iter"
	"time"
)

// Send is a planned send through the gateway, as a RocketMQ producer makes one.
type Send struct {
	At    time.Duration
	Node  int
	Style Style
	// Queue counts through the topic's queues on all brokers, and wraps around.
	Queue int
	// Doubled has a second try go beside the first, as when a client gives up on one that is still on its way.
	Doubled  bool
	Messages []Planned
}

// Style is how a producer sends its messages.
type Style string

// The styles. A retry goes through another node, and but for an orderly producer's, to another broker.
const (
	Alone   Style = "alone"
	InBatch Style = "in a batch"
	// Orderly sends messages to one queue, each once the one before it has been answered.
	Orderly Style = "orderly"
)

// Sends returns endless sends, in order of time. They come to about 60 messages a second.
func (w Workload) Sends() iter.Seq[Send] {
	return func(yield func(Send) bool) {
		d := w.random(2 + len(w.Topics.Pausable()))
		for at, number := time.Duration(0), 0; ; at += d.between(0, 70) {
			send := w.send(d, at, number)
			if number += len(send.Messages); !yield(send) {
				return
			}
		}
	}
}

func (w Workload) send(d random, at time.Duration, firstNumber int) Send {
	send := Send{At: at, Node: d.IntN(Nodes), Style: Alone, Queue: d.IntN(1 << 10), Doubled: d.percent(25)}
	size, topic, due := 1, pick(d, w.Topics.Gateway), d.due(at)
	switch roll := d.IntN(100); {
	case roll < 12:
		send.Style, size = InBatch, 2+d.IntN(8)
	case roll < 24: // With one due time, only the order of the sends gives them theirs.
		send.Style, size, due = Orderly, 2+d.IntN(8), Due{Time: (at + d.between(500, maxDelayMs)).Truncate(grid), Fixed: true}
	}
	if !due.Fixed {
		due.Time = max(due.Time, time.Millisecond) // With no delay, a send is the broker's.
	}
	for i := range size {
		uniqueKey := fmt.Sprintf("%016X%08X%08X", w.Seed, w.Round, firstNumber+i)
		content := Content{Topic: topic, ID: uniqueKey, SourceID: uniqueKey}
		if d.percent(35) {
			content.ID = fmt.Sprintf("r%dg%d", w.Round, firstNumber+i)
		}
		content.Body = d.body(content.ID)
		m := Planned{Content: d.decorate(content), Due: due}
		d.planCancelsAndMoves(&m, due, at)
		for n := range m.Changes {
			change := &m.Changes[n]
			change.Recall = d.percent(50)
			if change.Verb == Reschedule && !change.Due.Fixed {
				change.Due.Time = max(change.Due.Time, time.Millisecond)
			}
			if m.ID == uniqueKey { // A producer that reschedules its messages names them.
				change.Verb = Cancel
			}
		}
		send.Messages = append(send.Messages, m)
	}
	return send
}
