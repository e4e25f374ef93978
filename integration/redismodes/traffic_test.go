//go:build integration

package redismodes_test

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/client"
	"github.com/delayd/delayd/message"
)

const (
	callers = 8
	// callEvery and maxCalls bound each caller.
	callEvery = 20 * time.Millisecond
	maxCalls  = 10_000
)

// traffic is callers that submit messages, and cancel a third of them. Each
// repeats a call until it has an answer, so every message has one right fate.
type traffic struct {
	node     *node
	stop     context.CancelFunc
	running  sync.WaitGroup
	answered atomic.Int64
	promises [callers][]promise
}

type promise struct {
	id string
	// notBefore is by the clock of this machine, which is also Redis's.
	notBefore time.Time
	cancelled bool
}

func startTraffic(n *node) *traffic {
	ctx, stop := context.WithCancel(n.t.Context())
	tr := &traffic{node: n, stop: stop}
	for caller := range callers {
		tr.running.Go(func() {
			for i, tick := 0, time.Tick(callEvery); i < maxCalls && ctx.Err() == nil; i++ {
				<-tick
				tr.promises[caller] = append(tr.promises[caller], tr.call(fmt.Sprint(caller, "-", i), i))
				tr.answered.Add(1)
			}
		})
	}
	n.t.Cleanup(tr.running.Wait)
	return tr
}

func (tr *traffic) call(id string, i int) promise {
	t, ctx := tr.node.t, tr.node.t.Context()
	delay := time.Duration(i%7) * 250 * time.Millisecond
	m := message.Message{ID: id, Topic: topic, Body: []byte(id), Due: message.After(delay)}
	if i%4 == 0 {
		m.OrderKey = fmt.Sprint("key-", i%100)
	}
	p := promise{id: id, notBefore: time.Now().Add(delay)}
	err := insist(ctx, func() error {
		_, err := tr.node.Submit(ctx, m)
		return err
	})
	if err == nil && i%3 == 0 {
		err = insist(ctx, func() error {
			_, err := tr.node.Cancel(ctx, m.Ref(), message.CancelOptions{})
			return err
		})
		p.cancelled = err == nil
	}
	if ctx.Err() == nil && !errors.Is(err, message.ErrTooLate) {
		assert.NoError(t, err, id)
	}
	return p
}

func insist(ctx context.Context, call func() error) error {
	for {
		if err := call(); !retryable(err) || ctx.Err() != nil {
			return err
		}
	}
}

func retryable(err error) bool {
	failure, isOurs := errors.AsType[*client.Error](err)
	return isOurs && failure.Retryable
}

// flows waits for some hundreds of further calls to be answered.
func (tr *traffic) flows() {
	tr.node.t.Helper()
	target := tr.answered.Load() + 300
	eventually(tr.node.t, "calls to be answered", func() bool { return tr.answered.Load() >= target })
}

// verify ends the traffic, and requires that nothing was lost, early, or sent after its cancel.
func (tr *traffic) verify() {
	t := tr.node.t
	t.Helper()
	tr.stop()
	tr.running.Wait()
	tr.node.drained()

	var lost, early, uncancelled []string
	cancels := 0
	for _, promises := range tr.promises {
		for _, p := range promises {
			arrival := tr.node.arrival(p.id)
			switch {
			case p.cancelled && arrival.IsZero():
				cancels++
			case p.cancelled:
				uncancelled = append(uncancelled, p.id)
			case arrival.IsZero():
				lost = append(lost, p.id)
			case arrival.Before(p.notBefore):
				early = append(early, p.id)
			}
		}
	}
	assert.Empty(t, lost, "lost")
	assert.Empty(t, early, "early")
	assert.Empty(t, uncancelled, "sent after a cancel")
	require.NotZero(t, cancels)
}
