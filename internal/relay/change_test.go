package relay

import (
	"fmt"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/apache/rocketmq-client-go/v2/primitive"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/message"
)

const replaceA = "DELAYD_TOPIC=orders;DELAYD_REPLACE=a;"

// outcomes returns the counts that are not zero.
func (r *rig) outcomes() map[Outcome]int {
	counts := map[Outcome]int{}
	for _, outcome := range Outcomes() {
		if count := r.relay.Count(outcome); count > 0 {
			counts[outcome] = int(count)
		}
	}
	return counts
}

// dueAfter is the due time of an inbox message with this delay.
func dueAfter(m *primitive.MessageExt, delay time.Duration) time.Time {
	return time.UnixMilli(m.StoreTimestamp + 1).Add(delay).UTC()
}

func TestARescheduleChangesOnlyTheTimeAndCountsFromWhenItWasStored(t *testing.T) {
	r := newRigWithRejects(t)
	then := time.Now().Add(-time.Minute)
	r.handle(stored(then, "first", toOrders+"DELAYD_ID=a;DELAYD_ORDER_KEY=k"))
	want := r.get("a")
	reschedule := stored(then.Add(time.Second), "ignored", "DELAYD_RESCHEDULE=a;DELAYD_DELAY=2h")
	r.handle(reschedule)
	want.DueAt = dueAfter(reschedule, 2*time.Hour)
	want.Due = message.At(want.DueAt)
	assert.Equal(t, want, r.get("a"))
	assert.Equal(t, map[Outcome]int{Scheduled: 1, Rescheduled: 1}, r.outcomes())
}

func TestAReplaceStoresItsMessageWhateverHadTheID(t *testing.T) {
	r := newRigWithRejects(t)
	then := time.Now().Add(-time.Minute)
	for i, before := range []string{"", "", "DELAYD_CANCEL=a"} {
		if before != "" {
			r.handle(stored(then, "x", before))
		}
		replace := stored(then, fmt.Sprint("body ", i), replaceA+"DELAYD_DELAY=2h;TAGS=t")
		r.handle(replace)
		got := r.get("a")
		assert.Equal(t, []any{replace.Body, "t", "hz", dueAfter(replace, 2*time.Hour)}, []any{got.Body, got.Tag, got.Room, got.DueAt})
		assert.Equal(t, 1, r.waiting())
	}
	r.handle(stored(then, "x", "DELAYD_CANCEL=b"), stored(then, "x", toOrders+"DELAYD_ID=b;DELAYD_REPLACE=true"))
	assert.Equal(t, map[Outcome]int{Replaced: 4, Cancelled: 1, Remembered: 1}, r.outcomes())
	assert.Equal(t, 2, r.waiting())
}

func TestAReplaceThatNamesNoOrderKeyKeepsTheOldOne(t *testing.T) {
	r := newRigWithRejects(t)
	r.handle(stored(time.Now(), "x", toOrders+"DELAYD_ID=a;DELAYD_ORDER_KEY=k"), stored(time.Now(), "x", replaceA+"DELAYD_DELAY=2h"))
	assert.Equal(t, []any{"k", 1}, []any{r.get("a").OrderKey, r.waiting()})
	r.handle(stored(time.Now(), "x", "DELAYD_CANCEL=a"), stored(time.Now(), "x", replaceA+"DELAYD_DELAY=3h"))
	assert.Equal(t, []any{"k", 1}, []any{r.get("a").OrderKey, r.waiting()})
}

func TestAChangeThatCanNotBeMadeIsARejectAndLeavesTheMessage(t *testing.T) {
	r := newRigWithRejects(t)
	r.handle(stored(time.Now().Add(-2*time.Hour), "x", toOrders+"DELAYD_ID=sent"), stored(time.Now(), "x", toOrders+"DELAYD_ID=a"),
		stored(time.Now(), "x", "DELAYD_ID=q;DELAYD_TOPIC=order-quota;DELAYD_DELAY=1m"))
	r.claim()
	before := r.get("a")
	for properties, want := range map[string]string{
		"DELAYD_RESCHEDULE=unknown;DELAYD_DELAY=1s":                 `nothing has the id "unknown"`,
		"DELAYD_RESCHEDULE=sent;DELAYD_DELAY=1s":                    "is being delivered; replace it",
		"DELAYD_RESCHEDULE=q;DELAYD_DELAY=2h":                       `DELAYD_DELAY: the topic "order-quota" takes a delay of 1h at most`,
		"DELAYD_RESCHEDULE=a;DELAYD_DELAY=1s;DELAYD_TOPIC=payroll":  `the relay doesn't serve "payroll"`,
		replaceA + "DELAYD_DELAY=1s;TAGS=a|b":                       "no subscription could match",
		"DELAYD_REPLACE=b;DELAYD_DELAY=1s;DELAYD_TOPIC=order-quota": "may have 1 messages waiting",
	} {
		r.handle(stored(time.Now(), "x", properties))
		assert.Contains(t, r.relay.Status().LastReject.Reason, want)
	}
	assert.Equal(t, before, r.get("a"))
	assert.Equal(t, map[Outcome]int{Scheduled: 3, NotFound: 1, TooLate: 1, Invalid: 3, Quota: 1}, r.outcomes())
	assert.Len(t, r.reasons(), 6)
}

