package selector

import (
	"github.com/apache/rocketmq-client-go/v2/primitive"
	"github.com/cespare/xxhash/v2"
)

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
