package selector

import (
	"math/rand/v2"
	"sync"

	"github.com/apache/rocketmq-client-go/v2/primitive"
)

// RoundRobin returns a [Func] that ignores the key, and takes the queues in
// turn. It keeps a count for each topic, so that a producer that alternates
// between two topics still reaches every queue of both.
func RoundRobin() Func {
	var mu sync.Mutex
	turns := map[string]uint64{}
	return withSortedQueues(func(_ string, queues []*primitive.MessageQueue) *primitive.MessageQueue {
		mu.Lock()
		defer mu.Unlock()
		turn := turns[queues[0].Topic]
		turns[queues[0].Topic]++
		return queues[turn%uint64(len(queues))]
	})
}

// Random returns a [Func] that ignores the key, and gives every queue the same chance.
func Random() Func {
	return func(_ string, queues []*primitive.MessageQueue) *primitive.MessageQueue {
		if len(queues) == 0 {
			return nil
		}
		return queues[rand.IntN(len(queues))]
	}
}
