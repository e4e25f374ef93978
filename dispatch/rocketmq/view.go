package rocketmq

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/apache/rocketmq-client-go/v2/primitive"

	"github.com/delayd/delayd/dispatch/selector"
	"github.com/delayd/delayd/internal/rocketmq/protocol"
)

type queue = primitive.MessageQueue

// view is a topic's brokers and queues in one cluster, as a lookup found them. It is immutable.
type view struct {
	layout layout
	// brokers are those of the layout that are in the allowed rooms, and queues are all of theirs.
	brokers []viewBroker
	queues  []*queue
	// err says why the route has no broker to write to.
	err error
	// unsaved says that the layout could not be written to the [Memory].
	unsaved bool
}

// viewBroker is one broker of a view.
type viewBroker struct {
	layoutEntry
	room   string
	queues []*queue
	// broker is the connection. It is nil while the broker is absent from the route.
	broker *broker
}

func (r *route) newView(l layout, brokers []protocol.Broker, err error) *view {
	v := &view{layout: l, err: err}
	if err == nil && len(layoutOf(brokers)) == 0 {
		v.err = fmt.Errorf("the topic %q has no writable queue; check its permission, and that its master broker is up", r.topic)
	}
	for _, entry := range l {
		s := viewBroker{layoutEntry: entry, room: r.roomOf(entry.Broker)}
		if len(r.options.Rooms) > 0 && !slices.Contains(r.options.Rooms, s.room) {
			continue
		}
		for id := range entry.Queues {
			s.queues = append(s.queues, &queue{Topic: r.topic, BrokerName: entry.Broker, QueueId: id})
		}
		if i := indexOf(brokers, entry.Broker); i >= 0 && entry.AbsentSinceMs == 0 {
			s.broker = r.cluster.broker(entry.Broker, brokers[i].Master)
		}
		v.brokers, v.queues = append(v.brokers, s), append(v.queues, s.queues...)
	}
	return v
}

func indexOf(brokers []protocol.Broker, name string) int {
	return slices.IndexFunc(brokers, func(b protocol.Broker) bool { return b.Name == name })
}

func (r *route) roomOf(broker string) string {
	rooms := r.options.Topology
	return cmp.Or(rooms.Brokers[r.cluster.qualify(broker)], rooms.BrokerRoom(broker), r.cluster.room)
}

// absent names the brokers that are out of the route, and that messages still wait for.
func (v *view) absent(now time.Time, maxWait time.Duration) (brokers []string) {
	for _, s := range v.brokers {
		if s.broker == nil && (s.absentFor(now) < maxWait || v.err != nil) {
			brokers = append(brokers, s.Broker)
		}
	}
	return brokers
}

// String lists the brokers and their numbers of queues, as `delayd explain` takes them.
func (v *view) String() string {
	parts := make([]string, len(v.brokers))
	for i, s := range v.brokers {
		parts[i] = s.Broker + ":" + strconv.Itoa(s.Queues)
	}
	return strings.Join(parts, ",")
}

// reportChange counts and logs a change of queues, since that moves order keys.
func (r *route) reportChange(old, next *view) {
	if len(old.brokers) == 0 || len(next.brokers) == 0 || old.String() == next.String() {
		return
	}
	r.cluster.queueChanges.Add(1)
	r.cluster.log.Warn("a topic's queues have changed; a key that moved can be read out of order until its old queue is drained",
		"topic", r.topic, "from", old.String(), "to", next.String(),
		"keys_moved_percent", percentMoved(r.options.Keyed, old.queues, next.queues))
}

// percentMoved estimates, from a sample, how many order keys get another queue.
func percentMoved(choose selector.Func, before, after []*queue) int {
	const sample = 1000
	moved := 0
	for i := range uint64(sample) {
		key := strconv.FormatUint(i*0x9e3779b97f4a7c15, 36) // The factor scatters them.
		if *choose(key, before) != *choose(key, after) {
			moved++
		}
	}
	return moved * 100 / sample
}
