package park

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/delayd/delayd/internal/rocketmq/protocol"
	"github.com/delayd/delayd/message"
)

// A batch has one answer, but the store takes or refuses each message by itself. This file refuses a
// batch whole, if it can before any of it is stored.

// separateRepeatedIDs renames the members of a batch that have an earlier one's id, as when a list holds
// one Message object twice. However alike they are, one can't be a retry of the other. An id of the
// producer's own may be repeated only by the same message.
func (j *job) separateRepeatedIDs() error {
	if len(j.members) == 1 {
		return nil
	}
	latest := make(map[string]*member, len(j.members))
	for i := range j.members {
		m := &j.members[i]
		earlier := latest[m.ID]
		if latest[m.ID] = m; earlier == nil {
			continue
		}
		m.occurrence = earlier.occurrence + 1
		if !m.hasOwnID {
			m.rename()
		} else if m.OrderKey == earlier.OrderKey && !bytes.Equal(m.Body, earlier.Body) {
			return j.aboutMember(i, fmt.Errorf("an earlier message of the batch has the id %q too; give each its own", m.ID))
		}
	}
	return nil
}

// checkBatch refuses a batch of which the store would take only a part.
func (c *call) checkBatch(ctx context.Context, j *job) error {
	if len(j.members) == 1 {
		return nil
	}
	members := make([]*member, len(j.members))
	for i := range j.members {
		members[i] = &j.members[i]
		if err := members[i].Validate(); err != nil { // CheckAll wouldn't say which.
			return j.aboutMember(i, err)
		}
	}
	err := c.checkAll(ctx, members)
	// A retry needs no quota for what its first try stored. One lookup tells whether to ask about the rest.
	if errors.Is(err, message.ErrQuota) && c.lookUp(ctx, members[0]) {
		concurrently(members[1:], func(m *member) { c.lookUp(ctx, m) })
		err = c.checkAll(ctx, slices.DeleteFunc(slices.Clone(members), func(m *member) bool {
			return m.hasOwnID && m.result.State.Live() || m.isRetry(c.options.Now())
		}))
	}
	if err != nil {
		return err
	}
	return c.checkOwnIDs(ctx, j, members)
}

func (c *call) checkAll(ctx context.Context, members []*member) error {
	messages := make([]message.Message, len(members))
	for i, m := range members {
		messages[i] = m.Message
	}
	return c.options.Intake.CheckAll(ctx, messages...)
}

// lookUp gives a member as its result whatever has its id now, and reports whether anything has.
// A lookup that fails finds nothing: the submit meets the same error, and reports it.
func (c *call) lookUp(ctx context.Context, m *member) bool {
	known, err := c.options.Intake.Revision(ctx, m.Ref())
	m.result = message.Result{Status: known.Status, Duplicate: true}
	return err == nil
}

// checkOwnIDs submits, ahead of the rest, the members whose own ids are taken. That stores nothing,
// since each is a duplicate or is refused, and the store is the judge of which.
func (c *call) checkOwnIDs(ctx context.Context, j *job, members []*member) error {
	members = slices.DeleteFunc(members, func(m *member) bool { return !m.hasOwnID })
	concurrently(members, func(m *member) { c.lookUp(ctx, m) })
	c.submitAll(ctx, slices.DeleteFunc(members, func(m *member) bool { return !m.result.State.Live() }))
	for i := range j.members {
		if err := j.members[i].result.Err; err != nil {
			return c.takeBack(ctx, j, j.aboutMember(i, err)) // An id may have come free since its lookup.
		}
	}
	return nil
}

// takeBack cancels what was stored of a batch that failed despite [call.checkBatch], as when an id has
// just been taken or Redis fails midway. It adds to the error if any messages stay.
//
// If the client will try again, the members that it can recognise stay. The retry may already have
// found them, and been told that they are stored.
func (c *call) takeBack(ctx context.Context, j *job, err error) error {
	willRetry := outcomeOf(err).code() == protocol.CodeNotAvailable
	var stored []*message.Status
	staying := 0
	for i := range j.members {
		switch m := &j.members[i]; {
		case m.result.Err != nil || m.result.Duplicate || m.result.DeliveryID == "":
		case willRetry && !m.isAnonymous:
			staying++
		default:
			stored = append(stored, &m.result.Status)
		}
	}
	if len(stored) > 0 && !willRetry {
		err = fmt.Errorf("%w; the rest of the batch was cancelled, so make new messages for all of it", err)
	}
	if staying += c.cancelAll(ctx, stored); staying > 0 {
		return fmt.Errorf("%w (%d of the batch's %d messages were stored all the same)", err, staying, len(j.members))
	}
	return err
}

// cancelAll returns how many of the messages it couldn't cancel.
func (c *call) cancelAll(ctx context.Context, messages []*message.Status) int {
	var failures atomic.Int64
	concurrently(messages, func(stored *message.Status) {
		if _, err := c.options.Intake.CancelExactly(ctx, *stored); err != nil {
			failures.Add(1)
		}
	})
	return int(failures.Load())
}
