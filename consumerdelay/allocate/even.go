package allocate

import (
	"slices"

	"github.com/apache/rocketmq-client-go/v2/primitive"

	"github.com/delayd/delayd/consumerdelay/internal/sorted"
)

// Averagely returns Java's AllocateMessageQueueAveragely, which is both clients'
// default. Each member gets a run of neighbouring queues, so it talks to few
// brokers. Assignments differ by at most one queue.
func Averagely() Strategy {
	return sorted.Inputs(func(_, self string, queues []*primitive.MessageQueue, members []string) []*primitive.MessageQueue {
		index := slices.Index(members, self)
		each, spare := len(queues)/len(members), len(queues)%len(members)
		start := func(index int) int { return index*each + min(index, spare) }
		return queues[start(index):start(index+1)]
	})
}

// Circle returns Java's AllocateMessageQueueAveragelyByCircle. The queues are
// handed out in turn, so a busy broker's are spread over the members. Assignments
// differ by at most one queue.
func Circle() Strategy {
	return sorted.Inputs(func(_, self string, queues []*primitive.MessageQueue, members []string) []*primitive.MessageQueue {
		var assigned []*primitive.MessageQueue
		for i := slices.Index(members, self); i < len(queues); i += len(members) {
			assigned = append(assigned, queues[i])
		}
		return assigned
	})
}
