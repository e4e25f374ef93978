package relay

import (
	"bytes"
	"compress/zlib"
	"errors"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/apache/rocketmq-client-go/v2/primitive"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/redisstore"
	"github.com/delayd/delayd/internal/testing/redistest"
	"github.com/delayd/delayd/internal/testing/whole"
	"github.com/delayd/delayd/message"
)

func TestAMessageKeepsWhatItsProducerSetAndNothingOfTheBrokers(t *testing.T) {
	r := newRig(t)
	body := strings.Repeat("long enough for Java to compress ", 200)
	var packed bytes.Buffer
	writer := zlib.NewWriter(&packed)
	_, err := writer.Write([]byte(body))
	require.NoError(t, err)
	require.NoError(t, writer.Close())
	const javasZlib = primitive.FlagCompressed | 3<<8
	r.sendFlagged(0, javasZlib, packed.String(), toOrders+"DELAYD_TTL=5m;UNIQ_KEY=ABC;TAGS=unpaid;KEYS=a b ;user=7;TTL=60;TIMER_NAME=egg;empty=;__SHARDINGKEY=k;"+
		"WAIT=true;CLUSTER=c;TIMER_OUT_MS=1;__transactionId__=t;BORN_TIMESTAMP=1")
	r.run()
	r.awaitCount(Scheduled, 1)

	storedMs := r.broker.Messages(inbox)[0].StoredAt.UnixMilli()
	assert.Equal(t, message.Message{
		ID: "ABC", Topic: "orders", Body: []byte(body), Due: message.At(time.UnixMilli(storedMs + 1).Add(time.Hour).UTC()),
		OrderKey: "k", Tag: "unpaid", Keys: []string{"a", "b"}, Room: "hz", TTL: 5 * time.Minute,
		Properties: map[string]string{"user": "7", "TTL": "60", "TIMER_NAME": "egg", "__SHARDINGKEY": "k", "RELAY_STORED_MS": strconv.FormatInt(storedMs, 10)},
	}, r.get("ABC").Message)
}

func TestThePropertiesBeatTheDefaults(t *testing.T) {
	r := newRig(t)
	r.handle(stored(time.Now(), "x", toOrders+"DELAYD_ID=a;SHARDING_KEY=go"),
		stored(time.Now(), "x", toOrders+"DELAYD_ID=b;SHARDING_KEY=go;DELAYD_ORDER_KEY=own;DELAYD_ROOM=sh"))
	assert.Equal(t, []string{"go", "own", "sh"}, []string{r.get("a").OrderKey, r.get("b").OrderKey, r.get("b").Room})
}

func TestADelayCountsFromTheEndOfTheMillisecondInWhichItWasStored(t *testing.T) {
	r := newRig(t)
	storedAt := time.Date(2025, 6, 1, 12, 0, 0, 999_999, time.UTC)
	for property, want := range map[string]string{
		"DELAYD_DELAY=90s":                    "12:01:30.001",
		"DELAYD_DELAY=PT15M":                  "12:15:00.001",
		"DELAYD_DELAY_MS=0":                   "12:00:00.001",
		"DELAYD_DELAY_MS=1500.2":              "12:00:01.502",
		"DELAYD_AT=2025-06-01 21:00:00+08:00": "13:00:00.000",
		"DELAYD_AT_MS=1748786400123":          "14:00:00.123",
	} {
		m := stored(storedAt, "x", "DELAYD_TOPIC=orders;"+property)
		r.handle(m)
		assert.Equal(t, "2025-06-01 "+want, r.get(m.MsgId).DueAt.Format("2006-01-02 15:04:05.000"), property)
	}
}

func TestADelayOfJustTheQuotaIsTakenThoughTheBrokersClockIsAhead(t *testing.T) {
	r := newRigWithRejects(t)
	m := stored(time.Now().Add(200*time.Millisecond), "x", "DELAYD_TOPIC=order-quota;DELAYD_DELAY=1h")
	r.handle(m)
	assert.Empty(t, r.reasons())
	assert.Equal(t, 1, r.waiting())
}

func TestADelayLevelOrATimerThatHasRunIsPartOfTheDelay(t *testing.T) {
	r := newRig(t)
	now := time.Now().Truncate(time.Millisecond)
	sent := now.Add(-10 * time.Second)
	timer := "TIMER_ENQUEUE_MS=" + strconv.FormatInt(sent.UnixMilli(), 10)
	for _, c := range []struct {
		properties string
		born, want time.Time
	}{
		{"REAL_TOPIC=" + inbox + ";DELAY=3", sent, sent},
		{"REAL_TOPIC=" + inbox + ";" + timer, sent, sent},
		{"REAL_TOPIC=" + inbox + ";DELAY=3", sent.Add(-time.Hour), sent}, // The producer's clock is behind.
		{"REAL_TOPIC=" + inbox + ";DELAY=18", sent, sent},                // The broker has its own levels.
		{"REAL_TOPIC=" + inbox + ";TRAN_MSG=true", sent, now},
		{"REAL_TOPIC=orders;" + timer, sent, now}, // The timer ran before the message was consumed.
		{"DELAY=3", sent, now},                    // A broker ignores it in a batch.
	} {
		m := stored(now, "x", toOrders+c.properties)
		m.BornTimestamp = c.born.UnixMilli()
		r.handle(m)
		assert.Equal(t, c.want.Add(time.Hour).UnixMilli()+1, r.get(m.MsgId).DueAt.UnixMilli(), c.properties)
	}
}

