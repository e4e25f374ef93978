//go:build integration

package faults_test

import (
	"context"
	"sync"
	"time"

	"github.com/delayd/delayd/integration/internal/faults"
	"github.com/delayd/delayd/message"
)

const (
	// snapshotDelay is the most that a snapshot may put an injection off.
	snapshotDelay = 300 * time.Millisecond
	// claimsLast is well short of when a victim's lease can run out, and its claims be taken back.
	claimsLast = 2 * time.Second
)

// snapshot asks every node what the whole store is delivering, and returns the
// first answer. It is nil if none comes by the deadline.
func (r *rig) snapshot(deadline time.Time) (first *faults.Snapshot) {
	ctx, cancel := context.WithDeadline(r.t.Context(), deadline)
	defer cancel()
	var answered sync.Once
	var asking sync.WaitGroup
	for _, n := range r.nodes {
		asking.Go(func() {
			snapshot := &faults.Snapshot{Start: now(), Names: map[faults.Name]bool{}}
			for status, err := range n.direct.All(ctx, message.Query{State: message.Delivering, Limit: message.MaxPageSize}) {
				if err != nil {
					return
				}
				snapshot.Names[nameOf(status)] = true
			}
			answered.Do(func() { first = snapshot })
			cancel()
		})
	}
	asking.Wait()
	return first
}

// latestSnapshot takes one if it can, and else returns the last.
func (r *rig) latestSnapshot(within time.Duration) faults.Snapshot {
	snapshot := r.snapshot(time.Now().Add(within))
	r.mu.Lock()
	defer r.mu.Unlock()
	if snapshot != nil {
		r.lastSnapshot = *snapshot
	}
	return r.lastSnapshot
}
