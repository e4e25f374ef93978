package rocketmq_test

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/dispatch/rocketmq"
	"github.com/delayd/delayd/internal/rocketmq/devbroker"
	"github.com/delayd/delayd/internal/testing/sendtest"
	"github.com/delayd/delayd/message"
)

func TestABatchTakesAsFewRequestsAsItsQueuesAndSizeAllow(t *testing.T) {
	t.Parallel()
	var manyKeys []string
	for i := range 256 {
		manyKeys = append(manyKeys, fmt.Sprint("order-", i))
	}
	for name, test := range map[string]struct {
		batch            []message.Delivery
		requests, queues int
	}{
		"no keys":        {sendtest.Unkeyed(topic, 256), 1, 1},
		"many keys":      {sendtest.Batch(topic, manyKeys...), 4, 4},
		"bulky, no keys": {bulky("", "", ""), 3, 3},
		"bulky, one key": {bulky("k", "k", "k"), 3, 1},
	} {
		var requests atomic.Int32
		b := startBroker(t, devbroker.Options{Queues: 4, OnSend: func(context.Context, []devbroker.Message) devbroker.Fault {
			requests.Add(1)
			return devbroker.Fault{}
		}})
		sendtest.Deliver(t, connect(t, never, b.addr), test.batch)

		queues := make(map[int]bool)
		for _, m := range b.Messages(topic) {
			queues[m.Queue] = true
		}
		assert.EqualValues(t, test.requests, requests.Load(), name)
		assert.Len(t, queues, test.queues, name)
	}
}

func TestEachCodeHasItsVerdictAfterOneRequest(t *testing.T) {
	t.Parallel()
	for code, want := range map[int]message.Verdict{
		1: failed, 2: unavailable, 13: refused, 14: unavailable, 16: unavailable, 17: unavailable, 29: unavailable, 99: failed,
	} {
		var requests atomic.Int32
		destination, _ := faulty(t, never, func([]string) devbroker.Fault {
			requests.Add(1)
			return devbroker.Fault{Code: code}
		})
		outcome := sendtest.Send(t, destination, sendtest.Unkeyed(topic, 1))[0]
		assert.Equal(t, want, outcome.Verdict, "code %d", code)
		assert.Equal(t, want == failed, outcome.MaybeSent, "code %d", code)
		assert.Equal(t, devbroker.DefaultName, outcome.Endpoint)
		assert.ErrorContains(t, outcome.Err, fmt.Sprintf("code %d:", code))
		assert.EqualValues(t, 1, requests.Load(), "code %d", code)
	}
}

func TestAllOfARequestWithNoConfirmationMayBeSent(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		fault   devbroker.Fault
		timeout time.Duration
		cause   string
	}{
		"disk flush":     {devbroker.Fault{Store: true, Code: 10}, never, "flush to disk timed out"},
		"no slave":       {devbroker.Fault{Store: true, Code: 11}, never, "slave is not available"},
		"slow slave":     {devbroker.Fault{Store: true, Code: 12}, never, "copy to its slave timed out"},
		"time-out":       {devbroker.Fault{Store: true, Hang: true}, brief, "no answer"},
		"cut connection": {devbroker.Fault{Store: true, Cut: true}, never, "no answer"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			destination, b := faulty(t, test.timeout, func([]string) devbroker.Fault { return test.fault })
			for _, outcome := range sendtest.Send(t, destination, sendtest.Batch(topic, "k", "k", "")) {
				assert.Equal(t, unavailable, outcome.Verdict)
				assert.True(t, outcome.MaybeSent)
				assert.Equal(t, devbroker.DefaultName, outcome.Endpoint)
				assert.ErrorContains(t, outcome.Err, test.cause)
			}
			require.Eventually(t, func() bool { return len(b.storedIDs()) > 0 }, sendtest.Patience, time.Millisecond)
			assert.Equal(t, []string{"0", "1", "2"}, b.storedIDs())
		})
	}
}

func TestACertainFailureBlamesOnlyTheFirstOfEachKey(t *testing.T) {
	t.Parallel()
	destination, _ := faulty(t, never, func([]string) devbroker.Fault { return devbroker.Fault{Code: 2} })
	outcomes := sendtest.Send(t, destination, sendtest.Batch(topic, "a", "", "a", "b", "", "b"))
	assertVerdicts(t, outcomes, unavailable, unavailable, skipped, unavailable, unavailable, skipped)
}

// poison makes every request that holds the id fail.
func poison(id string, fault devbroker.Fault) func([]string) devbroker.Fault {
	return func(ids []string) devbroker.Fault {
		if slices.Contains(ids, id) {
			return fault
		}
		return devbroker.Fault{}
	}
}

