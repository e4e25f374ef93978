package redisstore

import (
	"encoding/hex"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/delayd/delayd/message"
)

// These tests pin the storage format. A change that fails them strands what users have stored.

func TestKeysAndPlacementAreFrozen(t *testing.T) {
	s := &Store{shards: newShards("delayd", 16)}
	assert.Equal(t, "delayd:{0.200}:records", s.shards[0].records())
	assert.Equal(t, "delayd:{15.146}:dead:orders", s.shards[15].dead("orders"))
	assert.Equal(t, 13, slices.Index(s.shards, s.shardOf(newRef("order-1", ""))))
	assert.Equal(t, 13, slices.Index(s.shards, s.shardOf(newRef("any", "order-1"))))
	assert.Equal(t, 1, slices.Index(s.shards, s.shardOf(newRef("订单 7", ""))))
}

func TestShardsSpreadEvenlyOverACluster(t *testing.T) {
	require.EqualValues(t, 0x31c3, crc16("123456789"), "the check value in the Cluster specification")
	for _, shards := range []int{1, 16, 100, MaxShards} {
		slots := make([]int, shards)
		for i := range slots {
			slots[i] = int(crc16(hashTag(i, shards))) % 16384
		}
		for masters := 1; masters <= 16; masters++ {
			held := make([]int, masters)
			for _, slot := range slots {
				held[slot*masters/16384]++
			}
			for _, count := range held {
				assert.InDelta(t, float64(shards)/float64(masters), count, 1.2, "%d shards on %d masters", shards, masters)
			}
		}
	}
}

func fullRecord() *record {
	return &record{
		Message: message.Message{
			ID: "id", OrderKey: "key", Topic: "t", Body: []byte("b"), Tag: "g", Keys: []string{"k", "l"},
			Properties: map[string]string{"n": "v"}, Room: "r", TTL: time.Second,
		},
		place: "id\x00key", state: stateDead, class: 0x84, seq: 1, dueMs: 2, createdMs: 3, movedMs: 4,
		nonce: [nonceBytes]byte{9: 5}, digest: 6, attempts: 7, faults: 8, lastError: "e", lastAttemptMs: 9,
		maybeSent: true, reason: message.ReasonExpired,
	}
}

func TestRecordLayoutIsFrozen(t *testing.T) {
	const header = "01 84 000000000001 000000000002 000000000003 000000000004 00000000000000000005 0174 "
	fromHex := func(text string) []byte {
		stored, err := hex.DecodeString(strings.ReplaceAll(text, " ", ""))
		require.NoError(t, err)
		return stored
	}
	decode := func(stored []byte) *record {
		var decoded record
		require.NoError(t, decoded.decode("id\x00key", string(stored)))
		return &decoded
	}
	r := fullRecord()
	assert.Equal(t, r, decode(fromHex("d1 01 "+header+
		"0a0162 120167 1a016b 1a016c 22016e 2a0176 320172 38e807 4006 5007 5808 620165 6809 7001 7a0765787069726564")))

	r.Flag, r.rescheduled = -1, true
	stored := fromHex("d1 02 " + header +
		"0a0162 120167 1a016b 1a016c 22016e 2a0176 320172 900101 38e807 4006 5007 5808 620165 6809 7001 7a0765787069726564 980100")
	assert.Equal(t, stored, r.encode())
	assert.Equal(t, r, decode(stored))
}

func TestTheChecksumIsFrozen(t *testing.T) {
	assert.EqualValues(t, 0x67a808b, fullRecord().checksum())
	flagged := fullRecord()
	flagged.Flag = 1
	assert.EqualValues(t, 0x67a808c, flagged.checksum())
}

func TestARewriteKeepsTheFieldsOfALaterRelease(t *testing.T) {
	stored := appendBytes(fullRecord().encode(), 99, "later")
	stored = protowire.AppendFixed64(protowire.AppendTag(stored, 100, protowire.Fixed64Type), 1)
	var decoded record
	require.NoError(t, decoded.decode("id\x00key", string(stored)))
	assert.Equal(t, stored, decoded.encode())
}

func TestAPlainRecordFitsTheAllocatorClassOfItsBody(t *testing.T) {
	r := newRecord(&message.Message{ID: "id", Topic: strings.Repeat("t", 16), Body: make([]byte, 256)})
	const redisOverhead = 6
	assert.Equal(t, 320, len(r.encode())+redisOverhead)
}

func FuzzDecodeRecord(f *testing.F) {
	stored := fullRecord().encode()
	for _, length := range []int{0, 1, headerBytes, headerBytes + 1, len(stored) - 1, len(stored)} {
		f.Add(stored[:length])
	}
	f.Fuzz(func(t *testing.T, stored []byte) {
		var first, second record
		if first.decode("id", string(stored)) == nil {
			require.NoError(t, second.decode("id", string(first.encode())))
			assert.Equal(t, first.status(false).DeliveryID, second.status(false).DeliveryID)
		}
	})
}
