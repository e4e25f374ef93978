package loadtest

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/client"
	"github.com/delayd/delayd/message"
)

const (
	oneWay = 130 * time.Microsecond
	// punctual is how late the fake node delivers.
	punctual = 3 * time.Millisecond
)

// fakeNode is a deployment on a fake clock. Its hooks get a message's number.
type fakeNode struct {
	Test
	// ahead is how far its clock is from this machine's.
	ahead      time.Duration
	deliveries func(i int) []time.Duration
	onSubmit   func(i int) error
	status     message.Status
	cancelErr  error

	mu         sync.Mutex
	arrive     func(string)
	waiting    map[message.Ref][]*time.Timer
	keys       map[string]bool
	remembered int
}

// simulate runs a test with a node, and a plan of 1,000 messages in a second.
func simulate(t *testing.T, name string, test func(*testing.T, *fakeNode)) {
	t.Run(name, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			n := &fakeNode{
				waiting: map[message.Ref][]*time.Timer{}, keys: map[string]bool{}, status: message.Status{State: message.Scheduled},
				deliveries: func(int) []time.Duration { return []time.Duration{punctual} },
				onSubmit:   func(int) error { return nil },
			}
			n.Test = Test{
				Plan: Plan{
					Topic: TopicPrefix, Messages: 1000, Rate: 1000, Delay: 2 * time.Second, BodyBytes: 8,
					Callers: 2, Batch: 10, Wait: 15 * time.Second, Linger: time.Second,
				},
				Node: n, Receiver: func(bool) (Receiver, error) { return n.receive, nil },
				Started: func(string) {}, Watch: func(Progress) {}, Cancelling: func(int) {},
			}
			test(t, n)
		})
	})
}

func (n *fakeNode) receive(ctx context.Context, _ string, ready func(string), arrive func(string)) error {
	n.mu.Lock()
	n.arrive = arrive
	n.mu.Unlock()
	arrive("bench-earlier-7")
	ready("here")
	<-ctx.Done()
	return nil
}

func (n *fakeNode) Submit(ctx context.Context, m message.Message) (message.Result, error) {
	result := n.SubmitBatch(ctx, []message.Message{m})[0]
	return result, result.Err
}

func (n *fakeNode) SubmitBatch(_ context.Context, messages []message.Message) (results []message.Result) {
	time.Sleep(oneWay)
	defer time.Sleep(oneWay)
	for _, m := range messages {
		i, _ := strconv.Atoi(m.ID[strings.LastIndex(m.ID, "-")+1:])
		if err := n.onSubmit(i); err != nil {
			results = append(results, message.Result{Err: err})
		} else {
			results = append(results, message.Result{Status: n.store(i, m)})
		}
	}
	return results
}

func (n *fakeNode) store(i int, m message.Message) message.Status {
	n.mu.Lock()
	defer n.mu.Unlock()
	now := time.Now().Add(n.ahead)
	created := now.Add(time.Millisecond - 1).Truncate(time.Millisecond)
	due, _ := m.Due.Time()
	if delay, relative := m.Due.Delay(); relative {
		due = created.Add(delay)
	}
	n.waiting[m.Ref()], n.keys[m.OrderKey] = nil, true
	for _, late := range n.deliveries(i) {
		n.waiting[m.Ref()] = append(n.waiting[m.Ref()], time.AfterFunc(max(due.Sub(now), 0)+late, func() {
			n.mu.Lock()
			defer n.mu.Unlock()
			delete(n.waiting, m.Ref())
			n.arrive(m.ID)
		}))
	}
	return message.Status{CreatedAt: created, DueAt: due}
}

func (n *fakeNode) Get(context.Context, message.Ref) (message.Status, error) { return n.status, nil }

func (n *fakeNode) Cancel(ctx context.Context, ref message.Ref, options message.CancelOptions) (message.Status, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if err := errors.Join(ctx.Err(), n.cancelErr); err != nil {
		return message.Status{}, err
	}
	timers, known := n.waiting[ref]
	for _, timer := range timers {
		timer.Stop()
	}
	delete(n.waiting, ref)
	if options.Remember > 0 {
		n.remembered++
	} else if !known {
		return message.Status{}, message.ErrNotFound
	}
	return message.Status{}, nil
}