func TestARefusedMessageTakesNoOtherWithIt(t *testing.T) {
	t.Parallel()
	destination, b := faulty(t, never, poison("2", devbroker.Fault{Code: 13}))
	outcomes := sendtest.Send(t, destination, sendtest.Batch(topic, "k", "", "k", "k", "", "k"))
	assertVerdicts(t, outcomes, accepted, accepted, refused, accepted, accepted, accepted)
	assert.Equal(t, []string{"0", "1", "3", "4", "5"}, b.storedIDs())
}

func TestAFailingMessageHoldsBackOnlyItsOwnKey(t *testing.T) {
	t.Parallel()
	destination, b := faulty(t, never, poison("2", devbroker.Fault{Code: 1, Remark: "message body size exceeded"}))
	outcomes := sendtest.Send(t, destination, sendtest.Batch(topic, "k", "", "k", "k", "other", "k"))
	assertVerdicts(t, outcomes, accepted, accepted, failed, skipped, accepted, skipped)
	assert.Equal(t, []string{"0", "1", "4"}, b.storedIDs())
}

func TestABatchThatMayBeStoredStaysSoWhenItIsSplit(t *testing.T) {
	t.Parallel()
	for name, later := range map[string]devbroker.Fault{"refused": {Code: 13}, "turned away": {Code: 14}, "failed": {Code: 1}} {
		destination, _ := faulty(t, never, func(ids []string) devbroker.Fault {
			if len(ids) == 4 {
				return devbroker.Fault{Code: 1, Store: true}
			}
			return poison("1", later)(ids)
		})
		for i, outcome := range sendtest.Send(t, destination, sendtest.Batch(topic, "k", "k", "k", "")) {
			assert.True(t, outcome.Verdict == accepted || outcome.MaybeSent && outcome.Verdict != skipped, "%s, index %d: %v", name, i, outcome)
		}
	}
}

func TestABrokerThatStoresWithoutConfirmingGetsOneMessageASecond(t *testing.T) {
	t.Parallel()
	var recovered atomic.Bool
	destination, b := faulty(t, never, func([]string) devbroker.Fault {
		if recovered.Load() {
			return devbroker.Fault{}
		}
		return devbroker.Fault{Code: 11, Store: true}
	})
	batch := sendtest.Unkeyed(topic, 10)
	sendtest.Send(t, destination, batch)
	start := time.Now()
	for range 20 {
		assertUnsent(t, sendtest.Send(t, destination, batch)[1], "slave is not available")
	}
	assert.LessOrEqual(t, len(b.storedIDs()), len(batch)+1+int(time.Since(start)/time.Second))

	recovered.Store(true)
	sendtest.DeliverEventually(t, destination, batch)
}

func TestOneUnconfirmedRequestDoesNotHoldUpTheNext(t *testing.T) {
	t.Parallel()
	var requests atomic.Int32
	destination, _ := faulty(t, never, func([]string) devbroker.Fault {
		if requests.Add(1) == 1 {
			return devbroker.Fault{Code: 10, Store: true}
		}
		return devbroker.Fault{}
	})
	batch := sendtest.Unkeyed(topic, 10)
	sendtest.Send(t, destination, batch)
	sendtest.Deliver(t, destination, batch)
	assert.EqualValues(t, 3, requests.Load(), "the failure, a trial, and the rest")
}

func TestABatchThatIsTooLargeForTheBrokerGoesInParts(t *testing.T) {
	t.Parallel()
	destination, b := faulty(t, never, func(ids []string) devbroker.Fault {
		if len(ids) > 2 {
			return devbroker.Fault{Code: 1}
		}
		return devbroker.Fault{}
	})
	sendtest.Deliver(t, destination, sendtest.Batch(topic, "k", "k", "k", "k", "k", "k", "k"))
	assert.Equal(t, []string{"0", "1", "2", "3", "4", "5", "6"}, b.storedIDs())
}

func TestSplittingEndsAtTheTimeoutAndBlamesNobodyUntried(t *testing.T) {
	t.Parallel()
	destination, _ := faulty(t, brief, func(ids []string) devbroker.Fault {
		return devbroker.Fault{Code: 13, Hang: len(ids) < 4}
	})
	outcomes := sendtest.Send(t, destination, sendtest.Unkeyed(topic, 4))
	assert.True(t, outcomes[0].MaybeSent, "the first half hung")
	assertUnsent(t, outcomes[3], "code 13")
}

