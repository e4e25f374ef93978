package redisstore

import (
	"cmp"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/cespare/xxhash/v2"
)

// Everything in this file is storage format: a change strands stored messages.

func formatKey(namespace string) string {
	return namespace + ":format"
}

// nodesKey is the roster of nodes, and the channel of its changes.
func nodesKey(namespace string) string {
	return namespace + ":nodes"
}

func reportKey(namespace, node string) string {
	return namespace + ":report:" + node
}

func layoutKey(namespace, name string) string {
	return namespace + ":layout:" + name
}

// shard holds the names of one shard's keys. They share a hash tag, so that
// Redis Cluster keeps them together.
type shard struct {
	index  int
	prefix string
	// keys are those of every script, in the order of core.lua. One that ends in a colon is followed by a topic.
	keys []string
	// away is no part of the format: see away.go.
	away atomic.Pointer[error]
}

func newShards(namespace string, count int) []*shard {
	shards := make([]*shard, count)
	for i := range shards {
		sh := &shard{index: i, prefix: namespace + ":{" + hashTag(i, count) + "}:"}
		sh.keys = []string{
			sh.records(), sh.claims(),
			sh.meta(), sh.set(setDue, ""), sh.set(setLanes, ""), sh.topics(), sh.bodies(), sh.ids(), sh.deadlines(), sh.remembered(),
			sh.prefix + "crowds", sh.set(setHeld, ""), sh.dead(""), sh.buried(), sh.prefix + "receipts", sh.prefix + "sending", sh.controls(),
		}
		shards[i] = sh
	}
	return shards
}

func (sh *shard) meta() string             { return sh.prefix + "meta" }
func (sh *shard) records() string          { return sh.prefix + "records" }
func (sh *shard) bodies() string           { return sh.prefix + "bodies" }
func (sh *shard) ids() string              { return sh.prefix + "ids" }
func (sh *shard) remembered() string       { return sh.prefix + "remembered" }
func (sh *shard) claims() string           { return sh.prefix + "claims" }
func (sh *shard) deadlines() string        { return sh.prefix + "deadlines" }
func (sh *shard) buried() string           { return sh.prefix + "buried" }
func (sh *shard) controls() string         { return sh.prefix + "controls" }
func (sh *shard) dead(topic string) string { return sh.set(setDead, topic) }

// set names one of a topic's sorted sets.
type set string

const (
	setDue   set = "due"
	setHeld  set = "held"
	setLanes set = "lanes"
	setDead  set = "dead"
)

func (sh *shard) set(name set, topic string) string {
	return sh.prefix + string(name) + ":" + topic
}

// turn is on a limited topic's home shard, and has the permits that were drawn for another.
func (sh *shard) turn(topic string, drawer *shard) string {
	return sh.prefix + "turn:" + strconv.Itoa(drawer.index) + ":" + topic
}

// topics is the shard's index of topics, and the channel of its wake-ups.
func (sh *shard) topics() string { return sh.prefix + "topics" }

// How many of a shard's keys a section brings. Each costs Redis about as much as an argument and a call.
const (
	keysToRead   = 2
	keysToSubmit = 11
	allKeys      = 17
)

func (sh *shard) appendKeys(keys []string, topic string, count int) []string {
	for _, key := range sh.keys[:count] {
		if strings.HasSuffix(key, ":") {
			key += topic
		}
		keys = append(keys, key)
	}
	return keys
}

// reply is the first key of every script, where that run may keep its reply.
//
// It doesn't exist before the run, which matters while a slot migrates.
// Redis would fail a script halfway if it emptied a key and wrote it again,
// but with a key missing it answers TRYAGAIN, and runs nothing.
func (sh *shard) reply(run string) string { return sh.prefix + "reply:" + run }

// upcoming is the shard's index of schedules by their next tick, and the channel of its wake-ups.
func (sh *shard) upcoming() string { return sh.prefix + "upcoming" }

// scheduleKeys follow the others in the KEYS of a script that has schedules.lua.
func (sh *shard) scheduleKeys() []string {
	return []string{sh.prefix + "schedules", sh.prefix + "schedule-names", sh.upcoming(), sh.prefix + "retake"}
}

// lookupKeys are what find.lua needs of a shard.
func (sh *shard) lookupKeys() []string { return []string{sh.ids(), sh.records(), sh.claims()} }

// format1Indexes are the keys that an upgrade empties.
func (sh *shard) format1Indexes() []string {
	return []string{sh.prefix + "keyed", sh.prefix + "newest"}
}

// tidyKeys hold what [Store.Tidy] clears away, beside the keys of every script.
func (sh *shard) tidyKeys() []string {
	return append([]string{sh.remembered()}, sh.format1Indexes()...)
}

// ShardOf places a message by its order key; else a tick by its schedule's name; else by its id.
func ShardOf(id, orderKey string, shards int) int {
	return placeOf(cmp.Or(orderKey, scheduleOfTick(id), id), shards)
}

func placeOf(text string, shards int) int {
	return int(xxhash.Sum64String(text) % uint64(shards))
}

func (s *Store) shardOf(r ref) *shard {
	id, key := r.split()
	return s.shards[ShardOf(id, key, len(s.shards))]
}

func (s *Store) shardFor(text string) *shard {
	return s.shards[placeOf(text, len(s.shards))]
}

const tickPrefix = "schedule:"

func tickID(schedule string, t tick) string {
	return tickPrefix + schedule + ":" + strconv.Itoa(t.Version) + ":" + strconv.FormatInt(t.At.UnixMilli(), 10)
}

// scheduleOfTick returns the name in an id that tickID could have made, or else "".
func scheduleOfTick(id string) string {
	name, isTick := strings.CutPrefix(id, tickPrefix)
	for numbers := 0; isTick && numbers < 2; numbers++ {
		name, isTick = strings.CutSuffix(strings.TrimRight(name, "0123456789"), ":")
	}
	if !isTick {
		return ""
	}
	return name
}

// homeOf returns the shard that has the last word on a topic's controls, and its rate limit's bucket.
func (s *Store) homeOf(topic string) *shard {
	return s.shardOf(newRef(topic, ""))
}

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
