package relay

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/redisstore"
	"github.com/delayd/delayd/internal/rocketmq/mqgroup"
	"github.com/delayd/delayd/internal/rocketmq/protocol"
	"github.com/delayd/delayd/message"
)

func (r *rig) awaitRelease() { r.await("the hold to end", func() bool { return !r.relay.Holding() }) }

func (r *rig) awaitLog(text string) {
	r.await(text, func() bool { return strings.Contains(r.log.String(), text) })
}

func (r *rig) submit(id string) {
	require.NoError(r, r.store.Submit(r.Context(), message.Message{ID: id, Topic: "orders", Due: message.After(0)})[0].Err)
}

func TestAHoldBeginsByItselfASecondAfterTheLastGoodLook(t *testing.T) {
	now := time.Now()
	h := hold{queues: map[mqgroup.Queue]queueHold{{QueueId: 0}: {appliedUpTo: now}, {QueueId: 1}: {waived: true}}}
	assert.False(t, h.isOn(now.Add(time.Second)))
	assert.True(t, h.isOn(now.Add(1001*time.Millisecond)))
	assert.True(t, h.isOn(now.Add(time.Hour)), "a node that was frozen")
}

func TestOnlyTimeInWhichTheRelayDoesNotGainCountsAgainstTheHold(t *testing.T) {
	for name, c := range map[string]struct {
		read, stored int64
		permanent    bool
	}{
		"a long backlog": {30_000, 1000, false},
		"overload":       {30_000, 29_000, true},
		"a stuck reader": {0, 0, true},
	} {
		start := time.Now()
		p := progress{at: start, end: 1e9}
		for second := range int64(600) {
			p.note(start.Add(time.Duration(second)*time.Second), second*c.read, 1e9+second*c.stored)
			require.Equal(t, c.permanent && second >= 30, p.hasTimedOut(30*time.Second), "%s, at %d s", name, second)
		}
	}
}

func TestTheRelaysTopicsAreHeldThroughARedisOutageUntilTheBacklogIsRead(t *testing.T) {
	r := newRig(t)
	r.relay.settings.Hold = time.Millisecond // The outage outlasts it.
	r.store.fault.Store(&redisstore.ErrUnavailable)
	r.send(1, "x", "DELAYD_CANCEL=a")
	r.run()
	r.await("many looks at Redis", func() bool { return r.store.pings.Load() >= 15 })
	assert.True(t, r.relay.Holds("orders"))
	assert.False(t, r.relay.Holds("payroll"))

	r.store.fault.Store(nil)
	r.awaitRelease()
	r.awaitCount(Remembered, 1)
}

func TestWhileRedisIsFullTheCancelsBehindTheWaitingMessagesAreAppliedAndTheRestCanGo(t *testing.T) {
	r := newRig(t)
	r.submit("a")
	r.store.fault.Store(&redisstore.ErrFull)
	for range 300 { // more than a batch
		r.send(0, "x", toOrders)
	}
	r.send(0, "x", "DELAYD_CANCEL=a")
	r.send(0, "x", "DELAYD_CANCEL=unknown")
	r.run()
	r.awaitRelease()
	assert.Equal(t, message.Cancelled, r.get("a").State)
}

func TestAnotherNodeAppliesTheCancelsThatAFrozenReaderLeaves(t *testing.T) {
	r := newRig(t)
	r.submit("a")
	r.send(0, "x", toOrders)
	r.send(0, "x", "DELAYD_CANCEL=a")
	r.watch()
	r.awaitRelease()
	assert.Equal(t, message.Cancelled, r.get("a").State)

	// The next message could be stored, and leave, before a new reader had got to its cancel.
	r.send(0, "x", toOrders+"DELAYD_ID=b")
	r.send(0, "x", "DELAYD_CANCEL=b")
	pings := r.store.pings.Load()
	r.await("many more looks", func() bool { return r.store.pings.Load() > pings+20 })
	assert.True(t, r.relay.Holding())
}

func TestTheHoldNeedsNoRightToAskForOffsets(t *testing.T) {
	r := newRig(t)
	r.refuse(protocol.RequestMinOffset, protocol.RequestMaxOffset, protocol.RequestOffsetAtTime)
	r.submit("a")
	r.send(1, "x", "DELAYD_CANCEL=a")
	r.watch()
	r.awaitRelease()
	assert.Equal(t, message.Cancelled, r.get("a").State)
}

func TestAnInboxThatMayNotBeReadHoldsAndNamesTheRight(t *testing.T) {
	r := newRig(t)
	r.refuse(protocol.RequestMaxOffset, protocol.RequestPull)
	r.watch()
	r.awaitLog("needs the right Sub on the topic order-inbox and on the group relay")
	assert.True(t, r.relay.Holding())
}

func TestAHoldNeverEndsInSilence(t *testing.T) {
	r := newRig(t)
	r.relay.settings.Hold = time.Second
	r.refuse(protocol.RequestMaxOffset, protocol.RequestPull)
	r.watch()
	r.awaitRelease()
	assert.Contains(t, r.log.String(), `level=ERROR msg="due messages no longer wait`)
}

func TestReadingAheadKeepsAChangedMessageFromGoingOutAtItsOldTime(t *testing.T) {
	r := newRigWithRejects(t)
	for _, id := range []string{"moved", "replaced", "kept"} {
		r.submit(id)
	}
	r.store.fault.Store(&redisstore.ErrFull)
	for queue := range 2 {
		for range 300 { // more than a batch
			r.send(queue, "x", toOrders)
		}
	}
	r.send(1, "x", "DELAYD_RESCHEDULE=moved;DELAYD_DELAY=1ms")
	r.send(0, "x", "DELAYD_RESCHEDULE=moved;DELAYD_DELAY=5h")
	r.send(0, "second", toOrders+"DELAYD_REPLACE=replaced")
	r.send(0, "x", toOrders+"DELAYD_REPLACE=kept;TAGS=a|b")
	r.run()
	r.awaitRelease()
	moved := r.get("moved")
	assert.WithinDuration(t, time.Now().Add(5*time.Hour), moved.DueAt, time.Hour)
	assert.Equal(t, message.Cancelled, r.get("replaced").State)
	assert.Equal(t, message.Scheduled, r.get("kept").State, "its replacement will be rejected")

	r.store.fault.Store(nil)
	r.awaitCount(Invalid, 1)
	assert.Equal(t, moved, r.get("moved"))
	assert.Equal(t, "second", string(r.get("replaced").Body))
	r.await("every request", func() bool { return r.relay.Status().Accepted == 603 })
	assert.Equal(t, map[Outcome]int{Scheduled: 600, Superseded: 1, Rescheduled: 1, Replaced: 1, Invalid: 1}, r.outcomes())
}
