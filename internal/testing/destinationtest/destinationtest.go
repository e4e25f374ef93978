// Package destinationtest is the conformance suite of [dispatch.Destination]. Every kind of
// destination runs it: a test describes the kind as a [Subject], and calls [Run].
package destinationtest

import (
	"context"
	"crypto/rand"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/dispatch"
	"github.com/delayd/delayd/internal/testing/sendtest"
	"github.com/delayd/delayd/message"
)

// Subject is a kind of destination under test.
type Subject struct {
	// Serve starts what the destination sends to, such as a broker or an HTTP server, and returns
	// its address. The server has the topic, with several queues if it has queues at all. It
	// decodes each request, calls receive, and answers as that says.
	Serve func(tb testing.TB, topic string, receive Receiver) (addr string)
	// Open returns a destination that sends to addr.
	Open func(tb testing.TB, addr string) dispatch.Destination
	// DownAddr is the address for the test of an outage, such as a path that can't be written. If it
	// is empty, the test uses a HOST:PORT that refuses connections.
	DownAddr string
	// Omits names the fields of [message.Message] that this kind doesn't carry. Due, Room, TTL and
	// Queue need not be named: they are instructions to delayd, and no kind carries them.
	Omits []string
	// OneID says that a message's SourceID, if it has one, arrives in the place of its DeliveryID.
	OneID bool
}

// Receiver is given the deliveries of one request, each with its message, DeliveryID and DueAt.
// It may block, and is safe for concurrent use.
type Receiver func(request ...message.Delivery) Answer

// Answer is what a server does with a request.
type Answer int

// The answers.
const (
	// Accept confirms the request.
	Accept Answer = iota
	// Fail answers with an error that may be a message's fault, and that a retry may overcome.
	// It must be one from which the destination knows that nothing was stored.
	Fail
	// Refuse answers that the request will never be taken.
	Refuse
	// Busy answers that the server takes nothing at the moment.
	Busy
	// HangUp keeps the messages, and closes the connection without an answer.
	HangUp
)

// cases need only a server that accepts everything.
var cases = map[string]func(*fixture){
	"EachIndexIsReportedOnceAndArrivesOnce": eachIndexIsReportedOnceAndArrivesOnce,
	"AKeyArrivesInOrder":                    aKeyArrivesInOrder,
	"EveryFieldArrives":                     everyFieldArrives,
	"ARepeatHasTheSameDeliveryID":           aRepeatHasTheSameDeliveryID,
	"AMessageArrivesWholeOrIsRefused":       aMessageArrivesWholeOrIsRefused,
	"ATopicArrivesWholeOrIsRefused":         aTopicArrivesWholeOrIsRefused,
	"NothingStartsAfterTheContextHasEnded":  nothingStartsAfterTheContextHasEnded,
	"AnOutageIsUnavailable":                 anOutageIsUnavailable,
}

// faultCases need a server that answers as its [Receiver] says.
var faultCases = map[string]func(*fixture){
	"AFailureHoldsBackOnlyItsOwnKey":   aFailureHoldsBackOnlyItsOwnKey,
	"AKeyGoesOnPastARefusal":           aKeyGoesOnPastARefusal,
	"ABusyServerIsUnavailable":         aBusyServerIsUnavailable,
	"ALostAnswerIsMaybeSent":           aLostAnswerIsMaybeSent,
	"AHangingKeyHoldsUpNoOther":        aHangingKeyHoldsUpNoOther,
	"TheContextsEndSkipsOnlyWhatWaits": theContextsEndSkipsOnlyWhatWaits,
}

// Run runs the whole suite.
func Run(t *testing.T, subject Subject) {
	run(t, subject, cases)
	run(t, subject, faultCases)
}

// RunWithoutFaults is for a real broker, or anything else that can't be told how to answer. The
// subject's Serve calls receive for each message that it reads back, and ignores the answer.
func RunWithoutFaults(t *testing.T, subject Subject) { run(t, subject, cases) }

func run(t *testing.T, subject Subject, tests map[string]func(*fixture)) {
	for name, test := range tests {
		t.Run(name, func(t *testing.T) { test(newFixture(t, subject)) })
	}
}

// fixture is one test's topic, and what its server has kept.
type fixture struct {
	testing.TB
	subject Subject
	topic   string

	mu   sync.Mutex
	kept []message.Delivery
}

func newFixture(tb testing.TB, subject Subject) *fixture {
	return &fixture{TB: tb, subject: subject, topic: "suite-" + rand.Text()}
}

// open starts a server, and returns a destination that sends to it. The server gives answer to
// the request that holds the id, and accepts all others.
func (f *fixture) open(id string, answer func() Answer) dispatch.Destination {
	addr := f.subject.Serve(f.TB, f.topic, func(request ...message.Delivery) Answer {
		given := Accept
		if slices.Contains(ids(request), id) {
			given = answer()
		}
		if given == Accept || given == HangUp {
			f.mu.Lock()
			defer f.mu.Unlock()
			f.kept = append(f.kept, request...)
		}
		return given
	})
	return f.subject.Open(f.TB, addr)
}

func always(answer Answer) func() Answer { return func() Answer { return answer } }

func (f *fixture) openHealthy() dispatch.Destination { return f.open("", always(Accept)) }

// openHanging returns a destination whose server holds the request with the id. It closes reached
// when that request comes, and accepts it once release is called.
func (f *fixture) openHanging(id string) (_ dispatch.Destination, reached <-chan struct{}, release func()) {
	held, release := context.WithCancel(f.Context())
	came := make(chan struct{})
	announce := sync.OnceFunc(func() { close(came) })
	return f.open(id, func() Answer {
		announce()
		<-held.Done()
		return Accept
	}), came, release
}

// arrivals waits until the server has kept at least count messages, and returns all that it has.
func (f *fixture) arrivals(count int) []message.Delivery {
	f.Helper()
	kept := func() []message.Delivery {
		f.mu.Lock()
		defer f.mu.Unlock()
		return slices.Clone(f.kept)
	}
	require.Eventually(f, func() bool { return len(kept()) >= count }, sendtest.Patience, time.Millisecond,
		"fewer than %d messages arrived", count)
	return kept()
}

func ids(deliveries []message.Delivery) []string {
	var all []string
	for _, delivery := range deliveries {
		all = append(all, delivery.ID)
	}
	return all
}
