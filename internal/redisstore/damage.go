package redisstore

import (
	"context"
	"errors"
	"fmt"

	"github.com/delayd/delayd/message"
)

// standIn returns all that is known of a message whose record is lost.
func standIn(topic string, m member, nowMs int64) *record {
	id, orderKey := m.ref().split()
	r := newRecord(&message.Message{ID: id, OrderKey: orderKey, Topic: topic})
	r.place = m.ref()
	r.class, r.seq, r.dueMs, r.createdMs, r.reason = m.class(), m.seq(), nowMs, nowMs, message.ReasonCorrupt
	return r
}

// damaged reports whether sending the message would send something that nobody submitted.
func (r *record) damaged() bool {
	return r.lacksBody() || r.reason == message.ReasonCorrupt || !r.intact()
}

func (r *record) buryDamaged(nowMs int64) {
	r.lastError = "its record or body in redis was damaged or missing"
	r.bury(message.ReasonCorrupt, nowMs)
}

// grave is a place in a topic's set of dead letters.
type grave struct {
	topic, position string
}

// mend gives a stand-in to each dead letter whose record was lost after its
// death. Else it would be counted for ever, and could be neither seen nor removed.
func (s *Store) mend(ctx context.Context, graves []grave) error {
	reads := make([]*op, len(graves))
	for i, g := range graves {
		reads[i] = s.readOp(timelineMember(g.position).ref())
	}
	if err := s.run(ctx, reads); err != nil {
		return err
	}
	var repairs []*op
	for i, g := range graves {
		m, a := timelineMember(g.position), reads[i].answer
		var stored string
		if a.code != codeDone {
			stored = a.texts[0]
		}
		var present record
		var replacement []byte
		switch err := present.decode(m.ref(), stored); {
		case errors.Is(err, ErrCorrupt):
			r := standIn(g.topic, m, a.now.UnixMilli())
			r.dueMs = u48(g.position)
			r.buryDamaged(a.now.UnixMilli())
			replacement = r.encode()
		case err != nil || present.is(m):
			continue
		}
		repairs = append(repairs, &op{
			script: s.scripts.mend, shard: reads[i].shard, topic: g.topic, sizeBytes: len(stored),
			args: []any{string(m), stored, replacement},
		})
	}
	return s.run(ctx, repairs)
}

// dropDamagedClaim removes what would stop the shard for ever, and returns the error to report.
func (l *Lease) dropDamagedClaim(ctx context.Context, token string) error {
	if err := l.store.client.HDel(ctx, l.shard.claims(), token).Err(); err != nil {
		return classify(err)
	}
	return fmt.Errorf("dropped a damaged entry of %s; if it stood for messages, "+
		"export the namespace and import it into a new one to send them", l.shard.claims())
}
