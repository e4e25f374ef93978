package destinationtest

import (
	"context"
	"errors"
	"maps"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"

	"github.com/delayd/delayd/dispatch"
	"github.com/delayd/delayd/message"
)

type (
	batch = []message.Delivery
	send  = func(context.Context, batch, message.Report)
)

// inMemory is a destination that is written as an embedding program would write one: a function,
// given to [dispatch.SendFunc]. Its server is the receiver itself.
func inMemory() Subject {
	var receive Receiver
	return Subject{
		Serve: func(_ testing.TB, _ string, r Receiver) string {
			receive = r
			return "memory"
		},
		Open: func(_ testing.TB, addr string) dispatch.Destination {
			return dispatch.SendFunc(func(ctx context.Context, delivery *message.Delivery) message.Outcome {
				if addr != "memory" {
					return message.Outcome{Verdict: message.Unavailable, Down: true, Err: errors.New("no connection")}
				}
				answer := receive(*delivery)
				if ctx.Err() != nil {
					return message.Outcome{Err: ctx.Err()}
				}
				return map[Answer]message.Outcome{
					Accept: {Verdict: message.Accepted},
					Fail:   {Verdict: message.Failed, Err: errors.New("failed")},
					Refuse: {Verdict: message.Refused, Err: errors.New("refused")},
					Busy:   {Verdict: message.Unavailable, Err: errors.New("busy")},
					HangUp: {Verdict: message.Unavailable, MaybeSent: true, Err: errors.New("cut")},
				}[answer]
			})
		},
	}
}

func TestASendFuncConforms(t *testing.T) { Run(t, inMemory()) }

// wrong is a destination whose Send has a bug, which is written around a sound Send.
type wrong struct {
	dispatch.Destination
	bug bug
}

type bug func(ctx context.Context, b batch, report message.Report, sound send)

func (w wrong) Send(ctx context.Context, b batch, report message.Report) {
	w.bug(ctx, b, report, w.Destination.Send)
}

// Check refuses one more thing than any Send here does.
func (wrong) Check(m *message.Message) error {
	if m.Tag == "a|b" {
		return &message.InvalidError{Field: "tag", Detail: "no bars"}
	}
	return nil
}

func altering(change func(*message.Delivery)) bug {
	return func(ctx context.Context, b batch, report message.Report, sound send) {
		b = slices.Clone(b)
		for i := range b {
			change(&b[i])
		}
		sound(ctx, b, report)
	}
}

func misreporting(change func(*message.Outcome)) bug {
	return func(ctx context.Context, b batch, report message.Report, sound send) {
		sound(ctx, b, func(outcome message.Outcome, indexes ...int) {
			change(&outcome)
			report(outcome, indexes...)
		})
	}
}

func mistaking(verdict, with message.Verdict) bug {
	return misreporting(func(outcome *message.Outcome) {
		if outcome.Verdict == verdict {
			outcome.Verdict = with
		}
	})
}

func reportsTwice(ctx context.Context, b batch, report message.Report, sound send) {
	sound(ctx, b, func(outcome message.Outcome, indexes ...int) { report(outcome, slices.Repeat(indexes, 2)...) })
}

func reportsNothing(ctx context.Context, b batch, _ message.Report, sound send) {
	sound(ctx, b, func(message.Outcome, ...int) {})
}

func sendsBackwards(ctx context.Context, b batch, report message.Report, sound send) {
	b = slices.Clone(b)
	slices.Reverse(b)
	sound(ctx, b, report)
}

func ignoresTheContext(ctx context.Context, b batch, report message.Report, sound send) {
	sound(context.WithoutCancel(ctx), b, report)
}

// recorder is a test whose failure is only noted.
type recorder struct {
	testing.TB
	failed atomic.Bool
}

func (r *recorder) Errorf(string, ...any) { r.failed.Store(true) }

func (r *recorder) FailNow() {
	r.failed.Store(true)
	runtime.Goexit()
}

func TestEachCaseCatchesAWrongDestination(t *testing.T) {
	ignoresKeys := altering(func(d *message.Delivery) { d.OrderKey = "" })
	oneAtATime := altering(func(d *message.Delivery) { d.OrderKey = "all" })
	bugs := map[string][]bug{
		"EachIndexIsReportedOnceAndArrivesOnce": {reportsTwice, reportsNothing},
		"AKeyArrivesInOrder":                    {sendsBackwards},
		"EveryFieldArrives": {
			altering(func(d *message.Delivery) { d.Flag = 0 }),
			altering(func(d *message.Delivery) { d.DeliveryID = d.ID }),
			altering(func(d *message.Delivery) { d.DueAt = d.DueAt.Truncate(1e9) }),
		},
		"ARepeatHasTheSameDeliveryID":          {altering(func(d *message.Delivery) { d.DeliveryID = d.DeliveryID[d.Attempt-1:] })},
		"AMessageArrivesWholeOrIsRefused":      {altering(func(*message.Delivery) {})}, // It sends what its Check refuses.
		"ATopicArrivesWholeOrIsRefused":        {altering(func(d *message.Delivery) { d.Topic = d.Topic[:len(d.Topic)-len(".created")] })},
		"NothingStartsAfterTheContextHasEnded": {ignoresTheContext},
		"AnOutageIsUnavailable": {
			mistaking(message.Unavailable, message.Failed),
			misreporting(func(o *message.Outcome) { o.MaybeSent = true }),
		},
		"AFailureHoldsBackOnlyItsOwnKey":   {ignoresKeys, oneAtATime},
		"AKeyGoesOnPastARefusal":           {mistaking(message.Refused, message.Failed)},
		"ABusyServerIsUnavailable":         {mistaking(message.Unavailable, message.Failed), ignoresKeys},
		"ALostAnswerIsMaybeSent":           {misreporting(func(o *message.Outcome) { o.MaybeSent = false })},
		"AHangingKeyHoldsUpNoOther":        {oneAtATime},
		"TheContextsEndSkipsOnlyWhatWaits": {ignoresTheContext},
	}
	all := maps.Clone(cases)
	maps.Copy(all, faultCases)
	for name, test := range all {
		assert.False(t, fails(t, inMemory(), test), "%s fails with no bug", name)
		assert.NotEmpty(t, bugs[name], "nothing shows that %s can fail", name)
		for i, bug := range bugs[name] {
			subject := inMemory()
			open := subject.Open
			subject.Open = func(tb testing.TB, addr string) dispatch.Destination { return wrong{open(tb, addr), bug} }
			assert.True(t, fails(t, subject, test), "%s missed its bug %d", name, i)
		}
	}
}

// fails runs a case in fake time, so that a wait for what never happens costs nothing.
func fails(t *testing.T, subject Subject, test func(*fixture)) bool {
	var r recorder
	synctest.Test(t, func(t *testing.T) {
		r.TB = t
		var running sync.WaitGroup
		running.Go(func() { test(newFixture(&r, subject)) })
		running.Wait()
	})
	return r.failed.Load()
}