// except delivers some messages otherwise.
func except(odd map[int][]time.Duration) func(int) []time.Duration {
	return func(i int) []time.Duration {
		if deliveries, ok := odd[i]; ok {
			return deliveries
		}
		return []time.Duration{punctual}
	}
}

func TestLatenessIsFreeOfTheClocksDifference(t *testing.T) {
	for _, ahead := range []time.Duration{0, time.Hour + 400*time.Microsecond, -90 * time.Second} {
		simulate(t, ahead.String(), func(t *testing.T, n *fakeNode) {
			n.ahead, n.OrderKeys = ahead, 7
			report, err := n.Run(t.Context())
			require.NoError(t, err)
			assert.Less(t, report.ClockErrorMs, 0.2)
			assert.InDelta(t, ms(ahead), report.ClockAheadMs, report.ClockErrorMs)
			assert.InDelta(t, 3, report.Lateness.Min, report.ClockErrorMs)
			assert.InDelta(t, 3, report.Lateness.Max, report.ClockErrorMs)
			assert.Equal(t, []Bucket{{UpToMs: 5, Count: 1000}}, report.Histogram)
			assert.InDelta(t, 1000, report.AcceptedPerSecond, 5)
			assert.InDelta(t, 1000, report.ArrivedPerSecond, 5)
			assert.Zero(t, report.AcceptedLate)
			assert.Len(t, n.keys, 1+7)
			assert.Empty(t, n.waiting)
		})
	}
	simulate(t, "a clock that is set forward", func(t *testing.T, n *fakeNode) {
		n.Callers, n.onSubmit = 1, func(i int) error {
			if i == 500 {
				n.ahead = 100 * time.Millisecond
			}
			return nil
		}
		report, err := n.Run(t.Context())
		require.NoError(t, err, "none was early")
		assert.InDelta(t, 50, report.ClockErrorMs, 1)
	})
}

func TestClocksThatDisagreeAreAllCovered(t *testing.T) {
	at := time.UnixMilli(1e12)
	got := intersect([]clockBounds{boundsOf(0, time.Millisecond, at), boundsOf(0, time.Millisecond, at.Add(time.Second))})
	since := time.Duration(at.UnixNano())
	assert.Equal(t, clockBounds{earliest: since - 2*time.Millisecond, latest: since + time.Second}, got)
}

func TestAStallCountsAgainstEveryMessageBehindIt(t *testing.T) {
	simulate(t, "steady", func(t *testing.T, n *fakeNode) {
		n.Callers, n.Batch, n.onSubmit = 1, 1, func(i int) error {
			if i == 100 {
				time.Sleep(10 * time.Second)
			}
			return nil
		}
		report, err := n.Run(t.Context())
		require.NoError(t, err)
		assert.Equal(t, 900, report.AcceptedLate)
		assert.Equal(t, Bucket{UpToMs: 10_000, Count: 900}, report.Histogram[len(report.Histogram)-1])
		assert.InDelta(t, 8003, report.Lateness.Max, 1)
		assert.Less(t, report.AcceptedPerSecond, 100.0)
	})
}

func TestABurstIsTimedFromItsInstant(t *testing.T) {
	simulate(t, "a drain that outlasts the wait", func(t *testing.T, n *fakeNode) {
		n.Rate, n.deliveries = 0, func(i int) []time.Duration { return []time.Duration{time.Duration(i%1000+1) * 20 * time.Millisecond} }
		report, err := n.Run(t.Context())
		require.NoError(t, err)
		assert.InDelta(t, 50, report.ArrivedPerSecond, 0.1)
		assert.Greater(t, report.AcceptedPerSecond, 50_000.0)
		l := report.Lateness
		assert.InDeltaSlice(t, []float64{20, 10_000, 18_000, 19_800, 19_980, 20_000}, []float64{l.Min, l.P50, l.P90, l.P99, l.P999, l.Max}, 1)
	})
}

