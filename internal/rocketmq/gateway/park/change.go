package park

import (
	"context"
	"errors"
	"fmt"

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
func (c *call) change(ctx context.Context, j *job) (err error) {
	if j.recall != nil {
		return c.recall(ctx, j)
	}
	var status message.Status
	outcome, stored := Cancelled, &status
	switch j.action {
	case instruction.Replace:
		outcome = Replaced
		status, _, err = c.options.Intake.Replace(ctx, j.members[0].Message)
	case instruction.Reschedule:
		outcome = Rescheduled
		status, err = c.options.Intake.Reschedule(ctx, j.ref, j.members[0].Due)
	default:
		// Unlike the relay's, this cancel isn't remembered if it finds nothing. Its producer is told
		// so, and can't have had an answer to a send that is still to come.
		stored = nil
		_, err = c.options.Intake.Cancel(ctx, j.ref, message.CancelOptions{})
	}
	if err != nil {
		return j.aboutMember(0, err)
	}
	c.count(outcome, 1)
	c.accept(j, stored)
	return nil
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
