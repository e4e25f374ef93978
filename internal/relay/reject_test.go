package relay

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestEachFaultIsRejectedWithItsPropertyAndCause(t *testing.T) {
	r := newRigWithRejects(t)
	const orders = "DELAYD_TOPIC=orders;"
	for properties, want := range map[string]string{
		"user=7":                                  "DELAYD_TOPIC: it is missing",
		"DELAYD_DELAY=1s;DELAYD_TOPIC=payroll":    `DELAYD_TOPIC: the relay doesn't serve "payroll"`,
		"DELAYD_DELAY=1s;DELAYD_TOPIC=order/x":    `DELAYD_TOPIC: "order/x" holds '/'`,
		"DELAYD_DELAY=1s;DELAYD_TOPIC=" + inbox:   "is the relay's own",
		"DELAYD_DELAY=1s;DELAYD_TOPIC=" + rejects: "is the relay's own",
		orders:                                             "it has 0 due times",
		toOrders + "DELAYD_AT_MS=1748786400123":            "it has 2 due times",
		orders + "DELAYD_DELAY=30":                         "seconds or milliseconds?",
		orders + "DELAYD_DELAY=-5s":                        "DELAYD_DELAY: ",
		orders + `DELAYD_DELAY=1s","topic":"payroll`:       "DELAYD_DELAY: ",
		orders + "DELAYD_DELAY_MS=5s":                      `DELAYD_DELAY_MS: "5s" is not a number`,
		orders + "DELAYD_DELAY_MS=-1":                      "DELAYD_DELAY_MS: it is negative",
		orders + "DELAYD_DELAY_MS=1e30":                    "DELAYD_DELAY_MS: it is more than 100 years",
		orders + "DELAYD_AT=2030-01-01T00:00:00":           "offset",
		orders + "DELAYD_AT_MS=1748786400":                 "DELAYD_AT_MS: 1748786400 looks like seconds",
		toOrders + "DELAYD_TTL=0s":                         "DELAYD_TTL: it must be above zero",
		toOrders + "DELAYD_ID=..":                          "DELAYD_ID: a URL can't carry",
		toOrders + "DELAYD_ORDERKEY=k":                     `"DELAYD_ORDERKEY" is no property of delayd`,
		toOrders + "delayd_id=a":                           `"delayd_id" is no property of delayd`,
		toOrders + "TAGS=a|b":                              "tag: no subscription could match",
		toOrders + "big=" + strings.Repeat("x", 17<<10):    "over the limit of 16384",
		"DELAYD_CANCEL=a;DELAYD_DELAY=1s":                  "DELAYD_DELAY: a cancel doesn't take it",
		"DELAYD_CANCEL=" + strings.Repeat("x", 129):        "DELAYD_CANCEL: 129 bytes is over the limit",
		"DELAYD_TOPIC=order-quota;DELAYD_DELAY_MS=7200000": `the topic "order-quota" takes a delay of 1h at most`,
	} {
		r.handle(stored(time.Now().Add(-time.Second), "x", properties))
		reasons := r.reasons()
		require.Len(t, reasons, int(r.relay.Count(Invalid)))
		assert.Contains(t, reasons[len(reasons)-1], want, "%.80s", properties)
	}
	assert.Zero(t, r.waiting())
}

func TestARejectIsKeptWholeBlocksNothingAndCanBeSentAgain(t *testing.T) {
	r := newRigWithRejects(t)
	const quota = "DELAYD_TOPIC=order-quota;DELAYD_DELAY=1m;"
	r.send(0, "first", quota+"DELAYD_ID=a")
	r.send(0, "over", quota+"DELAYD_ID=b;UNIQ_KEY=B;TAGS=t;KEYS=k l;user=7;INNER_ORDER=mine")
	r.send(0, "other", quota+"DELAYD_ID=a")
	r.send(0, "last", toOrders)
	r.run()
	r.awaitCount(Scheduled, 2)
	r.awaitCount(Conflict, 1)

	kept := r.broker.Messages(rejects)
	require.Len(t, kept, 2)
	assert.Equal(t, "over", string(kept[0].Body))
	assert.Subset(t, kept[0].Properties, r.broker.Messages(inbox)[1].Properties)
	assert.Contains(t, kept[0].Properties["DELAYD_REJECTED"], "may have 1 messages waiting")
	assert.EqualValues(t, 1, r.relay.Count(Quota))
	assert.Regexp(t, `level=WARN .*outcome=quota reason=.*max-waiting.* kept_in=order-rejects message_id=B queue=devbroker:0 offset=1`, r.log.String())

	r.handle(stored(time.Now(), "x", "DELAYD_CANCEL=a"))
	r.handle(r.rejectAgain(0))
	assert.Equal(t, "over", string(r.get("b").Body))
}

func TestWithNoRejectsTopicARejectGoesToTheGroupsDeadLetters(t *testing.T) {
	r := newRig(t)
	r.send(0, "bad", "DELAYD_TOPIC=orders")
	r.send(0, "good", toOrders)
	r.run()
	r.awaitCount(Scheduled, 1)
	r.await("the dead letter", func() bool { return len(r.broker.Messages(deadLetters)) == 1 })
	assert.Equal(t, "bad", string(r.broker.Messages(deadLetters)[0].Body))
	assert.Regexp(t, `reason="it has 0 due times.* kept_in=%DLQ%relay`, r.log.String())
	assert.EqualValues(t, 1, r.relay.Count(Invalid))
}

func TestWhatCanNotBeReadGoesToTheGroupsDeadLetters(t *testing.T) {
	r := newRigWithRejects(t)
	const zlib, lz4 = 1, 1 | 1<<8
	r.sendFlagged(0, lz4, "damaged", toOrders)
	r.send(1, "x", "DELAYD_CANCEL=a") // It must not wait for a message that no handler gets.
	r.sendFlagged(0, zlib, "damaged", toOrders)
	r.send(0, "good", toOrders)
	r.run()
	r.await("the dead letters", func() bool { return len(r.broker.Messages(deadLetters)) == 2 })
	r.awaitCount(Scheduled, 1)
	r.awaitCount(Remembered, 1)
}

func TestARejectWhosePropertiesLeaveNoRoomSaysWhereTheWholeMessageIs(t *testing.T) {
	r := newRigWithRejects(t)
	r.send(0, "long", toOrders+"big="+strings.Repeat("x", 31_000))
	r.send(0, "longest", toOrders+"user=7;big="+strings.Repeat("x", 32_550))
	r.send(0, "good", toOrders)
	r.run()
	r.awaitCount(Invalid, 2)
	r.awaitCount(Scheduled, 1)
	kept := r.broker.Messages(rejects)
	require.Len(t, kept, 2)
	assert.Len(t, kept[0].Properties["big"], 31_000)
	assert.Equal(t, "7", kept[1].Properties["user"])
	assert.Contains(t, kept[1].Properties["DELAYD_REJECTED"], "the whole message is in order-inbox, at offset 1 of devbroker:0")
}
