package selector

import (
	"github.com/apache/rocketmq-client-go/v2/primitive"
	"github.com/cespare/xxhash/v2"

	"github.com/delayd/delayd/internal/rocketmq/javatext"
)

// Hash returns a [Func] that chooses the queue that the Java client's
// SelectMessageQueueByHash does for the same string. Most keys move to another
// queue when the number of queues changes.
func Hash() Func {
	return withSortedQueues(func(key string, queues []*primitive.MessageQueue) *primitive.MessageQueue {
		return queues[indexOf(javatext.Hash(key), len(queues))]
	})
}

// HashFNV returns a [Func] that chooses the queue that the Go client's
// NewHashQueueSelector does for the same sharding key, on a 64-bit machine.
// Most keys move to another queue when the number of queues changes.
func HashFNV() Func {
	return withSortedQueues(func(key string, queues []*primitive.MessageQueue) *primitive.MessageQueue {
		return queues[fnv1a(key)%uint32(len(queues))]
	})
}

// BrokerHash returns a [Func] that gives each broker an equal share of the keys,
// however many queues it has. A change in one broker's queues moves only that
// broker's keys, but a change in the number of brokers moves most keys.
//
// Among the sorted broker names it takes the one at abs(h % their number), where
// h is Java's String.hashCode of the key. Among that broker's sorted queue ids,
// which may have gaps, it takes the one at abs(j % their number), where j is
// Jenkins's one-at-a-time hash of the key's UTF-16 units, computed in int32
// with a signed right shift.
func BrokerHash() Func {
	return withSortedQueues(func(key string, queues []*primitive.MessageQueue) *primitive.MessageQueue {
		brokers := 0
		for rest := queues; len(rest) > 0; brokers++ {
			_, rest = cutBroker(rest)
		}
		own, rest := cutBroker(queues)
		for range indexOf(javatext.Hash(key), brokers) {
			own, rest = cutBroker(rest)
		}
		return own[indexOf(oneAtATime(key), len(own))]
	})
}

// cutBroker splits a list after the run of its first broker's queues.
func cutBroker(queues []*primitive.MessageQueue) (own, rest []*primitive.MessageQueue) {
	end := 1
	for end < len(queues) && queues[end].BrokerName == queues[0].BrokerName {
		end++
	}
	return queues[:end], queues[end:]
}

// indexOf is Java's abs(hash % count), in that order: the smallest int32 has no absolute value.
func indexOf(hash int32, count int) int {
	remainder := int(hash) % count
	return max(remainder, -remainder)
}

// fnv1a is hash/fnv's New32a, without its allocations.
func fnv1a(text string) uint32 {
	hash := uint32(2166136261)
	for i := range len(text) {
		hash = (hash ^ uint32(text[i])) * 16777619
	}
	return hash
}

// oneAtATime is Jenkins's hash, as [BrokerHash] specifies it.
func oneAtATime(text string) int32 {
	var hash int32
	for unit := range javatext.Units(text) {
		hash += unit
		hash += hash << 10
		hash ^= hash >> 6
	}
	hash += hash << 3
	hash ^= hash >> 11
	return hash + hash<<15
}

// Rendezvous returns a [Func] under which only the keys that must move do: those
// of a queue that is removed, and a fair share to one that is added.
//
// Each queue gets a score from the key, its broker's name and its id, and the
// highest wins; of equal ones, the first by broker name. The score will never
// change, and another language can match it. In unsigned 64-bit arithmetic,
// with XXH64 taken over UTF-8 bytes and with the seed 0:
//
//	z = (XXH64(key) xor XXH64(broker)) + (id + 1) * 0x9E3779B97F4A7C15
//	z = (z xor (z >> 30)) * 0xBF58476D1CE4E5B9
//	z = (z xor (z >> 27)) * 0x94D049BB133111EB
//	score = z xor (z >> 31)
func Rendezvous() Func {
	return func(key string, queues []*primitive.MessageQueue) *primitive.MessageQueue {
		var (
			best      *primitive.MessageQueue
			bestScore uint64
		)
		keyHash := xxhash.Sum64String(key)
		for len(queues) > 0 {
			var own []*primitive.MessageQueue
			own, queues = cutBroker(queues)
			seed := keyHash ^ xxhash.Sum64String(own[0].BrokerName)
			for _, queue := range own {
				score := splitMix64(seed, uint64(queue.QueueId)+1)
				if best == nil || score > bestScore || score == bestScore && queue.BrokerName < best.BrokerName {
					best, bestScore = queue, score
				}
			}
		}
		return best
	}
}

// splitMix64 is the nth output of the SplitMix64 generator.
func splitMix64(seed, n uint64) uint64 {
	z := seed + n*0x9E3779B97F4A7C15
	z = (z ^ z>>30) * 0xBF58476D1CE4E5B9
	z = (z ^ z>>27) * 0x94D049BB133111EB
	return z ^ z>>31
}
