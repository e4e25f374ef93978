package rocketmq

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/delayd/delayd/internal/rocketmq/protocol"
)

type queue = protocol.Queue

// view is a topic's brokers and queues in one cluster, as a lookup found them. It is immutable.
type view struct {
	layout layout
	// brokers are those of the layout that are in the allowed rooms, and queues are all of theirs.
	brokers []viewBroker
	queues  []*queue
	// static says that the queues are a static topic's logical ones, and the brokers their hosts.
	static bool
	// err says why the route has no broker to write to.
	err error
	// unsaved says that the layout could not be written to the [Memory].
	unsaved bool
}

type viewBroker struct {
	layoutEntry
	room   string
	queues []*queue
	// broker is the connection. It is nil while the broker is absent from the route.
	broker *broker
}

// queueWithID returns nil if the broker has no queue with that id.
func (s *viewBroker) queueWithID(id int) *queue {
	if id >= 0 && id < len(s.queues) && s.queues[id].QueueId == id { // as in any topic but a static one
		return s.queues[id]
	}
	if i, found := slices.BinarySearchFunc(s.queues, id, func(q *queue, id int) int { return cmp.Compare(q.QueueId, id) }); found {
		return s.queues[i]
	}
	return nil
}

// newView returns the view that succeeds old, which may be empty.
func (r *route) newView(old *view, l layout, route []protocol.Broker, err error) *view {
	v := &view{layout: l, static: protocol.IsStatic(route), err: err}
	if err == nil && len(layoutOf(route)) == 0 {
		v.err = fmt.Errorf("the topic %q has no writable queue; check its permission, and that its master broker is up", r.topic)
	}
	brokers := r.brokersOf(l)
	if v.static {
		brokers = r.hostsOf(old, l, route)
	}
	for _, s := range brokers {
		if s.room = r.roomOf(s.Broker); !r.allowsRoom(s.room) {
			continue
		}
		if i := indexOf(route, s.Broker); i >= 0 && s.AbsentSinceMs == 0 {
			s.broker = r.cluster.broker(s.Broker, route[i].Master)
		}
		v.brokers, v.queues = append(v.brokers, s), append(v.queues, s.queues...)
	}
	if v.static { // Selectors are quickest on a sorted list.
		slices.SortFunc(v.queues, func(a, b *queue) int {
			return cmp.Or(strings.Compare(a.BrokerName, b.BrokerName), cmp.Compare(a.QueueId, b.QueueId))
		})
	}
	return v
}

// brokersOf returns a layout's brokers, each with its queues.
func (r *route) brokersOf(l layout) []viewBroker {
	brokers := make([]viewBroker, len(l))
	for i, entry := range l {
		brokers[i].layoutEntry = entry
		for id := range entry.Queues {
			brokers[i].queues = append(brokers[i].queues, &queue{Topic: r.topic, BrokerName: entry.Broker, QueueId: id})
		}
	}
	return brokers
}

// hostsOf returns the brokers of a static topic, each with its logical queues. The route lists all of
// those even while a host is down, so the layout only has to say for how long it has been. For a host that
// the layout lacks, this node counts from when it first saw so.
func (r *route) hostsOf(old *view, l layout, route []protocol.Broker) (hosts []viewBroker) {
	for _, b := range route {
		s := viewBroker{layoutEntry: layoutEntry{Broker: b.Name, AbsentSinceMs: r.options.Memory.Now().UnixMilli()}}
		if i := slices.IndexFunc(l, func(s layoutEntry) bool { return s.Broker == b.Name }); i >= 0 {
			s.layoutEntry = l[i]
		} else if i := slices.IndexFunc(old.brokers, func(s viewBroker) bool { return s.Broker == b.Name }); i >= 0 {
			s.AbsentSinceMs = cmp.Or(old.brokers[i].AbsentSinceMs, s.AbsentSinceMs)
		}
		for _, logical := range b.Logical {
			s.queues = append(s.queues, &queue{Topic: r.topic, BrokerName: logical.BrokerName, QueueId: logical.QueueId})
		}
		if len(s.queues) > 0 {
			hosts = append(hosts, s)
		}
	}
	return hosts
}

func indexOf(brokers []protocol.Broker, name string) int {
	return slices.IndexFunc(brokers, func(b protocol.Broker) bool { return b.Name == name })
}

func (r *route) roomOf(broker string) string {
	rooms := r.options.Topology
	return cmp.Or(rooms.Brokers[r.cluster.qualify(broker)], rooms.BrokerRoom(broker), r.cluster.room)
}

func (r *route) allowsRoom(room string) bool {
	return len(r.options.Rooms) == 0 || slices.Contains(r.options.Rooms, room)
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
	var parts []string
	count := 0
	for i, q := range v.queues {
		if count++; i+1 == len(v.queues) || v.queues[i+1].BrokerName != q.BrokerName {
			parts, count = append(parts, q.BrokerName+":"+strconv.Itoa(count)), 0
		}
	}
	return strings.Join(parts, ",")
}
