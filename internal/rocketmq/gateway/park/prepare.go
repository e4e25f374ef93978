package park

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/delayd/delayd/internal/rocketmq/gateway/guard"
	"github.com/delayd/delayd/internal/rocketmq/instruction"
	"github.com/delayd/delayd/internal/rocketmq/protocol"
)

var errConfigWithheld = errors.New("let delayd's login read the broker's config, or use DELAYD_DELAY in place of the level")

// prepare checks a job's rights and reads it, and reports whether it is to be run. If not, it has its
// response. The rights come first, so that a stranger learns nothing, and reserves no memory.
func (c *call) prepare(ctx context.Context, j *job) bool {
	// What adds no message needs only the right to publish, and works on a read-only topic too.
	seemsToAdd := j.recall == nil && !mentionsChange(j.send.Properties)
	if !c.isAllowed(ctx, j, seemsToAdd) {
		return false
	}
	var err error
	if j.recall != nil {
		err = j.readRecall()
	} else {
		err = c.readSend(ctx, j)
	}
	switch {
	case errors.Is(err, errUnknownLevels):
		c.passOrFail(j, fmt.Errorf("%w: %w", err, cmp.Or(c.limitsErr, errConfigWithheld)))
		return false
	case err != nil:
		c.fail(j, err)
		return false
	}
	adds := j.action == instruction.Submit || j.action == instruction.Replace
	return seemsToAdd || !adds || c.isAllowed(ctx, j, true)
}

// mentionsChange is only a first guess at a cancel or a reschedule, since the value may be "false".
func mentionsChange(properties protocol.Properties) bool {
	return properties.Get(instruction.Prefix+"CANCEL") != "" || properties.Get(instruction.Prefix+"RESCHEDULE") != ""
}

// isAllowed asks the guard. Its refusal goes to the client as it is, since it is mostly the broker's own.
func (c *call) isAllowed(ctx context.Context, j *job, adds bool) bool {
	check := c.options.Guard.Authorize
	if adds {
		check = c.options.Guard.Check
	}
	refusal := check(ctx, c.peer, j.frame, j.topic)
	if refusal != nil {
		c.refuse(j, outcomeOfCode(refusal.Code), refusal.Code, refusal.Remark)
	}
	return refusal == nil
}

// passOrFail deals with a delay level whose length is unknown. Any guess could be early. So the send is
// left to the broker, unless it asks for something that only delayd would do.
func (c *call) passOrFail(j *job, err error) {
	if j.send.Batch || hasInstruction(j.send.Properties) || hasOwnID(j.send.Properties) {
		c.fail(j, err)
		return
	}
	c.count(Passed, 1)
	c.logLimit.Do(func() {
		c.logger.Warn("the gateway left a delay level to the broker", "broker", c.peer.Broker, "reason", err)
	})
}

func (c *call) readSend(ctx context.Context, j *job) error {
	if c.limits == nil {
		limits, err := c.options.Guard.Limits(ctx, c.peer)
		if err != nil || limits.Assumed {
			limits = guard.Limits{}
		}
		c.limits, c.limitsErr = &limits, err
	}
	if j.send.SysFlag&protocol.SysFlagCompressed != 0 {
		// The size isn't known until it is inflated, so the most that it can be is reserved first.
		if !c.inflated.TryAcquire(protocol.MaxBodyBytes) {
			return errOverloaded
		}
		defer func() {
			j.reservedBytes = min(j.bodyBytes, protocol.MaxBodyBytes)
			c.inflated.Release(int64(protocol.MaxBodyBytes - j.reservedBytes))
		}()
	}
	if err := c.read(j, c.peer, *c.limits); err != nil {
		return malformedError{err}
	}
	return nil
}
