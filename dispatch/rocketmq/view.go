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

// view is a topic in one cluster, as a lookup left it. It doesn't change once it is in use.
type view struct {
	layout layout
	// seats are the layout's brokers in the allowed rooms, and queues are all of theirs.
	seats  []seat
	queues []*queue
	// err says why the route has no broker to write to.
	err error
	// unsaved says that the memory is behind.
	unsaved bool
}

// seat is one broker of a view.
type seat struct {
	share
	room   string
	queues []*queue
	// broker is nil while it is out of the route.
	broker *broker
}

func (r *route) newView(l layout, brokers []protocol.Broker, err error) *view {
	v := &view{layout: l, err: err}
	if err == nil && len(layoutOf(brokers)) == 0 {
		v.err = fmt.Errorf("the topic %q has no writable queue; check its permission, and that its master broker is up", r.topic)
	}
	for _, share := range l {
		s := seat{share: share, room: r.roomOf(share.Broker)}
		if len(r.options.Rooms) > 0 && !slices.Contains(r.options.Rooms, s.room) {
			continue
		}
		for id := range share.Queues {
			s.queues = append(s.queues, &queue{Topic: r.topic, BrokerName: share.Broker, QueueId: id})
		}
		if i := slices.IndexFunc(brokers, func(b protocol.Broker) bool { return b.Name == share.Broker }); i >= 0 && share.AwaySinceMs == 0 {
			s.broker = r.cluster.broker(share.Broker, brokers[i].Master)
		}
		v.seats, v.queues = append(v.seats, s), append(v.queues, s.queues...)
	}
	return v
}

func (r *route) roomOf(broker string) string {
	rooms := r.options.Topology
	return cmp.Or(rooms.Brokers[r.cluster.qualify(broker)], rooms.BrokerRoom(broker), r.cluster.room)
}

// absent names the brokers that are out of the route, and that messages still wait for.
func (v *view) absent(now time.Time, maxWait time.Duration) (brokers []string) {
	for _, s := range v.seats {
		if s.broker == nil && (s.awayFor(now) < maxWait || v.err != nil) {
			brokers = append(brokers, s.Broker)
		}
	}
	return brokers
}

// String lists the brokers and their numbers of queues, as `delayd explain` takes them.
func (v *view) String() string {
	parts := make([]string, len(v.seats))
	for i, s := range v.seats {
		parts[i] = s.Broker + ":" + strconv.Itoa(s.Queues)
	}
	return strings.Join(parts, ",")
}

func (r *route) reportChange(old, next *view) {
	if len(old.seats) == 0 || len(next.seats) == 0 || old.String() == next.String() {
		return
	}
	r.cluster.queueChanges.Add(1)
	r.cluster.log.Warn("a topic's queues have changed; a key that moved can be read out of order until its old queue is drained",
		"topic", r.topic, "from", old.String(), "to", next.String(),
		"keys_moved_percent", percentMoved(r.options.Keyed, old.queues, next.queues))
}

// percentMoved estimates it from a sample of keys.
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
