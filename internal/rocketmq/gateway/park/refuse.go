package park

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/apache/rocketmq-client-go/v2/primitive"

	"github.com/delayd/delayd/internal/rocketmq/instruction"
	"github.com/delayd/delayd/internal/rocketmq/protocol"
)

// fail answers a job with an error of delayd's own.
func (c *call) fail(j *job, err error) {
	outcome := outcomeOf(err)
	code, reason := outcome.code(), err.Error()
	if j.recall != nil && outcome == Invalid {
		code = protocol.CodeIllegalOperation // as a broker answers a bad handle
	}
	if errors.Is(err, context.DeadlineExceeded) {
		reason = fmt.Sprintf("no answer from Redis within %s, so the request may or may not have taken effect; try again (%s)", answerWithin, reason)
	}
	// The client's exception names only the address that it takes for its broker's.
	c.refuse(j, outcome, code, "delayd: "+reason)
}

func (c *call) refuse(j *job, outcome Outcome, code int, remark string) {
	j.response = &protocol.Frame{Code: code, Remark: remark}
	c.count(outcome, max(len(j.members), 1))
	if !outcome.IsRefusal() && !outcome.IsFailure() {
		return
	}
	topic := fmt.Sprintf("%.127s", j.topic)
	c.lastRefusal.Store(&Refusal{At: time.Now(), Outcome: outcome, Topic: topic, Reason: remark})
	// A one-way send gets no response, so this may be all that anyone sees.
	c.logLimit.Do(func() {
		c.logger.Warn("the gateway turned a request down", "outcome", outcome, "topic", topic, "client", c.peer.Client, "reason", remark)
	})
}

// explainedError is an error in the words that a producer should read.
type explainedError struct {
	error
	text string
}

func (e explainedError) Error() string { return e.text }
func (e explainedError) Unwrap() error { return e.error }

// aboutMember words an error in terms of a member's properties, and says which of a batch it is.
func (j *job) aboutMember(i int, err error) error {
	var sent primitive.Message
	sent.WithProperties(j.members[i].sent.Map())
	text := instruction.Explain(err, &sent)
	if j.send.Batch {
		text = fmt.Sprintf("message %d of the batch: %s", i+1, text)
	}
	return explainedError{err, text}
}
