package scheduler

import (
	"sync"

	"github.com/delayd/delayd/internal/redisstore"
	"github.com/delayd/delayd/message"
)

// The bounds on what a node has claimed. Topics share the first two. The rest
// of the whole budget is only for the first claim of a topic that holds nothing.
const (
	sharedMessages = 16_384
	sharedBytes    = 32 << 20
	wholeMessages  = 3 * sharedMessages
	wholeBytes     = 3 * sharedBytes
)

// What such a first claim may take, so that the budget lasts for many topics. One that is failing may well hang, and gets little.
const (
	firstClaimMessages = 64
	failingClaimBytes  = 16 << 10
)

// account names a topic, and the destination that it shares with others.
type account struct {
	topic, destination string
}

// load is an amount of messages.
type load struct {
	messages, bytes int
}

func (l load) plus(other load, sign int) load {
	return load{l.messages + sign*other.messages, l.bytes + sign*other.bytes}
}

// fillsAClaim allows for bytes being claimed by size class, which rounds them up.
func (l load) fillsAClaim() bool {
	return l.messages == redisstore.MaxClaimMessages || l.bytes >= maxClaimBytes/2
}

// holding is a load, and how much of it is retries.
type holding struct {
	load
	retries load
}

func holdingOf(batch []message.Delivery) (total holding) {
	for i := range batch {
		total.add(&batch[i])
	}
	return total
}

func (h *holding) add(d *message.Delivery) {
	one := load{messages: 1, bytes: len(d.Body)}
	for name, value := range d.Properties {
		one.bytes += len(name) + len(value)
	}
	h.load = h.plus(one, 1)
	if d.Attempt > 1 {
		h.retries = h.retries.plus(one, 1)
	}
}

func (h holding) mix() redisstore.Mix {
	return redisstore.Mix{Untried: h.messages - h.retries.messages, Retries: h.retries.messages}
}

type topicBudget struct {
	holding
	// mostCapacity is the most that the sender has offered the topic since it last held nothing.
	mostCapacity int
}

// demand is what one claim would like to take.
type demand struct {
	account
	// capacity is the sender's, for the topic.
	capacity int
	// leastBytes is the size of the first message, if that is known.
	bytes, leastBytes       int
	wantsRetries, isFailing bool
}

// reservation is budget set aside for a claim, so that shards that claim at the same time can't count on the same room.
type reservation struct {
	account
	holding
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
	r.account = d.account
	r.messages, r.bytes = min(redisstore.MaxClaimMessages, d.capacity, room.messages), min(d.bytes, room.bytes)
	if r.messages <= 0 || r.bytes <= 0 || r.bytes < d.leastBytes {
		return reservation{}, false
	}
	held.mostCapacity = max(held.mostCapacity, d.capacity)
	b.topics[d.topic] = held
	// Retries may hang again, so they too take only as much as they leave free for the topic's
	// untried messages. A backlog of those leaves nothing free, so retries can always have a quarter.
	if d.wantsRetries && held.retries.bytes <= room.bytes {
		half, quarter := (min(d.capacity, sharedMessages)-held.retries.messages+1)/2, held.mostCapacity/4-held.retries.messages
		r.retries.messages = min(r.messages, max(half, quarter, 0))
	}
	b.add(r.account, r.holding, 1)
	return r, true
}

// half returns how much more of a limit someone who holds a load may take, to hold as much as is then free.
func (b *budget) half(limit, held load) load {
	gap := limit.plus(b.total, -1).plus(held, -1)
	return load{(gap.messages + 1) / 2, (gap.bytes + 1) / 2}
}

// exchange gives a reservation back, and charges what its claim took.
func (b *budget) exchange(r reservation, claimed holding) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.add(r.account, claimed, 1)
	b.add(r.account, r.holding, -1)
}

// release gives back what is settled.
func (b *budget) release(a account, settled holding) {
	b.exchange(reservation{a, settled}, holding{})
}

func (b *budget) add(a account, h holding, sign int) {
	if h.messages == 0 {
		return
	}
	b.total = b.total.plus(h.load, sign)
	topic := b.topics[a.topic]
	topic.holding = holding{topic.plus(h.load, sign), topic.retries.plus(h.retries, sign)}
	b.topics[a.topic] = topic
	b.destinations[a.destination] = b.destinations[a.destination].plus(h.load, sign)
	if b.topics[a.topic].messages == 0 {
		delete(b.topics, a.topic)
	}
	if b.destinations[a.destination].messages == 0 {
		delete(b.destinations, a.destination)
	}
}
