package park

import (
	"context"
	"errors"
	"fmt"

	"github.com/delayd/delayd/internal/redisstore"
	"github.com/delayd/delayd/internal/rocketmq/instruction"
	"github.com/delayd/delayd/internal/rocketmq/protocol"
	"github.com/delayd/delayd/message"
)

// readRecall confines a recall to the topic for which the guard has checked the client's rights.
func (j *job) readRecall() error {
	if j.topic == "" || j.recall.message.Topic != j.topic {
		return malformedError{fmt.Errorf("the handle is for a message on %.127q, not on %.127q; recall it from its own topic", j.recall.message.Topic, j.topic)}
	}
	j.action, j.ref = instruction.Cancel, j.recall.message.Ref()
	return nil
}

// change carries out a job that is about a stored message, and answers it unless it fails.
func (c *call) change(ctx context.Context, j *job) error {
	if j.recall != nil {
		return c.recall(ctx, j)
	}
	t := c.newTry(j)
	outcome, stored, err := t.run(ctx)
	for errors.Is(err, redisstore.ErrChanged) && ctx.Err() == nil {
		outcome, stored, err = t.run(ctx)
	}
	if err != nil {
		return j.aboutMember(0, err)
	}
	c.count(outcome, 1)
	c.accept(j, stored)
	return nil
}

// run looks the message up, and changes that very revision or fails with [redisstore.ErrChanged].
// stored is the message that it leaves, if any.
func (t *try) run(ctx context.Context) (outcome Outcome, stored *message.Status, err error) {
	var notFound error
	if t.known, notFound = t.options.Intake.Revision(ctx, t.job.ref); notFound != nil && !errors.Is(notFound, message.ErrNotFound) {
		return "", nil, notFound
	}
	isDone, err := t.judge(ctx)
	switch {
	case err != nil || isDone:
		return Duplicate, &t.known.Status, err
	case t.job.action == instruction.Replace:
		status, err := t.replace(ctx)
		return Replaced, &status, err
	case notFound != nil:
		// Unlike the relay's, a cancel isn't remembered if it finds nothing. Its producer is told
		// so, and can't have had an answer to a send that is still to come.
		return "", nil, notFound
	case t.job.action == instruction.Reschedule:
		return Rescheduled, &t.known.Status, t.reschedule(ctx)
	case t.isRememberedCancel():
		_, err = t.options.Intake.Cancel(ctx, t.job.ref, message.CancelOptions{})
		return Cancelled, nil, err
	}
	return Cancelled, nil, t.options.Intake.CancelRevision(ctx, t.known, redisstore.Stamp{})
}

// isRememberedCancel reports whether all that has the id is a cancel that found no message.
func (t *try) isRememberedCancel() bool {
	return t.known.State == message.Cancelled && t.known.Topic == ""
}

func (t *try) reschedule(ctx context.Context) error {
	if t.isRememberedCancel() {
		return fmt.Errorf("%w: message %q was cancelled; replace it to schedule a new delivery", message.ErrTooLate, t.job.ref.ID)
	}
	return t.options.Intake.RescheduleRevision(ctx, t.known, t.job.members[0].Request, t.stamp())
}

func (t *try) replace(ctx context.Context) (message.Status, error) {
	request := t.replacement()
	if t.known.State.Live() {
		return t.options.Intake.ReplaceRevision(ctx, t.known, *request, redisstore.Stamp{})
	}
	result := t.options.Intake.SubmitRequests(ctx, *request)[0]
	if errors.Is(result.Err, message.ErrConflict) || result.Duplicate && !request.IsSourceOf(result.Status) {
		return result.Status, redisstore.ErrChanged // A message has taken the id since the lookup.
	}
	return result.Status, result.Err
}

// replacement is the message of a replace, with a source that all its tries share. It keeps the old
// message's order key and queue. But once that has ended, a queue alone is no longer worth keeping.
func (t *try) replacement() *redisstore.Request {
	request := t.job.members[0].Request
	request.Source, request.Anew = t.name+" "+protocol.Decimal(t.note.askedMs), true
	switch old := &t.known.Message; {
	case t.job.ref.AnyKey && old.OrderKey != "" && !old.IsOrderedByQueue():
		request.OrderKey, request.Queue = old.OrderKey, old.Queue
	case !t.job.ref.AnyKey && request.Queue.IsZero():
		request.Queue = old.Queue
	}
	return &request
}

func (c *call) recall(ctx context.Context, j *job) error {
	_, err := c.options.Intake.CancelExactly(ctx, j.recall.message)
	if errors.Is(err, message.ErrNotFound) {
		return fmt.Errorf("%w: the handle's message has been delivered, cancelled or replaced, and is no longer on record", message.ErrNotFound)
	}
	if err != nil {
		return err
	}
	c.count(Cancelled, 1)
	j.response = protocol.Recalled(j.recall.uniqueKey)
	return nil
}
