package park

import (
	"context"

	"golang.org/x/sync/errgroup"

	"github.com/delayd/delayd/internal/rocketmq/instruction"
)

const (
	// maxRoundBytes keeps one connection from holding all of [maxInflatedBytes].
	maxRoundBytes = 16 << 20
	// maxCalls bounds a round's concurrent changes or lookups. The store batches them into few round trips.
	maxCalls = 64
)

// round is some consecutive jobs that can run at once: submits, which go to the store in one call, and
// changes (cancels, replaces and reschedules) of ids that no other job in the round has.
type round struct {
	submits, changes []*job
	bodyBytes        int
	// isChanged has every id in the round, and whether a change names it. A round of submits alone,
	// which is the usual one, has no need of it.
	isChanged map[string]bool
}

// admits reports whether a job can join the round, or must wait for it to end.
func (r *round) admits(j *job) bool {
	if r.bodyBytes+j.bodyBytes > maxRoundBytes {
		return false
	}
	if j.action != instruction.Submit {
		r.indexIDs()
		_, isUsed := r.isChanged[j.ref.ID]
		return !isUsed
	}
	for i := range j.members {
		if r.isChanged[j.members[i].ID] {
			return false
		}
	}
	return true
}

func (r *round) add(j *job) {
	r.bodyBytes += j.bodyBytes
	if j.action != instruction.Submit {
		r.indexIDs()
		r.changes, r.isChanged[j.ref.ID] = append(r.changes, j), true
		return
	}
	r.submits = append(r.submits, j)
	if r.isChanged != nil {
		r.indexSubmit(j)
	}
}

func (r *round) indexIDs() {
	if r.isChanged == nil {
		r.isChanged = map[string]bool{}
		for _, j := range r.submits {
			r.indexSubmit(j)
		}
	}
}

func (r *round) indexSubmit(j *job) {
	for i := range j.members {
		r.isChanged[j.members[i].ID] = false
	}
}

// run gives each job of a round its response.
func (c *call) run(ctx context.Context, r *round) {
	c.submit(ctx, r.submits)
	for _, j := range r.submits {
		c.release(j)
	}
	if len(r.changes) == 0 {
		return
	}
	concurrently(r.changes, func(j *job) {
		if err := c.change(ctx, j); err != nil {
			c.fail(j, err)
		}
		c.release(j)
	})
}

// concurrently calls do for each item, and returns when all the calls have.
func concurrently[T any](items []T, do func(T)) {
	var calls errgroup.Group
	calls.SetLimit(maxCalls)
	for _, item := range items {
		calls.Go(func() error {
			do(item)
			return nil
		})
	}
	_ = calls.Wait() // No call returns an error.
}
