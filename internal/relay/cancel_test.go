package relay

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/message"
)

func TestAMessageThatComesAfterItsCancelIsARejectThatCanBeSentAgain(t *testing.T) {
	r := newRigWithRejects(t)
	r.handle(stored(time.Now(), "x", "DELAYD_CANCEL=a"), stored(time.Now(), "x", toOrders+"DELAYD_ID=a"))
	assert.Zero(t, r.waiting())
	assert.Equal(t, []uint64{1, 1}, []uint64{r.relay.Count(Remembered), r.relay.Count(Overtaken)})
	require.Len(t, r.reasons(), 1)
	assert.Contains(t, r.reasons()[0], `a cancel of the id "a" came first`)

	r.handle(r.rejectAgain(0))
	assert.Equal(t, 1, r.waiting())
}

func TestARememberedCancelReachesOnlyItsTopicOrTheRelays(t *testing.T) {
	r := newRigWithRejects(t)
	r.handle(stored(time.Now(), "x", "DELAYD_CANCEL=any"), stored(time.Now(), "x", "DELAYD_CANCEL=one;DELAYD_TOPIC=orders"))
	for _, c := range []struct {
		id, topic string
		want      message.State
	}{
		{"any", "orders", message.Cancelled},
		{"any", "payroll", message.Scheduled},
		{"one", "orders", message.Cancelled},
		{"one", "order-mail", message.Scheduled},
	} {
		result := r.store.Submit(t.Context(), message.Message{ID: c.id, Topic: c.topic, Due: message.After(time.Hour)})[0]
		assert.Equal(t, c.want, result.State, c)
	}
}

func TestARedeliveredCancelHarmsNoLaterMessageWithItsID(t *testing.T) {
	r := newRigWithRejects(t)
	then := time.Now().Add(-2 * time.Hour)
	submit, cancel := stored(then, "x", toOrders+"DELAYD_ID=a"), stored(then, "x", "DELAYD_CANCEL=a")
	for range 2 {
		r.handle(submit, cancel)
	}
	assert.Equal(t, message.Cancelled, r.get("a").State)
	assert.Empty(t, r.reasons())

	_, _, err := r.store.Replace(t.Context(), message.Message{ID: "a", Topic: "orders", Due: message.After(time.Hour)})
	require.NoError(t, err)
	r.handle(stored(then.Add(time.Millisecond), "x", toOrders+"DELAYD_ID=b"))
	r.handle(cancel, stored(then, "x", "DELAYD_CANCEL=b"))
	assert.Equal(t, 2, r.waiting())
	assert.EqualValues(t, 2, r.relay.Count(Outdated))

	r.handle(stored(time.Now(), "x", "DELAYD_CANCEL=a"), stored(time.Now(), "x", "DELAYD_CANCEL=b"))
	assert.Zero(t, r.waiting(), "a new cancel still works")
}

func TestWithinAMillisecondACancelHitsOnlyWhatCameBeforeIt(t *testing.T) {
	r := newRigWithRejects(t)
	now := time.Now()
	first, cancel := stored(now, "first", toOrders+"DELAYD_ID=a"), stored(now, "x", "DELAYD_CANCEL=a")
	second, unnamed := stored(now, "second", toOrders+"DELAYD_ID=a"), stored(now, "x", toOrders)
	r.handle(first, cancel, second)
	r.handle(unnamed)
	r.handle(stored(now, "x", "DELAYD_CANCEL="+unnamed.MsgId))
	assert.Empty(t, r.reasons())

	r.renew()
	r.handle(cancel, second)
	assert.Equal(t, 1, r.waiting())
	assert.Equal(t, "second", string(r.get("a").Body))
}

func TestAfterACancelOnlyATrueRetryIsDropped(t *testing.T) {
	r := newRigWithRejects(t)
	first := stored(time.Now().Add(-time.Minute), "x", toOrders+"DELAYD_ID=a")
	r.handle(first, stored(time.Now(), "x", "DELAYD_CANCEL=a"))
	first.StoreTimestamp = time.Now().UnixMilli()
	r.handle(first)
	assert.Empty(t, r.reasons(), "its client's own retry")

	r.handle(stored(time.Now(), "x", toOrders+"DELAYD_ID=a"))
	require.Len(t, r.reasons(), 1)
	assert.Contains(t, r.reasons()[0], "may be a retry")
	assert.Zero(t, r.waiting())
	r.handle(r.rejectAgain(0))
	assert.Equal(t, 1, r.waiting())
}

func TestACancelThatComesTooLateIsAReject(t *testing.T) {
	r := newRigWithRejects(t)
	r.handle(stored(time.Now().Add(-2*time.Hour), "x", toOrders+"DELAYD_ID=a"))
	r.claim()
	r.handle(stored(time.Now(), "x", "DELAYD_CANCEL=a"))
	require.Len(t, r.reasons(), 1)
	assert.Contains(t, r.reasons()[0], `too late: message "a" is being delivered`)
	assert.EqualValues(t, 1, r.relay.Count(TooLate))
}

func TestACancelReachesOnlyTheRelaysTopicsAndTheMessageThatItNames(t *testing.T) {
	r := newRigWithRejects(t)
	require.NoError(t, r.store.Submit(t.Context(), message.Message{ID: "a", Topic: "payroll", Due: message.After(time.Hour)})[0].Err)
	request := func(properties string) { r.handle(stored(time.Now(), "x", properties)) }
	request(toOrders + "DELAYD_ID=b;DELAYD_ORDER_KEY=1")
	request(toOrders + "DELAYD_ID=b;DELAYD_ORDER_KEY=2")
	request(toOrders + "DELAYD_ID=4711")
	request("DELAYD_TOPIC=order-mail;DELAYD_DELAY=1h;DELAYD_ID=4711")
	for _, cancel := range []string{"a", "a;DELAYD_TOPIC=payroll", "b", "4711"} {
		request("DELAYD_CANCEL=" + cancel)
	}
	assert.Equal(t, 5, r.waiting())
	require.Len(t, r.reasons(), 3)
	assert.Contains(t, r.reasons()[0], `the relay doesn't serve "payroll"`)
	assert.Contains(t, r.reasons()[1], "ambiguous id")
	assert.Contains(t, r.reasons()[2], "say which with DELAYD_TOPIC")

	request("DELAYD_CANCEL=b;DELAYD_ORDER_KEY=1")
	request("DELAYD_CANCEL=4711;DELAYD_TOPIC=orders")
	assert.Equal(t, []string{"2", "order-mail"}, []string{r.get("b").OrderKey, r.get("4711").Topic})
}

func TestReadingAheadNeverCancelsTheNextUseOfAnID(t *testing.T) {
	r := newRigWithRejects(t)
	now := time.Now()
	r.handle(stored(now, "first", toOrders+"DELAYD_ID=a"))
	cancel := stored(now.Add(time.Millisecond), "x", "DELAYD_CANCEL=a")

	// One node reads ahead to the cancel. Just after its lookup, the node that reads the inbox gets there too.
	r.store.afterLookup.Store(new(func() { r.handle(cancel, stored(now.Add(2*time.Millisecond), "second", toOrders+"DELAYD_ID=a")) }))
	r.relay.changeAll(t.Context(), []*request{r.relay.read(cancel, stamp{})}, r.relay.changeAhead)
	assert.Equal(t, message.Scheduled, r.get("a").State)
}
