package allocate

import (
	"crypto/md5" //nolint:gosec // Java's ring uses MD5, and nothing secret rests on it.
	"encoding/binary"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/apache/rocketmq-client-go/v2/primitive"

	"github.com/delayd/delayd/consumerdelay/internal/sorted"
)

// The number of points that a member has on the ring of [ConsistentHash].
const (
	DefaultVirtualNodes = 10 // as in Java
	MaxVirtualNodes     = 10_000
)

// ConsistentHash returns Java's AllocateMessageQueueConsistentHash. A queue
// moves only to a member that joins or from one that leaves. The price is uneven
// assignments: with few queues, a member may get none.
//
// Zero virtualNodes means [DefaultVirtualNodes]; in Java it leaves every queue
// unread. ConsistentHash panics if the count is negative or above [MaxVirtualNodes].
func ConsistentHash(virtualNodes int) Strategy {
	if virtualNodes < 0 || virtualNodes > MaxVirtualNodes {
		panic(fmt.Sprintf("allocate: ConsistentHash got %d virtual nodes: give 1 to %d, or 0 for the default", virtualNodes, MaxVirtualNodes))
	}
	if virtualNodes == 0 {
		virtualNodes = DefaultVirtualNodes
	}
	return sorted.Inputs(func(_, self string, queues []*primitive.MessageQueue, members []string) []*primitive.MessageQueue {
		ring := newRing(members, virtualNodes)
		return slices.DeleteFunc(queues, func(q *primitive.MessageQueue) bool { return ring.owner(q) != self })
	})
}

type ring struct {
	points []uint32 // ascending
	owners map[uint32]string
}

// newRing places the members. If two hash to the same point, the later one gets it, as in Java.
func newRing(members []string, virtualNodes int) ring {
	owners := make(map[uint32]string, len(members)*virtualNodes)
	for _, member := range members {
		for node := range virtualNodes {
			owners[point(member+"-"+strconv.Itoa(node))] = member
		}
	}
	return ring{points: slices.Sorted(maps.Keys(owners)), owners: owners}
}

// owner returns the member with the first point at or after the queue's.
func (r ring) owner(q *primitive.MessageQueue) string {
	// This is Java's toString. The Go client's String is the same today, but doesn't promise it.
	key := fmt.Sprintf("MessageQueue [topic=%s, brokerName=%s, queueId=%d]", q.Topic, q.BrokerName, q.QueueId)
	at, _ := slices.BinarySearch(r.points, point(key))
	return r.owners[r.points[at%len(r.points)]]
}

func point(key string) uint32 {
	sum := md5.Sum([]byte(key)) //nolint:gosec // See the import.
	return binary.BigEndian.Uint32(sum[:])
}
