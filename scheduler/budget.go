package scheduler

import (
	"sync"

	"github.com/delayd/delayd/internal/redisstore"
	"github.com/delayd/delayd/message"
)

// The bounds on the messages that a node has claimed and not yet settled. Any claim may draw on the shared
// part. The rest, up to wholeMessages and wholeBytes, is only for topics with nothing in flight.
const (
	sharedMessages = 16_384
	sharedBytes    = 32 << 20
	wholeMessages  = 3 * sharedMessages
	wholeBytes     = 3 * sharedBytes
)

// What a topic with nothing in flight may take beyond the shared part. It is little, so that
// the budget lasts for many topics, and least for a failing topic, whose sends may hang.
const (
	firstClaimMessages = 64
	failingClaimBytes  = 16 << 10
)

// topicKey names a topic, and the destination that it shares with others.
type topicKey struct {
	topic, destination string
}

type load struct {
	messages, bytes int
}

func (l load) plus(other load, sign int) load {
	return load{l.messages + sign*other.messages, l.bytes + sign*other.bytes}
}

// fillsAClaim reports whether a claim was full. The claim script rounds sizes up to a
// power of two, so half the bytes may be enough for that.
func (l load) fillsAClaim() bool {
	return l.messages == redisstore.MaxClaimMessages || l.bytes >= maxClaimBytes/2
}

// charge is the load that is charged to a topic, and the part of it that is retries.
type charge struct {
	load
	retries load
}

func chargeOf(batch []message.Delivery) (total charge) {
	for i := range batch {
		total.add(&batch[i])
	}
	return total
}

func (h *charge) add(d *message.Delivery) {
	one := load{messages: 1, bytes: len(d.Body)}
	for name, value := range d.Properties {
		one.bytes += len(name) + len(value)
	}
	h.load = h.plus(one, 1)
	if d.Attempt > 1 {
		h.retries = h.retries.plus(one, 1)
	}
}

func (h charge) mix() redisstore.Mix {
	return redisstore.Mix{Untried: h.messages - h.retries.messages, Retries: h.retries.messages}
}

type topicBudget struct {
	charge
	// mostCapacity is the sender's highest capacity since the topic last had nothing in flight.
	mostCapacity int
}

// demand is what one claim would like to take.
type demand struct {
	topicKey
	// capacity is the sender's, for the topic.
	capacity int
	// leastBytes is the size of the first message, if that is known.
	bytes, leastBytes       int
	wantsRetries, isFailing bool
}

// reservation is budget set aside before a claim, so that two pollers can't count on the same room.
type reservation struct {
	topicKey
	charge
}

// budget shares a node's memory for claimed messages among topics and
// destinations. Each may hold only as much as it leaves free, so however many
// hang, some room is left for the next.
type budget struct {
	mu           sync.Mutex
	total        load
	topics       map[string]topicBudget
	destinations map[string]load
}

func newBudget() *budget {
	return &budget{topics: map[string]topicBudget{}, destinations: map[string]load{}}
}

// reserve sets aside as much of the demand as there is room for. It returns the zero reservation if that is too little.
func (b *budget) reserve(d demand) (r reservation, ok bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	held := b.topics[d.topic]
	room := b.half(load{sharedMessages, sharedBytes}, held.load)
	if held.messages == 0 {
		firstBytes := max(d.leastBytes, minClaimBytes)
		if d.isFailing {
			firstBytes = failingClaimBytes
		}
		spare := b.half(load{wholeMessages, wholeBytes}, b.destinations[d.destination])
		room = load{max(room.messages, min(spare.messages, firstClaimMessages)), max(room.bytes, min(spare.bytes, firstBytes))}
	}
	r.topicKey = d.topicKey
	r.messages, r.bytes = min(redisstore.MaxClaimMessages, d.capacity, room.messages), min(d.bytes, room.bytes)
	if r.messages <= 0 || r.bytes <= 0 || r.bytes < d.leastBytes {
		return reservation{}, false
	}
	held.mostCapacity = max(held.mostCapacity, d.capacity)
	b.topics[d.topic] = held
	// Retries may hang again, so they get at most as much capacity as they leave for untried messages.
	// A backlog of untried ones would then starve them, so retries may always have a quarter.
	if d.wantsRetries && held.retries.bytes <= room.bytes {
		half, quarter := (min(d.capacity, sharedMessages)-held.retries.messages+1)/2, held.mostCapacity/4-held.retries.messages
		r.retries.messages = min(r.messages, max(half, quarter, 0))
	}
	b.add(r.topicKey, r.charge, 1)
	return r, true
}

// half returns how much may be added to held before it equals what is left of the limit.
func (b *budget) half(limit, held load) load {
	gap := limit.plus(b.total, -1).plus(held, -1)
	return load{(gap.messages + 1) / 2, (gap.bytes + 1) / 2}
}

// exchange gives a reservation back, and charges what its claim took.
func (b *budget) exchange(r reservation, claimed charge) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.add(r.topicKey, claimed, 1)
	b.add(r.topicKey, r.charge, -1)
}

func (b *budget) release(a topicKey, settled charge) {
	b.exchange(reservation{a, settled}, charge{})
}

func (b *budget) add(a topicKey, h charge, sign int) {
	if h.messages == 0 {
		return
	}
	b.total = b.total.plus(h.load, sign)
	topic := b.topics[a.topic]
	topic.charge = charge{topic.plus(h.load, sign), topic.retries.plus(h.retries, sign)}
	b.topics[a.topic] = topic
	b.destinations[a.destination] = b.destinations[a.destination].plus(h.load, sign)
	if b.topics[a.topic].messages == 0 {
		delete(b.topics, a.topic)
	}
	if b.destinations[a.destination].messages == 0 {
		delete(b.destinations, a.destination)
	}
}
