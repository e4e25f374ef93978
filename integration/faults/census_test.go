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
	// censusDelay is the most that a census may put a blow off.
	censusDelay = 300 * time.Millisecond
	// claimsStand is well short of when a victim's lease can run out, and its claims be taken back.
	claimsStand = 2 * time.Second
)

// census asks every node what the whole store is delivering, and returns the
// first answer. It is nil if none comes by the deadline.
func (r *rig) census(deadline time.Time) (first *faults.Census) {
	ctx, cancel := context.WithDeadline(r.t.Context(), deadline)
	defer cancel()
	var answered sync.Once
	var asking sync.WaitGroup
	for _, n := range r.nodes {
		asking.Go(func() {
			census := &faults.Census{Start: now(), Names: map[faults.Name]bool{}}
			for status, err := range n.direct.All(ctx, message.Query{State: message.Delivering, Limit: message.MaxPageSize}) {
				if err != nil {
					return
				}
				census.Names[nameOf(status)] = true
			}
			answered.Do(func() { first = census })
			cancel()
		})
	}
	asking.Wait()
	return first
}

// latestCensus takes one if it can, and else returns the last.
func (r *rig) latestCensus(within time.Duration) faults.Census {
	census := r.census(time.Now().Add(within))
	r.mu.Lock()
	defer r.mu.Unlock()
	if census != nil {
		r.lastCensus = *census
	}
	return r.lastCensus
}
