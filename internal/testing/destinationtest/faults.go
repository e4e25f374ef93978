package destinationtest

import (
	"context"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/testing/sendtest"
	"github.com/delayd/delayd/message"
)

func aFailureHoldsBackOnlyItsOwnKey(f *fixture) {
	var mended atomic.Bool
	destination := f.open("1", func() Answer {
		if mended.Load() {
			return Accept
		}
		return Fail
	})
	batch := sendtest.Batch(f.topic, "k", "k", "k", "other", "other", "")
	outcomes := sendtest.Send(f, destination, batch)
	f.assertVerdicts(outcomes, message.Accepted, message.Failed, message.Skipped, message.Accepted, message.Accepted, message.Accepted)
	assert.Error(f, outcomes[1].Err)
	require.ElementsMatch(f, []string{"0", "3", "4", "5"}, ids(f.arrivals(4)))

	mended.Store(true)
	sendtest.Deliver(f, destination, batch[1:3])
	assert.Equal(f, []string{"1", "2"}, ids(f.arrivals(6)[4:]))
}

func aKeyGoesOnPastARefusal(f *fixture) {
	outcomes := sendtest.Send(f, f.open("1", always(Refuse)), sendtest.Batch(f.topic, "k", "k", "k"))
	f.assertVerdicts(outcomes, message.Accepted, message.Refused, message.Accepted)
	assert.Error(f, outcomes[1].Err)
	assert.False(f, outcomes[1].MaybeSent)
	assert.Equal(f, []string{"0", "2"}, ids(f.arrivals(2)))
}

func aBusyServerIsUnavailable(f *fixture) {
	outcomes := sendtest.Send(f, f.open("0", always(Busy)), sendtest.Batch(f.topic, "k", "k"))
	f.assertVerdicts(outcomes, message.Unavailable, message.Skipped)
	assert.Error(f, outcomes[0].Err)
	assert.Empty(f, f.arrivals(0))
}

func aLostAnswerIsMaybeSent(f *fixture) {
	batch := sendtest.Batch(f.topic, "k", "k")
	outcomes := sendtest.Send(f, f.open("0", always(HangUp)), batch)
	kept := ids(f.arrivals(1))
	for i, outcome := range outcomes {
		// The second may have shared the first one's request.
		if slices.Contains(kept, batch[i].ID) {
			assert.Equal(f, message.Unavailable, outcome.Verdict, "index %d", i)
			assert.True(f, outcome.MaybeSent, "the server has index %d, but a cancel would be told that it was not sent", i)
		} else {
			assert.Equal(f, message.Skipped, outcome.Verdict, "index %d", i)
		}
	}
}

func aHangingKeyHoldsUpNoOther(f *fixture) {
	destination, reached, release := f.openHanging("0")
	batch := sendtest.Batch(f.topic, strings.Split("abcdefgh", "")...)
	call := sendtest.Start(f.Context(), f, destination, batch)
	sendtest.Receive(f, reached)
	// A key on the same queue may share the request that hangs, so one other key is enough.
	assert.Eventually(f, func() bool { return slices.ContainsFunc([]int{1, 2, 3, 4, 5, 6, 7}, call.Reported) },
		sendtest.Patience, time.Millisecond, "no other key was reported while the first hung")
	release()
	f.assertVerdicts(call.Wait(), slices.Repeat([]message.Verdict{message.Accepted}, len(batch))...)
}

func theContextsEndSkipsOnlyWhatWaits(f *fixture) {
	destination, reached, release := f.openHanging("0")
	batch := sendtest.Batch(f.topic, "k", "k")
	for i := range batch {
		batch[i].Body = make([]byte, 600<<10) // Too large to share a request.
	}
	ctx, cancel := context.WithCancel(f.Context())
	call := sendtest.Start(ctx, f, destination, batch)
	sendtest.Receive(f, reached)

	cancel()
	assert.Equal(f, message.Skipped, call.Outcome(1).Verdict)
	assert.False(f, call.Reported(0), "what has started must run on")
	release()
	assert.Equal(f, message.Accepted, call.Wait()[0].Verdict)
	assert.Equal(f, []string{"0"}, ids(f.arrivals(1)))
}
