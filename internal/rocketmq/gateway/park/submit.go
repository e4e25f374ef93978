package park

import (
	"context"
	"slices"
	"time"

	"github.com/delayd/delayd/internal/redisstore"
	"github.com/delayd/delayd/internal/rocketmq/protocol"
	"github.com/delayd/delayd/internal/wait"
	"github.com/delayd/delayd/message"
)

// member is one message of a send.
type member struct {
	// Request's Source names this try of the send: a client stamps each with a new born time.
	redisstore.Request
	// sent are its properties as they came, and bornAtMs is by the producer's clock.
	sent     protocol.Properties
	bornAtMs int64
	// hasOwnID says that the producer chose the id. isAnonymous says that it gave no id of any kind,
	// so that a retry can't be recognised.
	hasOwnID, isAnonymous bool
	// deliveredDueAt is set on a message that delayd has delivered before: its due time then.
	deliveredDueAt time.Time

	// occurrence counts the earlier members of its batch that have its id.
	occurrence int
	// renames and waits count the passes that it has needed, for each of two causes.
	renames, waits int
	// result is that of its latest pass, and isPending says that it needs another.
	result    message.Result
	isPending bool
}

// submit stores the jobs' messages, and answers the jobs.
func (c *call) submit(ctx context.Context, jobs []*job) {
	pending := make([]*member, 0, len(jobs))
	for _, j := range jobs {
		if err := c.checkBatch(ctx, j); err != nil {
			c.fail(j, err)
			continue
		}
		for i := range j.members {
			pending = append(pending, &j.members[i])
		}
	}
	c.submitAll(ctx, pending)
	for _, j := range jobs {
		if j.response == nil {
			c.answerSubmit(ctx, j)
		}
	}
}

// submitAll gives each member its final result.
func (c *call) submitAll(ctx context.Context, pending []*member) {
	for len(pending) > 0 {
		pending = c.submitOnce(ctx, pending)
	}
}

// submitOnce submits the members, and returns those that need another pass.
func (c *call) submitOnce(ctx context.Context, pending []*member) (again []*member) {
	mustWait := false
	var reused []*member
	for chunk := range slices.Chunk(pending, message.MaxBatchMessages) {
		requests := make([]redisstore.Request, len(chunk))
		for i, m := range chunk {
			requests[i] = m.Request
		}
		for i, result := range c.options.Intake.SubmitRequests(ctx, requests...) {
			m := chunk[i]
			m.result, m.isPending = result, false
			switch {
			case result.Err == nil && !result.Duplicate:
			case m.awaitsItsDelivery():
				m.waits++
				m.isPending, mustWait = true, true
			default:
				reused = append(reused, m)
			}
		}
	}
	if len(reused) > 0 { // Each may need a lookup.
		concurrently(reused, func(m *member) { m.isPending = c.resolveReusedID(ctx, m) })
	}
	if mustWait {
		wait.Sleep(ctx, settleWait)
	}
	return slices.DeleteFunc(pending, func(m *member) bool { return !m.isPending })
}

// answerSubmit answers a job whose members all have their results.
func (c *call) answerSubmit(ctx context.Context, j *job) {
	duplicates := 0
	for i := range j.members {
		result := &j.members[i].result
		if result.Err != nil {
			c.fail(j, c.takeBack(ctx, j, j.aboutMember(i, result.Err)))
			return
		}
		if result.Duplicate {
			duplicates++
		}
	}
	c.count(Parked, len(j.members)-duplicates)
	c.count(Duplicate, duplicates)
	c.accept(j, &j.members[0].result.Status)
}
