package devbroker

import (
	"time"

	"github.com/delayd/delayd/internal/rocketmq/protocol"
)

// A record is a message in the commit log. It never changes once it is stored.
type record struct {
	protocol.StoredMessage
	queue *queue
	// A consumer is sent head, Body and tail, one after another.
	head, tail []byte
}

// size is about what the record costs in memory.
func (r *record) size() int {
	const overheadBytes = 384
	return overheadBytes + len(r.Body) + len(r.Properties) + len(r.tail)
}

// A queue holds its newest messages. The older ones have been dropped.
type queue struct {
	first   int64 // the offset of records[0]
	records []*record
	grown   chan struct{} // closed by the next message; nil while no pull waits
}

// end is the offset that the next message will get.
func (q *queue) end() int64 { return q.first + int64(len(q.records)) }

// from returns the messages at the offset and after it, which must be within first and end.
func (q *queue) from(offset int64) []*record { return q.records[offset-q.first:] }

// growth returns a channel that the next message closes.
func (q *queue) growth() <-chan struct{} {
	if q.grown == nil {
		q.grown = make(chan struct{})
	}
	return q.grown
}

// A commitLog holds the messages of every queue, oldest first. A position is an offset in it.
type commitLog struct {
	queue
	bytes, maxBytes int
}

// store adds a copy of the message to the queue, and drops the oldest of any queue to stay in maxBytes.
func (l *commitLog) store(q *queue, r record) *record {
	r.queue, r.Offset, r.Position, r.StoredAt = q, q.end(), l.end(), time.Now()
	r.head, r.tail = r.Encode()
	q.records = append(q.records, &r)
	l.records = append(l.records, &r)
	l.bytes += r.size()
	for l.bytes > l.maxBytes && len(l.records) > 1 {
		oldest := l.dropFirst()
		oldest.queue.dropFirst()
		l.bytes -= oldest.size()
	}
	if q.grown != nil {
		close(q.grown)
		q.grown = nil
	}
	return &r
}

func (q *queue) dropFirst() *record {
	r := q.records[0]
	q.records[0] = nil // or the array would keep the message alive
	q.records = q.records[1:]
	q.first++
	if len(q.records) == 0 {
		q.records = nil
	}
	return r
}
