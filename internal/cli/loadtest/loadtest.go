// Package loadtest is "delayd bench". It loads a deployment through its HTTP API, receives the messages
// at their destination, and reports how late they were.
package loadtest

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"time"

	"github.com/delayd/delayd/internal/wait"
	"github.com/delayd/delayd/message"
)

// pollEvery is how often a run looks at its tracker. No measurement depends on it.
const pollEvery = 20 * time.Millisecond

// ErrInterrupted ends a run whose context ended.
var ErrInterrupted = errors.New("interrupted")

// Node is the part of the API's client that a run uses.
type Node interface {
	Submit(context.Context, message.Message) (message.Result, error)
	SubmitBatch(context.Context, []message.Message) []message.Result
	Get(context.Context, message.Ref) (message.Status, error)
	Cancel(context.Context, message.Ref, message.CancelOptions) (message.Status, error)
}

// Test is a plan, and where to carry it out.
type Test struct {
	Plan
	Node Node
	// Receiver returns what takes the messages, for a topic that goes to a webhook or else to RocketMQ.
	Receiver func(webhook bool) (Receiver, error)
	// Started is called before the load, Watch many times a second during it, and
	// Cancelling before what is left is cancelled. No two calls overlap.
	Started    func(where string)
	Watch      func(Progress)
	Cancelling func(count int)
}

type run struct {
	Test
	*tracker
	body []byte
	// probes counts the messages that are no part of the load, but check the route or read the clock.
	probes int
	clock  clockBounds
	// start is when the load began, by the stopwatch, and firstDue is by Redis's clock.
	start    time.Duration
	firstDue time.Time
}

// Run carries out the plan, and then cancels whatever has not arrived, even if ctx has
// ended. The report is nil if the load never began. Early or missing messages are an error.
func (t Test) Run(ctx context.Context) (*Report, error) {
	r := &run{Test: t, tracker: newTracker(t.Messages, maxProbes), body: make([]byte, t.BodyBytes)}
	_, _ = rand.Read(r.body) // It never fails.

	var report *Report
	err := r.receiving(ctx, func(ctx context.Context, where string) (err error) {
		report, err = r.measure(ctx, where)
		if err != nil && ctx.Err() != nil {
			err = context.Cause(ctx)
		}
		return err
	})
	if err != nil && ctx.Err() != nil {
		err = ErrInterrupted
	}
	count, leftover := r.cancelOutstanding(context.WithoutCancel(ctx))
	if report != nil {
		report.Cancelled = count
	}
	return report, errors.Join(err, leftover)
}

// receiving runs the topic's receiver, and calls do meanwhile. If the receiver fails, do's context ends.
func (r *run) receiving(ctx context.Context, do func(ctx context.Context, where string) error) error {
	webhook, err := r.goesToWebhook(ctx)
	if err != nil {
		return err
	}
	receive, err := r.Receiver(webhook)
	if err != nil {
		return err
	}
	var receiver sync.WaitGroup
	defer receiver.Wait()
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	ready := make(chan string, 1)
	receiver.Go(func() { stop(receive(ctx, r.Topic, func(where string) { ready <- where }, r.arrive)) })
	select {
	case where := <-ready:
		return do(ctx, where)
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// measure sends the load, and reads Redis's clock before and after. where names the receiver.
func (r *run) measure(ctx context.Context, where string) (_ *Report, err error) {
	if err := r.checkPath(ctx, where); err != nil {
		return nil, err
	}
	if r.clock, err = r.readClock(ctx); err != nil {
		return nil, err
	}
	r.Started(where)
	r.start = r.now()
	r.firstDue = r.clock.middle().Add(r.start + r.Delay).Truncate(time.Millisecond)
	if err := r.submitAndAwait(ctx); err != nil {
		return r.report(false), err
	}
	after, err := r.readClock(ctx)
	if err != nil {
		return r.report(false), err
	}
	r.clock = r.clock.union(after)
	report := r.report(true)
	return report, r.verdict(ctx, report)
}

// submitAndAwait ends once every message has arrived, or the rest are missing.
func (r *run) submitAndAwait(ctx context.Context) error {
	submitted := make(chan error, 1)
	go func() { submitted <- r.submitLoad(ctx) }()
	ticker := time.NewTicker(pollEvery)
	defer ticker.Stop()
	for submitting := true; submitting; {
		select {
		case err := <-submitted:
			if err != nil {
				return err
			}
			submitting = false
		case <-ticker.C:
			progress, _ := r.progress()
			r.Watch(progress)
		}
	}
	allDue := max(r.now(), r.start+r.Delay+r.dueAfterFirst(r.Messages-1))
	for {
		progress, lastArrival := r.progress()
		r.Watch(progress)
		if progress.Arrived == r.Messages {
			wait.Sleep(ctx, r.Linger)
			return ctx.Err()
		}
		if r.now() > max(allDue, lastArrival)+r.Wait {
			return nil
		}
		if !wait.Sleep(ctx, pollEvery) {
			return ctx.Err()
		}
	}
}

// verdict returns an error if any message was early or is missing.
func (r *run) verdict(ctx context.Context, report *Report) error {
	var early, missing error
	if report.Early > 0 {
		early = fmt.Errorf("%d of %d messages arrived before their due time", report.Early, r.Messages)
	}
	for i := 0; report.Missing > 0 && missing == nil && i < r.Messages; i++ {
		if r.outstanding(i) {
			missing = fmt.Errorf("%d of %d messages are missing; the first is %s, and %s",
				report.Missing, r.Messages, r.id(i), describe(r.Node.Get(ctx, r.ref(i))))
		}
	}
	if report.Missing > 0 && missing == nil {
		missing = fmt.Errorf("%d of %d messages arrived only after the wait for them had ended", report.Missing, r.Messages)
	}
	return errors.Join(early, missing)
}

// describe says what the node knows of a message.
func describe(status message.Status, err error) string {
	if err != nil {
		return "the node can't show it: " + err.Error()
	}
	return fmt.Sprintf("the node has it as %s (last error: %s)", status.State, cmp.Or(status.LastError, "none"))
}

func (r *run) ref(i int) message.Ref {
	ref := message.Ref{ID: r.id(i), Topic: r.Topic}
	if r.OrderKeys > 0 && i < r.Messages {
		ref.OrderKey = r.idPrefix + "key-" + strconv.Itoa(i%r.OrderKeys)
	}
	return ref
}

func (r *run) message(i int, due message.Due) message.Message {
	ref := r.ref(i)
	return message.Message{ID: ref.ID, OrderKey: ref.OrderKey, Topic: r.Topic, Body: r.body, Due: due}
}