// Each queue saves its own offset, so after a crash any of the requests may be read again without the others.
func TestNoRequestThatIsReadAgainChangesAnything(t *testing.T) {
	const submit, replace, reschedule, cancel = toOrders + "DELAYD_ID=a", replaceA + "DELAYD_DELAY=", "DELAYD_RESCHEDULE=a;DELAYD_DELAY=", "DELAYD_CANCEL=a"
	for name, history := range map[string][]string{
		"rescheduled twice":         {submit, reschedule + "2h", reschedule + "3h"},
		"replaced twice":            {submit, replace + "2h", replace + "3h"},
		"replaced and rescheduled":  {submit, reschedule + "2h", replace + "3h", reschedule + "4h"},
		"changed and cancelled":     {submit, replace + "2h", reschedule + "3h", cancel},
		"cancelled and given again": {replace + "2h", reschedule + "3h", cancel, submit},
		"cancelled and replaced":    {submit, cancel, replace + "2h"},
	} {
		for _, gap := range []time.Duration{0, time.Second} {
			t.Run(fmt.Sprint(name, ", ", gap, " apart"), func(t *testing.T) {
				r := newRigWithRejects(t)
				then := time.Now().Add(-time.Minute)
				var requests []*primitive.MessageExt
				for i, properties := range history {
					requests = append(requests, stored(then.Add(time.Duration(i)*gap), fmt.Sprint("body ", i), properties))
				}
				r.handle(requests...)
				require.Empty(t, r.reasons())
				want := r.get("a")
				for i, again := range requests {
					r.handle(again)
					assert.Equal(t, want, r.get("a"), history[i])
				}
				assert.Len(t, r.reasons(), int(r.relay.Count(Outdated)), "only an outdated cancel is a reject")
			})
		}
	}
}

func TestARequestThatIsReadAgainUndoesNothingThatCameByAnotherWayJustAfterIt(t *testing.T) {
	for name, direct := range map[string]func(*rig) error{
		"a reschedule": func(r *rig) error {
			_, err := r.store.Reschedule(r.Context(), message.ByID("a"), message.After(9*time.Hour))
			return err
		},
		"a replace": func(r *rig) error {
			_, _, err := r.store.Replace(r.Context(), message.Message{ID: "a", Topic: "orders", Due: message.After(9 * time.Hour)})
			return err
		},
		"a cancel": func(r *rig) error {
			_, err := r.store.Cancel(r.Context(), message.ByID("a"), message.CancelOptions{})
			return err
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRigWithRejects(t)
			then := time.Now().Add(-10 * time.Millisecond)
			requests := []*primitive.MessageExt{
				stored(then, "x", toOrders+"DELAYD_ID=a"), stored(then, "x", "DELAYD_CANCEL=a"),
				stored(then, "x", replaceA+"DELAYD_DELAY=2h"), stored(then, "x", "DELAYD_RESCHEDULE=a;DELAYD_DELAY=3h"),
			}
			r.handle(requests...)
			require.NoError(t, direct(r))
			want := r.get("a")
			r.renew()
			r.handle(requests...)
			assert.Equal(t, want, r.get("a"))
		})
	}
}

func TestAChangeIsNotLostToABrokersClockThatIsALittleBehind(t *testing.T) {
	r := newRigWithRejects(t)
	r.submit("a")
	r.handle(stored(time.Now().Add(-time.Minute), "x", "DELAYD_RESCHEDULE=a;DELAYD_DELAY=3h"))
	assert.Contains(t, r.relay.Status().LastReject.Reason, "the reschedule is older than the message")

	r.submit("b")
	r.handle(stored(time.Now().Add(-50*time.Millisecond), "x", "DELAYD_RESCHEDULE=b;DELAYD_DELAY=3h"))
	assert.Equal(t, map[Outcome]int{Outdated: 1, Rescheduled: 1}, r.outcomes())
}

