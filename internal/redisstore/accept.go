package redisstore

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/delayd/delayd/message"
)

// accept is the one place where a message is validated.
func (s *Store) accept(m *message.Message) (*record, error) {
	if err := m.Validate(); err != nil {
		return nil, err
	}
	if err := s.checkDelay(m.Topic, m.Due); err != nil {
		return nil, err
	}
	if s.options.Check != nil {
		if err := s.options.Check(m); err != nil {
			return nil, err
		}
	}
	return newRecord(m), nil
}

// scheduleOp stores a new record.
func (s *Store) scheduleOp(script *script, r *record) *op {
	encoded, body, sizeBytes := s.compressor.pack(r)
	return &op{script: script, shard: s.shardOf(r.ref()), topic: r.Topic, sizeBytes: sizeBytes, args: r.scheduleItem(encoded, body)}
}

// scheduleItem returns the arguments of the Lua function schedule.
func (r *record) scheduleItem(encoded, bodyApart []byte) []any {
	head := encoded[:offsetSeq]
	if r.createdMs != 0 {
		head = appendU48(slices.Clip(head), r.createdMs)
	}
	when := make([]byte, 0, 16)
	if at, ok := r.Due.Time(); ok {
		when = strconv.AppendInt(when, ceilUnixMs(at), 10)
	} else {
		delay, _ := r.Due.Delay()
		when = strconv.AppendInt(append(when, '+'), ceilMs(delay), 10)
	}
	if r.TTL > 0 {
		when = strconv.AppendInt(append(when, ' '), r.TTL.Milliseconds(), 10)
	}
	const roomForSubmit = 6
	return append(make([]any, 0, roomForSubmit), string(r.ref()), head, encoded[offsetMoved:], when, bodyApart)
}

// stamp works out the times that the script gave the record, which saves sending them back.
func (r *record) stamp(a answer) {
	acceptedMs := ceilUnixMs(a.now)
	r.createdMs, r.dueMs = cmp.Or(r.createdMs, acceptedMs), dueMsOf(r.Due, acceptedMs)
}

// dueMsOf counts a delay from the given time.
func dueMsOf(due message.Due, fromMs int64) int64 {
	if at, ok := due.Time(); ok {
		return ceilUnixMs(at)
	}
	delay, _ := due.Delay()
	return fromMs + ceilMs(delay)
}
