package keys

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/redisstore/record"
)

// These tests pin the storage format. A change that fails them strands what users have stored.

func TestKeysAndPlacementAreFrozen(t *testing.T) {
	shards := NewShards("delayd", 16)
	assert.Equal(t, "delayd:{0.200}:records", shards[0].Records)
	assert.Equal(t, "delayd:{15.146}:dead:orders", shards[15].Set(Dead, "orders"))
	var names []string
	for _, key := range slices.Concat(shards[0].Keys, shards[0].ForSchedules(), shards[0].ForTidy()) {
		names = append(names, strings.TrimPrefix(key, "delayd:{0.200}:"))
	}
	assert.Equal(t, "records claims meta due: lanes: topics bodies ids deadlines remembered crowds held: dead: buried receipts sending controls "+
		"schedules schedule-names upcoming retake remembered keyed newest", strings.Join(names, " "))
	assert.Len(t, shards[0].Keys, All)
	assert.Equal(t, 13, shards.Home("order-1").Index)
	assert.Equal(t, 13, shards.Of(record.NewRef("order-1", "")).Index)
	assert.Equal(t, 13, shards.Of(record.NewRef("any", "order-1")).Index)
	assert.Equal(t, 1, shards.Of(record.NewRef("订单 7", "")).Index)
}

func TestShardsSpreadEvenlyOverACluster(t *testing.T) {
	require.EqualValues(t, 0x31c3, crc16("123456789"), "the check value in the Cluster specification")
	for _, shards := range []int{1, 16, 100, 256} {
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
