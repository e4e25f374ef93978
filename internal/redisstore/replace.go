package redisstore

import (
	"context"

	"github.com/delayd/delayd/message"
)

// Replace stores a message in the place of whatever has its id, topic and order
// key, and reports whether nothing live had. If the old message is being
// delivered, that attempt runs its course and is not retried.
func (s *Store) Replace(ctx context.Context, m message.Message) (status message.Status, created bool, err error) {
	if err := m.Ref().Validate(); err != nil {
		return status, false, err
	}
	r, err := s.accept(&m)
	if err != nil {
		return status, false, err
	}
	a, err := s.replace(ctx, r)
	if err != nil {
		return status, false, err
	}
	if a.code == codeExists {
		_, err := decodeFound(r.ref(), a.texts[0], a.code)
		return status, false, err
	}
	r.stamp(a)
	s.options.Observer.Accepted(r.Topic, 1)
	return r.status(false), a.code == codeDone, nil
}

func (s *Store) replace(ctx context.Context, r *record) (answer, error) {
	room, stored := s.admit(ctx, r.Topic, 1), 0
	defer func() { s.admitted(room, stored) }()
	o := s.scheduleOp(s.scripts.replace, r)
	if room.granted == 0 {
		o.script = s.scripts.replaceKnown
	}
	for {
		a, err := s.gatherOne(ctx, o)
		switch {
		case err != nil:
			return a, err
		case a.code == codeChanged:
			continue
		case a.code == codeRefused:
			return a, room.refusal
		case a.code == codeDone:
			stored++
		}
		return a, nil
	}
}
