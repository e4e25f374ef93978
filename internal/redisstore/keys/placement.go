package keys

import (
	"cmp"
	"strconv"

	"github.com/cespare/xxhash/v2"

	"github.com/delayd/delayd/internal/redisstore/record"
)

// Shards are all of a namespace's shards, by index.
type Shards []*Shard

// NewShards returns the shards of a namespace that has so many.
func NewShards(namespace string, count int) Shards {
	shards := make(Shards, count)
	for i := range shards {
		shards[i] = newShard(namespace, i, count)
	}
	return shards
}

// ShardOf places a message by its order key; else a tick by its schedule's name; else by its id.
func ShardOf(id, orderKey string, shards int) int {
	return indexOf(cmp.Or(orderKey, record.ScheduleOfTick(id), id), shards)
}

func indexOf(text string, shards int) int { return int(xxhash.Sum64String(text) % uint64(shards)) }

// Of returns a message's shard.
func (s Shards) Of(ref record.Ref) *Shard {
	id, orderKey := ref.Split()
	return s[ShardOf(id, orderKey, len(s))]
}

// OfSchedule returns the shard of a schedule and of its ticks.
func (s Shards) OfSchedule(sc *record.Schedule) *Shard {
	return s[indexOf(cmp.Or(sc.Message.OrderKey, sc.Name), len(s))]
}

// Home returns the shard that has the last word on a topic's pause and rate limit, and gives out its permits.
func (s Shards) Home(topic string) *Shard { return s[indexOf(topic, len(s))] }

// hashTag returns the first "index.n" whose Cluster slot is near the middle of
// the shard's equal part of all slots. Plain numbers would spread badly: of
// eight masters, {0} to {15} leave four with nothing.
func hashTag(index, count int) string {
	const slots = 16384
	middle, slack := (2*index+1)*slots/(2*count), slots/count/16
	for n := 0; ; n++ {
		tag := strconv.Itoa(index) + "." + strconv.Itoa(n)
		if slot := int(crc16(tag)) % slots; middle-slack <= slot && slot <= middle+slack {
			return tag
		}
	}
}

// crc16 is the XMODEM checksum, by which Redis Cluster finds a key's slot.
func crc16(text string) uint16 {
	var crc uint16
	for i := range len(text) {
		crc ^= uint16(text[i]) << 8
		for range 8 {
			crc = crc<<1 ^ (crc>>15)*0x1021
		}
	}
	return crc
}