func TestNoLaterRequestOvertakesAKeyThatMayHaveFailed(t *testing.T) {
	t.Parallel()
	destination, b := faulty(t, never, poison("1", devbroker.Fault{Code: 10}))
	outcomes := sendtest.Send(t, destination, bulky("k", "k", "other", "k"))
	assertVerdicts(t, outcomes, accepted, unavailable, accepted, skipped)
	assert.Equal(t, []string{"0", "2"}, b.storedIDs())
}

func TestABrokerThatTurnsARequestAwayGetsNoMoreOfTheBatch(t *testing.T) {
	t.Parallel()
	destination, b := faulty(t, never, poison("1", devbroker.Fault{Code: 14}))
	outcomes := sendtest.Send(t, destination, bulky("k", "k", "other", "k"))
	assertVerdicts(t, outcomes, accepted, unavailable, unavailable, skipped)
	assert.Equal(t, []string{"0"}, b.storedIDs())
}

func TestTheSecondHalfDoesNotOvertakeAFirstThatWasTurnedAway(t *testing.T) {
	t.Parallel()
	destination, b := faulty(t, never, func(ids []string) devbroker.Fault {
		return map[string]devbroker.Fault{"[0 1]": {Code: 13}, "[0]": {Code: 14}}[fmt.Sprint(ids)]
	})
	assertVerdicts(t, sendtest.Send(t, destination, sendtest.Batch(topic, "k", "k")), unavailable, skipped)
	assert.Empty(t, b.storedIDs())
}

func TestNothingStartsAfterTheContextHasEnded(t *testing.T) {
	t.Parallel()
	b := startBroker(t, devbroker.Options{})
	destination := connect(t, never, b.addr)
	batch := sendtest.Batch(topic, "k")
	sendtest.Deliver(t, destination, batch)

	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	for range 20 {
		assertVerdicts(t, sendtest.Start(ctx, t, destination, batch).Wait(), skipped)
	}
	assert.Len(t, b.storedIDs(), 1)
}

func TestTheContextsEndSkipsWhatWaitsAndSparesWhatHasStarted(t *testing.T) {
	t.Parallel()
	gate := newGate()
	defer gate.open()
	b := startBroker(t, devbroker.Options{OnSend: gate.onSend})
	ctx, cancel := context.WithCancel(t.Context())
	call := sendtest.Start(ctx, t, connect(t, never, b.addr), bulky("k", "k", "k"))

	sendtest.Receive(t, gate.reached)
	cancel()
	assert.Equal(t, skipped, call.Outcome(2).Verdict)
	assert.False(t, call.Reported(0))

	gate.open()
	assertVerdicts(t, call.Wait(), accepted, skipped, skipped)
	assert.Equal(t, []string{"0"}, b.storedIDs())
}

func TestCloseWaitsForWhatIsInFlight(t *testing.T) {
	t.Parallel()
	gate := newGate()
	defer gate.open()
	b := startBroker(t, devbroker.Options{OnSend: gate.onSend})
	cluster := newCluster(t, rocketmq.ClusterOptions{NameServers: []string{b.addr}, Timeout: never})
	destination := newDestination(t, rocketmq.Options{}, cluster)
	call := sendtest.Start(t.Context(), t, destination, sendtest.Unkeyed(topic, 1))
	sendtest.Receive(t, gate.reached)

	var closing sync.WaitGroup
	closing.Go(func() { assert.NoError(t, cluster.Close()) })
	require.EventuallyWithT(t, func(collect *assert.CollectT) {
		// A topic that the broker would refuse can't get stuck at the gate.
		late := sendtest.Send(t, newDestination(t, rocketmq.Options{Unchecked: true}, cluster), sendtest.Unkeyed("no such topic", 1))[0]
		assert.ErrorContains(collect, late.Err, "closed")
	}, sendtest.Patience, time.Millisecond)

	gate.open()
	closing.Wait()
	assertVerdicts(t, call.Wait(), accepted)
	assertUnsent(t, sendtest.Send(t, destination, sendtest.Unkeyed(topic, 1))[0], "closed")
}

func BenchmarkSend256Messages(b *testing.B) {
	destination := connect(b, never, startBroker(b, devbroker.Options{}).addr)
	batch := sendtest.Unkeyed(topic, 256)
	for i := range batch {
		batch[i].Body = make([]byte, 256)
	}
	for b.Loop() {
		destination.Send(b.Context(), batch, func(outcome message.Outcome, _ ...int) { assert.NoError(b, outcome.Err) })
	}
	b.ReportMetric(float64(b.N*len(batch))/b.Elapsed().Seconds(), "messages/s")
}
