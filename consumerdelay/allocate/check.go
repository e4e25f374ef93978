package allocate

import (
	"github.com/apache/rocketmq-client-go/v2/primitive"

	"github.com/delayd/delayd/consumerdelay/internal/sorted"
)

// Split returns each member's assignment, by client id, if all use the strategy.
// Like a RocketMQ client, it sorts the lists first, so any strategy will do.
func Split(strategy Strategy, group string, queues []*primitive.MessageQueue, members []string) map[string][]*primitive.MessageQueue {
	assignments := make(map[string][]*primitive.MessageQueue, len(members))
	for _, member := range members {
		assignments[member] = sorted.Inputs(strategy)(group, member, queues, members)
	}
	return assignments
}

// Report is what is wrong with a group's assignments. Both lists are sorted by
// topic, broker and id, and both are empty if every queue has one reader.
type Report struct {
	Unread    []*primitive.MessageQueue
	ReadTwice []Overlap
}

// Overlap is a queue that two or more members read.
type Overlap struct {
	Queue   *primitive.MessageQueue
	Readers []string // sorted
}

// Check reports which of the queues the assignments, by client id, leave unread or
// read more than once. The queues may be of several topics. Whatever else an
// assignment holds is ignored.
func Check(queues []*primitive.MessageQueue, assignments map[string][]*primitive.MessageQueue) Report {
	readersOf := map[primitive.MessageQueue][]string{}
	for member, assigned := range assignments {
		for _, queue := range sorted.Queues(assigned) {
			readersOf[*queue] = append(readersOf[*queue], member)
		}
	}
	var report Report
	for _, queue := range sorted.Queues(queues) {
		switch readers := readersOf[*queue]; {
		case len(readers) == 0:
			report.Unread = append(report.Unread, queue)
		case len(readers) > 1:
			report.ReadTwice = append(report.ReadTwice, Overlap{Queue: queue, Readers: sorted.Strings(readers)})
		}
	}
	return report
}
