package mqgroup

import (
	"context"
	"errors"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
)

// View is a group's reading of one topic, seen from outside.
type View struct {
	Members []Member
	Queues  []QueueView
}

// Member is one client of the group, with its report, or the reason that it gave none.
type Member struct {
	ID string
	Report
	Err error
}

// QueueView is the group's progress in one queue, unless Err says why that is unknown.
type QueueView struct {
	Queue
	// Owners are the members that say that they read it.
	Owners []string
	// Offset is the group's saved one. If it has none, it is the queue's first, and Saved is false.
	Offset int64
	Saved  bool
	// Lag counts the unread messages that the broker still has, and Expired those that it has deleted.
	Lag, Expired int64
	// OldestUnread is when the first unread message was stored.
	OldestUnread time.Time
	Err          error
}

// maxInspectRequests bounds the requests that Inspect has under way.
const maxInspectRequests = 16

// Inspect reports the group's members, and its progress in each of the topic's queues. It changes
// nothing, and doesn't join the group. It fails with [ErrNoGroup] if that is why there are no members.
func (c *Client) Inspect(ctx context.Context, topic string) (View, error) {
	if err := c.Route(ctx, topic); err != nil {
		return View{}, err
	}
	ids, knownTo, err := c.members(ctx)
	if err != nil {
		return View{}, err
	}
	missing := c.CheckExists(ctx, topic)
	if missing != nil && len(ids) == 0 {
		return View{}, missing
	}
	queues := c.Queues(topic)
	view := View{Members: make([]Member, len(ids)), Queues: make([]QueueView, len(queues))}
	var calls errgroup.Group
	calls.SetLimit(maxInspectRequests)
	for i, id := range ids {
		calls.Go(func() error {
			report, err := knownTo[id].report(ctx, c.group, id)
			view.Members[i] = Member{ID: id, Report: report, Err: err}
			return nil
		})
	}
	for i, q := range queues {
		calls.Go(func() error {
			view.Queues[i].Queue = *q
			view.Queues[i].Err = c.inspect(ctx, &view.Queues[i])
			if refused, ok := errors.AsType[*RefusedError](missing); ok && refused.Broker == c.Host(*q) {
				view.Queues[i].Err = missing
			}
			return nil
		})
	}
	_ = calls.Wait() // Each failure stays with its member or queue.
	for i, q := range queues {
		for _, member := range view.Members {
			if _, reads := member.Offsets[*q]; reads {
				view.Queues[i].Owners = append(view.Queues[i].Owners, member.ID)
			}
		}
	}
	return view, ctx.Err()
}

func (c *Client) inspect(ctx context.Context, v *QueueView) error {
	first, err := c.FirstOffset(ctx, v.Queue)
	if err != nil {
		return err
	}
	v.Offset, v.Saved, err = c.SavedOffset(ctx, v.Queue, true)
	if err != nil {
		return err
	}
	if !v.Saved {
		v.Offset = first
	}
	end, err := c.EndOffset(ctx, v.Queue)
	if err != nil {
		return err
	}
	from := max(first, v.Offset)
	v.Lag, v.Expired = max(0, end-from), from-v.Offset
	if v.Lag == 0 {
		return nil
	}
	pulled, err := c.Peek(ctx, v.Queue, from, 1)
	if len(pulled.Records) > 0 {
		v.OldestUnread = pulled.Records[0].StoredAt()
	}
	return err
}

// Unread reports whether it is certain that no member reads the queue.
func (v View) Unread(q QueueView) bool {
	return len(q.Owners) == 0 && !slices.ContainsFunc(v.Members, func(m Member) bool { return m.Err != nil })
}