func TestEarlyAndMissingFailARunAndRepeatsDoNot(t *testing.T) {
	simulate(t, "early", func(t *testing.T, n *fakeNode) {
		n.deliveries = except(map[int][]time.Duration{5: {-time.Millisecond}, 6: {0}})
		report, err := n.Run(t.Context())
		assert.EqualError(t, err, "1 of 1000 messages arrived before their due time")
		assert.Equal(t, 1, report.Early)
	})
	simulate(t, "missing", func(t *testing.T, n *fakeNode) {
		n.deliveries = except(map[int][]time.Duration{5: nil, 6: nil, 7: {punctual, punctual}})
		report, err := n.Run(t.Context())
		assert.Regexp(t, "^2 of 1000 messages are missing; the first is bench-.*-5, and the node has it as scheduled", err)
		assert.Equal(t, []int{998, 2, 2}, []int{report.Arrived, report.Missing, report.Cancelled})
		assert.Empty(t, n.waiting)
	})
	simulate(t, "repeated", func(t *testing.T, n *fakeNode) {
		n.deliveries = except(map[int][]time.Duration{999: {punctual, 500 * time.Millisecond}})
		report, err := n.Run(t.Context())
		require.NoError(t, err)
		assert.Equal(t, []int{1000, 1}, []int{report.Arrived, report.Repeated})
		assert.Less(t, report.Lateness.Max, 4.0)
	})
}

func TestARunThatIsCutShortLeavesNothingWaiting(t *testing.T) {
	simulate(t, "interrupted", func(t *testing.T, n *fakeNode) {
		ctx, interrupt := context.WithCancel(t.Context())
		n.OrderKeys, n.onSubmit = 3, func(i int) error {
			if i == 505 {
				interrupt()
			}
			return nil
		}
		report, err := n.Run(ctx)
		assert.ErrorIs(t, err, ErrInterrupted)
		assert.Equal(t, []int{510, 0}, []int{report.Cancelled, report.Missing})
		assert.Empty(t, n.waiting)
	})
	simulate(t, "a submit fails", func(t *testing.T, n *fakeNode) {
		failure := &client.Error{MaybeApplied: true}
		n.onSubmit = func(i int) error { return map[int]error{505: failure}[i] }
		report, err := n.Run(t.Context())
		assert.ErrorIs(t, err, failure)
		assert.Equal(t, []int{509, 1}, []int{report.Cancelled, n.remembered})
		assert.Empty(t, n.waiting)
	})
	simulate(t, "or says what it left", func(t *testing.T, n *fakeNode) {
		n.Started = func(string) { n.cancelErr = io.EOF }
		n.onSubmit = func(i int) error { return map[int]error{505: message.ErrQuota}[i] }
		_, err := n.Run(t.Context())
		assert.ErrorContains(t, err, "up to 509 messages are left in delayd-bench, with ids that start bench-")
	})
}

func TestNoLoadFollowsAFirstMessageThatDoesNotArrive(t *testing.T) {
	for want, c := range map[string]struct {
		status message.Status
		within time.Duration
	}{
		"can't deliver a first message of delayd-bench: no topic": {message.Status{LastError: "no topic"}, time.Second},
		"but not to here": {message.Status{State: message.Delivered}, 4 * time.Second},
		"is not paused":   {message.Status{State: message.Scheduled}, 16 * time.Second},
	} {
		simulate(t, want, func(t *testing.T, n *fakeNode) {
			n.status, n.deliveries = c.status, func(int) []time.Duration { return nil }
			start := time.Now()
			report, err := n.Run(t.Context())
			assert.ErrorContains(t, err, want)
			assert.Nil(t, report)
			assert.Less(t, time.Since(start), c.within)
			assert.Empty(t, n.waiting)
		})
	}
}

func TestTheWebhookTakesNoOtherTopicsMessage(t *testing.T) {
	for topic, want := range map[string]int{TopicPrefix: http.StatusNoContent, "orders": http.StatusServiceUnavailable} {
		request, answer, arrived := httptest.NewRequest(http.MethodPost, "/", nil), httptest.NewRecorder(), false
		request.Header.Set("Delayd-Topic", topic)
		webhook(TopicPrefix, func(string) { arrived = true })(answer, request)
		assert.Equal(t, want, answer.Code)
		assert.Equal(t, topic == TopicPrefix, arrived)
	}
}
