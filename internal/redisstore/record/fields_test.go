package record

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/testing/messagetest"
	"github.com/delayd/delayd/message"
)

// roundTrip returns a new record as it is read back.
func roundTrip(t *testing.T, encoded []byte, ref Ref) *Record {
	t.Helper()
	snapshot, err := DecodeSnapshot(ref, string(encoded), false)
	require.NoError(t, err)
	return &snapshot.Record
}

func TestARecordHoldsEveryField(t *testing.T) {
	m := messagetest.Full()
	m.Properties["empty"] = ""
	r := New(&m)
	got := roundTrip(t, r.Encode(), r.StoredRef())
	messagetest.Same(t, got.Message, m, "Due") // The script that stores it writes the due time.
	assert.False(t, got.IsCorrupt())
}

func TestAScheduleHoldsEveryField(t *testing.T) {
	sc := Schedule{Version: 1, TimedAt: time.Unix(1, 0), Schedule: message.Schedule{Name: "s", Cron: "@daily", Message: messagetest.FullTick()}}
	encoded, err := sc.Encode()
	require.NoError(t, err)
	got, err := DecodeSchedule("s", string(encoded), 0, time.Time{})
	require.NoError(t, err)
	messagetest.Same(t, got.Message, sc.Message)
}

// A new field must not join this list, even when it is set: see [Record.checksum].
func TestTheChecksumCoversTheseFieldsAndNoOther(t *testing.T) {
	m := messagetest.Full()
	var covered []string
	for _, field := range messagetest.Fields() {
		if varied := messagetest.Vary(m, field); New(&varied).checksum() != New(&m).checksum() {
			covered = append(covered, field)
		}
	}
	assert.ElementsMatch(t, []string{"ID", "Topic", "Body", "OrderKey", "Tag", "Keys", "Properties", "Flag", "Room", "TTL"}, covered)
}

func TestAFieldOfALaterReleaseIsNoCorruptionAndOutlivesEveryChange(t *testing.T) {
	m, later := messagetest.Full(), appendBytes(nil, 99, "later")
	fresh := New(&m)
	r := roundTrip(t, append(fresh.Encode(), later...), fresh.StoredRef())
	for _, change := range []func(){
		func() { r.Bury(message.ReasonRefused, 1) }, func() { r.Reschedule(message.After(0)) }, func() { r.Finish(Delivered, 2) },
	} {
		change()
		r = roundTrip(t, r.Encode(), r.StoredRef())
		assert.False(t, r.IsCorrupt())
		assert.Equal(t, later, r.Unknown)
		assert.True(t, r.SamePayload(fresh))
	}
}

func TestScheduleLayoutIsFrozenAndKeepsTheFieldsOfALaterRelease(t *testing.T) {
	const revision = "\xd1\x02revision"
	const known = `{"name":"s","cron":"@daily","timezone":"UTC","missed":"once","start_at":"2001-01-01T00:00:00Z",` +
		`"end_at":"2002-01-01T00:00:00Z","max_runs":9,"topic":"t","body_base64":"Yg==","order_key":"o","tag":"g","keys":["k"],` +
		`"properties":{"n":"v"},"flag":-1,"room":"r","ttl_ms":5,"version":2,"created_at":"2003-01-01T00:00:00Z",` +
		`"timed_at":"2004-01-01T00:00:00Z","paused":true,"next":"2005-01-01T00:00:00Z","runs":3,` +
		`"recent":[{"version":1,"at":"2006-01-01T00:00:00Z"}],"reviewed_to":"2007-01-01T00:00:00Z","behind":true,` +
		`"last_error":"e","unsettled":true,"leaves_by":"2008-01-01T00:00:00Z"`
	for _, later := range []string{"", `,"later":{"id":1970670598291982290}`} {
		sc, err := DecodeSchedule("s", revision+known+later+"}", 0, time.Time{})
		require.NoError(t, err)
		require.False(t, sc.Read.Corrupt)
		assert.Equal(t, later == "", sc.Unknown == nil)
		encoded, err := sc.Encode()
		require.NoError(t, err)
		assert.Equal(t, known+later+"}", string(encoded[len(revision):]))
	}
}