func TestABrokerWhoseClockIsBehindMakesNothingEarly(t *testing.T) {
	r := newRig(t)
	r.watch()
	r.await("a look at the inbox", func() bool { return !r.relay.Holding() })
	sentAt := time.Now()
	m := stored(sentAt.Add(-time.Minute), "x", toOrders)
	m.Queue = r.relay.brokers.Queues(inbox)[0]
	r.handle(m)
	assert.WithinRange(t, r.get(m.MsgId).DueAt, sentAt.Add(time.Hour-100*time.Millisecond), time.Now().Add(time.Hour+time.Second))
}

func TestAnIDWithAnotherTimeIsAReject(t *testing.T) {
	r := newRigWithRejects(t)
	const id = "DELAYD_TOPIC=orders;DELAYD_ID=a;"
	r.handle(stored(time.Now(), "x", id+"DELAYD_DELAY=5s"), stored(time.Now(), "x", id+"DELAYD_DELAY=72h"))
	require.Len(t, r.reasons(), 1)
	assert.Contains(t, r.reasons()[0], "another time")
	assert.WithinDuration(t, time.Now(), r.get("a").DueAt, time.Hour)
}

func TestARequestThatIsReadAgainHasTheSameDeliveryID(t *testing.T) {
	r := newRig(t)
	m := stored(time.Now(), "x", toOrders)
	r.handle(m)
	first := r.get(m.MsgId).DeliveryID

	var err error // In a new store, as when the receipt has expired.
	r.store.View, err = whole.Open(t.Context(), redistest.Memory(t), redisstore.Options{})
	require.NoError(t, err)
	r.renew()
	r.handle(m)
	assert.Equal(t, first, r.get(m.MsgId).DeliveryID)
}

func TestAMessageThatIsSentBackBeforeItsDeliveryIsRecordedIsScheduledOnce(t *testing.T) {
	r := newRigWithRejects(t)
	r.handle(stored(time.Now().Add(-2*time.Hour), "x", toOrders+"DELAYD_ID=a"))
	r.claim()
	first := r.get("a")
	require.Equal(t, message.Delivering, first.State)

	back := toOrders + "DELAYD_ID=a;DELAYD_DUE_MS=" + strconv.FormatInt(first.DueAt.UnixMilli(), 10)
	r.handle(stored(time.Now(), "x", back))
	second := r.get("a")
	r.handle(stored(time.Now(), "x", back))
	assert.Empty(t, r.reasons())
	assert.Equal(t, message.Scheduled, second.State)
	assert.Equal(t, "1", second.Properties["DELAY_RESENDS"])
	assert.Equal(t, second.DeliveryID, r.get("a").DeliveryID)
}

func TestARedeliveryOrAProducersRetryMakesNoDuplicate(t *testing.T) {
	r := newRigWithRejects(t)
	r.send(0, "x", toOrders+"UNIQ_KEY=A")
	r.send(1, "x", toOrders+"UNIQ_KEY=A")
	r.send(0, "x", toOrders) // a member of a Go client's batch has no UNIQ_KEY
	r.send(0, "x", toOrders)
	stop := r.run()
	r.awaitCount(Duplicate, 1)
	r.awaitCount(Scheduled, 3)
	stop()

	// A new group reads it all again.
	settings := r.relay.settings
	settings.Group = "another"
	var err error
	r.relay, err = New(settings, r.relay.options)
	require.NoError(t, err)
	r.run()
	r.awaitCount(Duplicate, 4)
	assert.Equal(t, 3, r.waiting())
	assert.Empty(t, r.reasons())
}

func TestAFirstTryThatIsReadAfterItsRetryIsADuplicateEachTime(t *testing.T) {
	r := newRigWithRejects(t)
	first, retry := stored(time.Now().Add(-time.Second), "x", toOrders), stored(time.Now(), "x", toOrders)
	retry.MsgId, retry.Queue.QueueId = first.MsgId, 1
	r.handle(retry)
	r.handle(first)
	r.handle(first)
	assert.Equal(t, map[Outcome]int{Scheduled: 1, Duplicate: 2}, r.outcomes())
}

func TestAQueueIsSubmittedInOrderAndInBoundedBatches(t *testing.T) {
	r := newRig(t)
	var ids []string
	for i := range 600 {
		ids = append(ids, strconv.Itoa(i))
		r.send(0, "x", toOrders+"DELAYD_ID="+ids[i])
	}
	stop := r.run()
	r.awaitCount(Scheduled, 600)
	stop()
	assert.Equal(t, ids, slices.Concat(r.store.batches...))
	assert.Less(t, len(r.store.batches), 100)
	for _, batch := range r.store.batches {
		assert.LessOrEqual(t, len(batch), 256)
	}
}

func TestWhileRedisTakesNothingTheRelayWaitsAndItsOffsetStays(t *testing.T) {
	for _, fault := range []error{redisstore.ErrUnavailable, redisstore.ErrFull, redisstore.ErrBusy, errors.New("redis: NOPERM")} {
		t.Run(fault.Error(), func(t *testing.T) {
			r := newRigWithRejects(t)
			r.store.fault.Store(&fault)
			r.send(0, "x", toOrders+"DELAYD_ID=kept")
			r.send(1, "x", "DELAYD_CANCEL=gone")
			stop := r.run()
			r.await("a second try of each", func() bool { return r.store.refusals.Load() >= 4 })
			stop()

			r.store.fault.Store(nil)
			r.renew()
			r.run()
			r.awaitCount(Scheduled, 1)
			r.awaitCount(Remembered, 1)
			assert.Empty(t, r.reasons())
			assert.Empty(t, r.broker.Messages(deadLetters))
		})
	}
}
