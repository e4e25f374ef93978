package relay

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/delayd/delayd/internal/redisstore/record"
	"github.com/delayd/delayd/internal/rocketmq/instruction"
)

// step is requests that can be applied together: first the submits, and then the changes, no two of
// which have the same id.
type step struct{ submits, changes []*request }

// apply has the effect of applying the requests one by one, in fewer round trips. It stops after a step
// that leaves a request pending.
func (r *Relay) apply(ctx context.Context, requests []*request) {
	for _, s := range plan(requests) {
		r.submitAll(ctx, s.submits)
		if slices.ContainsFunc(s.submits, (*request).isPending) {
			// Changes go ahead while Redis is full, but not those to a pending message.
			s.changes = slices.DeleteFunc(s.changes, func(change *request) bool {
				return slices.ContainsFunc(s.submits, func(req *request) bool { return req.isPending() && req.ref.ID == change.ref.ID })
			})
		}
		r.changeAll(ctx, s.changes, r.change)
		if all := slices.Concat(s.submits, s.changes); countDone(all) < len(all) {
			failPending(requests, all[countDone(all)].err)
			return
		}
	}
}

// plan makes as few steps as keep each id's requests in order, and also the requests that set the same
// due time, since that is the order in which an order key's messages are then delivered.
func plan(requests []*request) []step {
	steps := []step{{}}
	// These have the first step that a submit, or a change, of each id may be in.
	submitFrom, changeFrom := map[string]int{}, map[string]int{}
	changedDueMs := map[int64]bool{} // by the last step
	hasChanges := slices.ContainsFunc(requests, (*request).isChange)
	for _, req := range requests {
		if !req.isPending() {
			continue
		}
		id, at := req.ref.ID, len(steps)-1
		switch {
		case req.action == instruction.Cancel:
			at = changeFrom[id]
		case req.isChange():
			at = max(at, changeFrom[id])
		case req.asked.OrderKey != "" && changedDueMs[req.dueMs()]:
			at++
		default:
			at = max(at, submitFrom[id])
		}
		if at == len(steps) {
			steps = append(steps, step{})
			clear(changedDueMs)
		}

		if !req.isChange() {
			steps[at].submits = append(steps[at].submits, req)
			if hasChanges {
				changeFrom[id] = at
			}
			continue
		}
		steps[at].changes = append(steps[at].changes, req)
		submitFrom[id], changeFrom[id] = at+1, at+1
		if req.action != instruction.Cancel {
			changedDueMs[req.dueMs()] = true
		}
	}
	return steps
}

// dueMs is the due time that a request sets, if it is not a cancel.
func (req *request) dueMs() int64 {
	return record.DueMs(req.asked.Due, req.asked.CreatedAt.UnixMilli())
}

// maxConcurrent bounds the concurrent calls of the store, which batches them into few round trips.
const maxConcurrent = 64

func concurrently[T any](items []T, do func(T)) {
	var calls errgroup.Group
	calls.SetLimit(maxConcurrent)
	for _, item := range items {
		calls.Go(func() error {
			do(item)
			return nil
		})
	}
	_ = calls.Wait() // None fails.
}
