package redisstore

import (
	"context"

	"github.com/delayd/delayd/message"
)

// anyTopic lets replace.lua take an id whatever topic has it.
const anyTopic = "*"

// Replace stores a message in the place of whatever has its id and order key,
// and reports whether nothing live had. If the old message is being delivered,
// that attempt runs its course and is not retried. It fails with
// [message.ErrConflict] if the old one waits on another topic.
func (s *Store) Replace(ctx context.Context, m message.Message) (status message.Status, created bool, err error) {
	if err := m.Ref().Validate(); err != nil {
		return status, false, err
	}
	r, err := s.accept(&m)
	if err != nil {
		return status, false, err
	}
	// Within a scope, the script takes another topic's id only once that topic has been checked.
	covers, otherTopic := scopeOf(ctx), anyTopic
	if covers.covers != nil {
		otherTopic = ""
	}
	for {
		a, err := s.replace(ctx, r, otherTopic)
		if err != nil {
			return status, false, err
		}
		if a.code != codeExists {
			r.stamp(a, true)
			s.options.Observer.Accepted(r.Topic, 1)
			return r.status(false), a.code == codeDone, nil
		}
		known, err := decodeFound(r.ref(), a)
		if err != nil {
			return status, false, err
		}
		if otherTopic == anyTopic || otherTopic == known.Topic || covers.hides(known.Topic) {
			return status, false, topicConflict(known)
		}
		otherTopic = known.Topic
	}
}

func (s *Store) replace(ctx context.Context, r *record, otherTopic string) (answer, error) {
	room, stored := s.admit(ctx, r.Topic, 1), 0
	defer func() { s.admitted(room, stored) }()
	o := s.scheduleOp(s.scripts.replace, r)
	o.args = append(o.args, otherTopic)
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
