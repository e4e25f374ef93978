// Package keys builds the name of every Redis key, and says which shard a message is in.
// All of it is storage format: a change strands stored messages.
// docs/reference/storage-format.md says what each key holds.
package keys

import (
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"strconv"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/delayd/delayd/internal/redisstore/record"
	"github.com/delayd/delayd/internal/redisstore/script"
)

// Format holds the namespace's storage format and number of shards.
func Format(namespace string) string { return namespace + ":format" }

// Nodes is the set of live nodes, and the channel of its changes.
func Nodes(namespace string) string { return namespace + ":nodes" }

// Report holds what a node tells the others about itself.
func Report(namespace, node string) string { return namespace + ":report:" + node }

// Layout holds a destination's note of how it spreads a topic's order keys.
func Layout(namespace, name string) string { return namespace + ":layout:" + name }

// LayoutLifetime is how long a layout outlives its last use.
const LayoutLifetime = 30 * 24 * time.Hour

// Shard has the names of one shard's keys. They share a hash tag, so that Redis Cluster keeps
// them together. lua/lib/core.lua says what each holds.
type Shard struct {
	*script.Shard
	Records, Claims, Bodies, IDs, Deadlines, Remembered, Overflow, Buried, Controls string
	// Topics and Upcoming are the indexes of topics and of schedules. Each is also a channel of wake-ups.
	Topics, Upcoming string

	prefix string
}

// How many of [script.Shard.Keys] a script needs. Each costs Redis about as much as an argument and a call.
const (
	ToRead   = 2
	ToSubmit = 11
	All      = 17
)

func newShard(namespace string, index, count int) *Shard {
	p := namespace + ":{" + hashTag(index, count) + "}:"
	sh := &Shard{
		Shard:   &script.Shard{Index: index, Meta: p + "meta", ReplyPrefix: p + "reply:"},
		Records: p + "records", Claims: p + "claims", Bodies: p + "bodies", IDs: p + "ids",
		Deadlines: p + "deadlines", Remembered: p + "remembered", Overflow: p + "crowds", Buried: p + "buried", Controls: p + "controls",
		Topics: p + "topics", Upcoming: p + "upcoming", prefix: p,
	}
	sh.Keys = []string{
		sh.Records, sh.Claims,
		sh.Meta, sh.Set(Due, ""), sh.Set(keyQueues, ""), sh.Topics, sh.Bodies, sh.IDs, sh.Deadlines, sh.Remembered, sh.Overflow,
		sh.Set(Held, ""), sh.Set(Dead, ""), sh.Buried, p + "receipts", p + "sending", sh.Controls,
	}
	return sh
}

// Op returns an item of work for a script on this shard.
func (sh *Shard) Op(s *script.Script, topic string, args ...any) *script.Op {
	return &script.Op{Script: s, Shard: sh.Shard, Topic: topic, Args: args}
}

// Set is one of the sorted sets that each topic has in each shard.
type Set string

// A live message that is not in a claim is in one of the first three.
const (
	// Due has the messages that no claim has reached, by due time.
	Due Set = "due"
	// Held has those that wait for a retry, or behind their order key.
	Held Set = "held"
	// Dead has the dead letters, by due time.
	Dead      Set = "dead"
	keyQueues Set = "lanes"
)

// Set returns the key of one of a topic's sets.
func (sh *Shard) Set(set Set, topic string) string { return sh.prefix + string(set) + ":" + topic }

// Turn is on the home shard of a rate-limited topic, and holds the last permit that another shard took.
func (sh *Shard) Turn(topic string, taker *Shard) string {
	return sh.prefix + "turn:" + strconv.Itoa(taker.Index) + ":" + topic
}

// GatewaySlots is on the first shard only, and holds the number of each broker that a gateway serves.
func (sh *Shard) GatewaySlots() string { return sh.prefix + "gateway-slots" }

// ReadMarks is on the first shard only, and holds how far a relay has read each queue of its inbox.
func (sh *Shard) ReadMarks() string { return sh.prefix + "read-marks" }

// ForSchedules returns the keys that lua/lib/schedules.lua needs.
func (sh *Shard) ForSchedules() []string {
	return []string{sh.prefix + "schedules", sh.prefix + "schedule-names", sh.Upcoming, sh.prefix + "retake"}
}

// ForLookup returns the keys that find.lua needs.
func (sh *Shard) ForLookup() []string { return []string{sh.IDs, sh.Records, sh.Claims} }

// ForSiblings returns the keys that lua/lib/siblings.lua needs.
func (sh *Shard) ForSiblings() []string { return []string{sh.IDs, sh.Records, sh.Overflow} }

// Binding holds the queue to which a Cluster has bound an id. It is on the id's shard. The digest keeps
// it short, and is one with which nobody can make an id collide with another topic's.
func (sh *Shard) Binding(topic, id string) string {
	digest := sha256.Sum256([]byte(topic + "\x00" + id))
	return sh.prefix + "bound:" + base64.RawURLEncoding.EncodeToString(digest[:12])
}

// Note holds a gateway's note of a request that may be tried again.
func (sh *Shard) Note(name string) string { return sh.prefix + "note:" + name }

// ForUpgrade returns the indexes of format 1, which an upgrade empties.
func (sh *Shard) ForUpgrade() []string { return []string{sh.prefix + "keyed", sh.prefix + "newest"} }

// ForTidy returns the keys, beside those of every script, that may hold something to clear away.
func (sh *Shard) ForTidy() []string { return append([]string{sh.Remembered}, sh.ForUpgrade()...) }

// Shards are all of a namespace's shards, by index.
type Shards []*Shard

// NewShards returns the shards of a namespace that has count of them.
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
