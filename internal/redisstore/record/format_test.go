package record

import (
	"encoding/hex"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/delayd/delayd/message"
)

// These tests pin the storage format. A change that fails them strands what users have stored.

func fullRecord() *Record {
	return &Record{
		Message: message.Message{
			ID: "id", OrderKey: "key", Topic: "t", Body: []byte("b"), Tag: "g", Keys: []string{"k", "l"},
			Properties: map[string]string{"n": "v"}, Room: "r", TTL: time.Second,
		},
		readUnder: "id\x00key", State: Dead, class: 0x84, Seq: 1, DueMs: 2, CreatedMs: 3, MovedMs: 4,
		Nonce: Nonce{9: 5}, Digest: 6, Attempts: 7, Faults: 8, LastError: "e", LastAttemptMs: 9,
		MaybeSent: true, Reason: message.ReasonExpired,
	}
}

func TestRecordLayoutIsFrozen(t *testing.T) {
	const header = "01 84 000000000001 000000000002 000000000003 000000000004 00000000000000000005 0174 "
	fromHex := func(text string) []byte {
		stored, err := hex.DecodeString(strings.ReplaceAll(text, " ", ""))
		require.NoError(t, err)
		return stored
	}
	decode := func(stored []byte) *Record {
		var decoded Record
		require.NoError(t, decoded.Decode("id\x00key", string(stored)))
		return &decoded
	}
	r := fullRecord()
	assert.Equal(t, r, decode(fromHex("d1 01 "+header+
		"0a0162 120167 1a016b 1a016c 22016e 2a0176 320172 38e807 4006 5007 5808 620165 6809 7001 7a0765787069726564")))

	r.Flag, r.Rescheduled = -1, true
	stored := fromHex("d1 02 " + header +
		"0a0162 120167 1a016b 1a016c 22016e 2a0176 320172 900101 38e807 4006 5007 5808 620165 6809 7001 7a0765787069726564 980100")
	assert.Equal(t, stored, r.Encode())
	assert.Equal(t, r, decode(stored))
}

func TestTheChecksumIsFrozen(t *testing.T) {
	assert.EqualValues(t, 0x67a808b, fullRecord().checksum())
	flagged := fullRecord()
	flagged.Flag = 1
	assert.EqualValues(t, 0x67a808c, flagged.checksum())
}

func TestARewriteKeepsTheFieldsOfALaterRelease(t *testing.T) {
	stored := appendBytes(fullRecord().Encode(), 99, "later")
	stored = protowire.AppendFixed64(protowire.AppendTag(stored, 100, protowire.Fixed64Type), 1)
	var decoded Record
	require.NoError(t, decoded.Decode("id\x00key", string(stored)))
	assert.Equal(t, stored, decoded.Encode())
}

func TestAPlainRecordFitsTheAllocatorClassOfItsBody(t *testing.T) {
	r := New(&message.Message{ID: "id", Topic: strings.Repeat("t", 16), Body: make([]byte, 256)})
	const redisOverhead = 6
	assert.Equal(t, 320, len(r.Encode())+redisOverhead)
}

func FuzzDecodeRecord(f *testing.F) {
	stored := fullRecord().Encode()
	for _, length := range []int{0, 1, headerBytes, headerBytes + 1, len(stored) - 1, len(stored)} {
		f.Add(stored[:length])
	}
	f.Fuzz(func(t *testing.T, stored []byte) {
		var first, second Record
		if first.Decode("id", string(stored)) == nil {
			require.NoError(t, second.Decode("id", string(first.Encode())))
			assert.Equal(t, first.Status(false).DeliveryID, second.Status(false).DeliveryID)
		}
	})
}
