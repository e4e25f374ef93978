package loadtest

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/delayd/delayd/internal/spelling"
	"github.com/delayd/delayd/internal/wait"
	"github.com/delayd/delayd/message"
)

const (
	// clockReadings is enough to reach most shards, and both ends of a millisecond.
	clockReadings = 32
	maxProbes     = 2 + 2*clockReadings
	// probeDelay keeps a probe from going out before it is cancelled.
	probeDelay = time.Minute
	// askEvery is how often checkPath asks the node about its probe.
	askEvery = 250 * time.Millisecond
	// maxTransit is how long a message that the node has delivered may take to be read.
	maxTransit = 3 * time.Second
)

// probe submits a message that is no part of the load, and returns its number.
func (r *run) probe(ctx context.Context, body []byte, delay time.Duration) (int, message.Status, error) {
	i := r.Messages + r.probes
	r.probes++
	m := r.message(i, message.After(delay))
	m.Body = body
	status, err := r.submit(ctx, i, m)
	return i, status, err
}

// goesToWebhook finds the kind of the topic's destination, and delivers nothing
// to it: a node refuses an empty body only for RocketMQ.
func (r *run) goesToWebhook(ctx context.Context) (bool, error) {
	i, _, err := r.probe(ctx, nil, probeDelay)
	if invalid, ok := errors.AsType[*message.InvalidError](err); ok && invalid.Field == "body" {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	_, err = r.cancel(ctx, i)
	return true, err
}

// checkPath sends one message ahead, so that no load goes where nobody receives it.
// That also creates the topic and opens the node's connections.
func (r *run) checkPath(ctx context.Context, where string) error {
	i, _, err := r.probe(ctx, r.body, 0)
	if err != nil {
		return err
	}
	deadline, askAt := r.now()+r.Wait, r.now()+askEvery
	for {
		if !wait.Sleep(ctx, pollEvery) {
			return ctx.Err()
		}
		if _, arrived := r.lookUp(i); arrived {
			return nil
		}
		if r.now() < askAt {
			continue
		}
		status, err := r.Node.Get(ctx, r.ref(i))
		delivered := err == nil && status.State == message.Delivered
		askAt = r.now() + askEvery
		switch {
		case delivered && r.now() < deadline:
			deadline = min(deadline, r.now()+maxTransit)
		case delivered:
			return fmt.Errorf("the node delivered a first message of %s, but not to %s; "+
				"check that this is where the node's route for the topic leads", r.Topic, where)
		case err == nil && status.LastError != "":
			return fmt.Errorf("the node can't deliver a first message of %s: %s", r.Topic, status.LastError)
		case r.now() >= deadline:
			return fmt.Errorf("a first message of %s didn't reach %s within %s, and %s; check that the topic is not paused",
				r.Topic, where, spelling.Duration(r.Wait), describe(status, err))
		}
	}
}

// readClock compares Redis's clock with the stopwatch, by the creation times of some probes.
func (r *run) readClock(ctx context.Context) (clockBounds, error) {
	readings := make([]clockBounds, clockReadings)
	for n := range readings {
		sent := r.now()
		i, status, err := r.probe(ctx, []byte("clock"), probeDelay)
		readings[n] = boundsOf(sent, r.now(), status.CreatedAt)
		if err == nil {
			_, err = r.cancel(ctx, i)
		}
		if err != nil {
			return clockBounds{}, fmt.Errorf("reading the node's clock: %w", err)
		}
	}
	return intersect(readings), nil
}