func TestAReplaceThatIsBeingDeliveredIsNotDeliveredAgainForARetry(t *testing.T) {
	r := newRigWithRejects(t)
	replace := stored(time.Now().Add(-time.Minute), "x", replaceA+"DELAYD_DELAY=1s")
	r.handle(replace)
	r.claim()
	retry := stored(time.Now(), "x", replaceA+"DELAYD_DELAY=1s")
	retry.MsgId = replace.MsgId
	r.handle(replace, retry)
	assert.Equal(t, message.Delivering, r.get("a").State)

	r.handle(stored(time.Now(), "x", replaceA+"DELAYD_DELAY=1s"))
	assert.Equal(t, map[Outcome]int{Replaced: 2, Duplicate: 2}, r.outcomes())
	assert.Equal(t, message.Scheduled, r.get("a").State)
}

func TestAChangeLooksAgainIfItsMessageMovesAfterTheLookup(t *testing.T) {
	r := newRigWithRejects(t)
	r.submit("a")
	replace := stored(time.Now(), "x", replaceA+"DELAYD_DELAY=1h")
	// This node freezes after its lookup, and another applies the replace and a cancel.
	r.store.afterLookup.Store(new(func() {
		r.relay.apply(t.Context(), []*request{r.relay.read(replace, stamp{}), r.relay.read(stored(time.Now(), "x", "DELAYD_CANCEL=a"), stamp{})})
	}))
	r.handle(replace)
	assert.Equal(t, message.Cancelled, r.get("a").State)
}

func TestChangesToOneTimeKeepAnOrderKeysOrder(t *testing.T) {
	r := newRigWithRejects(t)
	const key, at = "DELAYD_ORDER_KEY=k;DELAYD_TOPIC=orders;", "DELAYD_AT=2040-01-01T00:00:00Z;"
	var ids []string
	var submits, changes []*primitive.MessageExt
	for i := range 30 {
		ids = append(ids, strconv.Itoa(i))
		if i%10 != 9 {
			submits = append(submits, stored(time.Now(), "x", key+"DELAYD_DELAY=1h;DELAYD_ID="+ids[i]))
		}
	}
	for i, id := range ids {
		properties := []string{"DELAYD_RESCHEDULE=", "DELAYD_TOPIC=orders;DELAYD_REPLACE="}[i%2]
		if i%10 == 9 {
			properties = key + "DELAYD_ID="
		}
		changes = append(changes, stored(time.Now(), "x", at+properties+id))
	}
	r.handle(slices.Concat(submits, changes)...)

	page, err := r.store.List(t.Context(), message.Query{Topic: "orders"})
	require.NoError(t, err)
	var got []string
	for _, m := range page.Messages {
		got = append(got, m.ID)
	}
	assert.Equal(t, ids, got)
}

func TestTheRelayAndTheGatewayFindEachOthersMessages(t *testing.T) {
	r := newRigWithRejects(t)
	queue := message.Queue{Cluster: "default", Broker: "broker-a", ID: 3}
	viaGateway := func(id string) message.Message {
		return message.Message{ID: id, SourceID: "UNIQ-" + id, Topic: "orders", Due: message.After(time.Hour), Queue: queue}
	}
	require.NoError(t, r.store.Submit(t.Context(), viaGateway("a"))[0].Err)
	r.handle(stored(time.Now(), "x", "DELAYD_RESCHEDULE=a;DELAYD_DELAY=2h"), stored(time.Now(), "second", replaceA+"DELAYD_DELAY=3h"))
	assert.Equal(t, []any{"second", queue, 1}, []any{string(r.get("a").Body), r.get("a").Queue, r.waiting()})
	r.handle(stored(time.Now(), "x", "DELAYD_CANCEL=a"))
	assert.Equal(t, map[Outcome]int{Rescheduled: 1, Replaced: 1, Cancelled: 1}, r.outcomes())

	r.handle(stored(time.Now(), "x", toOrders+"DELAYD_ID=b"))
	_, created, err := r.store.Replace(t.Context(), viaGateway("b"))
	require.NoError(t, err)
	assert.False(t, created)
	assert.Equal(t, 1, r.waiting())
}
