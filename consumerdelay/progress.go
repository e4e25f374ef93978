package consumerdelay

import (
	"context"
	"fmt"
	"time"

	"github.com/delayd/delayd/consumerdelay/internal/hold"
)

// rateSamples is how many samples of a queue its rates are taken over.
const rateSamples = 5

// progress is what a queue records for [Consumer.Status]. The queue's mutex guards it.
type progress struct {
	// The broker has the offsets from first to before end, and those before dueEnd are due.
	first, end, dueEnd int64
	readFrom           int64
	samples            []sample

	calls map[*call]struct{}
	// takenLate is how overdue the latest message was when a handler got it.
	takenLate time.Duration
	// stalledAt is since when messages have been due and none has been finished, or zero.
	stalledAt time.Time

	readErr, saveErr error
	// retrying is the offset of the latest message retried in this process, and retryErr its failure.
	retrying int64
	retryErr error
	lastMove string
}

// sample counts, in offsets, the messages that have become due and those that are done.
type sample struct {
	at        time.Time
	due, done int64
}

// backlog splits the messages that are not done into those that are held and those that are due.
func (p *progress) backlog(s hold.State) (held, due int64) {
	var dueOnBroker int64
	if !s.NextIsHeld {
		dueOnBroker = max(0, min(p.dueEnd, p.end)-s.Next)
	}
	return int64(s.Held) + max(0, p.end-s.Next) - dueOnBroker, int64(s.Taken+s.Due) + dueOnBroker
}

// sample asks the broker for the backlog, which pulls can't tell while the window is full.
func (q *queue) sample(ctx context.Context, window *window) {
	end, dueEnd, err := q.askEnds(ctx, window.State())
	if err != nil {
		return // The last sample stands, and pulls report the failure.
	}
	state := window.State()
	q.mu.Lock()
	defer q.mu.Unlock()
	q.end, q.dueEnd = end, dueEnd
	_, due := q.backlog(state)
	done := state.Next - int64(state.Taken+state.Waiting())
	if last := len(q.samples) - 1; due == 0 {
		q.stalledAt = time.Time{}
	} else if q.stalledAt.IsZero() || last < 0 || q.samples[last].done != done {
		q.stalledAt = time.Now()
	}
	q.samples = append(q.samples[max(0, len(q.samples)+1-rateSamples):], sample{at: time.Now(), due: done + due, done: done})
}

// askEnds returns where the queue ends, and where its due messages do.
func (q *queue) askEnds(ctx context.Context, state hold.State) (end, dueEnd int64, err error) {
	c := q.consumer
	// If the ACL forbids the query, use the last pull's answer. An extra pull is no substitute: it could
	// be the one pull that the broker tells of an offset reset.
	mayAsk := !c.brokers.LacksGet(q.host())
	if mayAsk {
		end, err = c.brokers.EndOffset(ctx, q.Queue)
	} else {
		q.note(func() { end = q.end })
	}
	switch {
	case state.NextIsHeld:
		return end, state.Next, err
	case mayAsk && err == nil && end > state.Next && !q.subscription.isRetryTopic():
		dueEnd, err = c.brokers.OffsetNear(ctx, q.Queue, time.Now().Add(-c.buffer.Delay()+time.Millisecond))
		return end, dueEnd, err
	}
	return end, end, err
}

// rates are in messages a second.
func (p *progress) rates() (in, out float64) {
	if len(p.samples) < 2 {
		return 0, 0
	}
	first, last := p.samples[0], p.samples[len(p.samples)-1]
	seconds := last.at.Sub(first.at).Seconds()
	return float64(max(0, last.due-first.due)) / seconds, float64(max(0, last.done-first.done)) / seconds
}

// note makes a change to the queue's progress under its mutex.
func (q *queue) note(change func()) {
	q.mu.Lock()
	defer q.mu.Unlock()
	change()
}

// noteRead records how a take-over or a pull ended. A nil error clears the last one.
func (q *queue) noteRead(err error) {
	q.note(func() { q.readErr = err })
	if err != nil {
		q.brokerLog.Do(func() { q.log.Warn("can't read a queue; still trying", "error", err) })
	}
}

func (q *queue) noteSave(err error) {
	q.note(func() { q.saveErr = err })
	if err != nil {
		q.brokerLog.Do(func() { q.log.Warn("can't save an offset; still trying", "error", err) })
	}
}

func (q *queue) noteMove(from, to int64, cause string) {
	q.consumer.offsetMoves.Add(1)
	q.log.Error("a queue's offset has moved", "from", from, "to", to, "cause", cause)
	q.note(func() {
		q.samples, q.doneUpTo = nil, min(q.doneUpTo, to)
		q.lastMove = fmt.Sprintf("the offset of %s moved from %d to %d at %s: %s", q.name(), from, to, time.Now().UTC().Format(time.RFC3339), cause)
	})
}

func (q *queue) noteTaken(first *item) {
	late := time.Since(first.At)
	if !q.subscription.isRetryTopic() {
		late -= q.consumer.buffer.Delay()
	}
	q.note(func() { q.takenLate = late })
}
