package rocketmq_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/dispatch/rocketmq"
	"github.com/delayd/delayd/internal/rocketmq/devbroker"
	"github.com/delayd/delayd/internal/testing/sendtest"
	"github.com/delayd/delayd/message"
)

// pinnedTo returns messages for one queue. Each has an order key of its own, so only the queue can keep
// them together.
func pinnedTo(q message.Queue) []message.Delivery {
	batch := sendtest.Batch(topic, "a", "b", "c", "d", "e", "f", "g", "h")
	for i := range batch {
		batch[i].Queue = q
	}
	return batch
}

// queueOf says which queue has a message, or "waits".
func (f *fleet) queueOf(d *message.Delivery) string {
	for name, b := range f.brokers {
		for _, m := range b.Messages(topic) {
			if m.Properties["UNIQ_KEY"] == d.DeliveryID {
				return fmt.Sprint(name, ":", m.Queue)
			}
		}
	}
	return "waits"
}

// pin sends messages that name a queue, and returns the one queue that they all reached, or "waits".
func (f *fleet) pin(d *rocketmq.Destination, q message.Queue) string {
	f.Helper()
	batch := pinnedTo(q)
	outcomes := sendtest.Send(f, d, batch)
	for i := range batch {
		assert.Equal(f, f.queueOf(&batch[0]), f.queueOf(&batch[i]), "a queue's messages stay together")
		assert.Contains(f, []message.Verdict{accepted, unavailable}, outcomes[i].Verdict)
	}
	return f.queueOf(&batch[0])
}

func on(broker string, id int) message.Queue { return message.Queue{Broker: broker, ID: id} }

func TestAPinnedMessageGoesToItsQueueInOrderWhateverItsKeyAndRoom(t *testing.T) {
	t.Parallel()
	f := startFleet(t, hz, sh)
	d, _ := f.node(rocketmq.Options{})
	batch := pinnedTo(on(sh, 1))
	for i := range batch {
		batch[i].Room, batch[i].OrderKey = "hz", []string{"", "a", "b"}[i%3]
	}
	sendtest.Deliver(t, d, batch)
	assert.Equal(t, strings.Fields("0 1 2 3 4 5 6 7"), f.brokers[sh].storedIDs())
	for _, q := range []message.Queue{on(hz, 0), on(hz, 1), on(sh, 0), on(sh, 1)} {
		assert.Equal(t, fmt.Sprint(q.Broker, ":", q.ID), f.pin(d, q))
	}
}

func TestAPinnedMessageWaitsForItsBrokerAndThenMoves(t *testing.T) {
	t.Parallel()
	f := startFleet(t, hz, sh)
	d, _ := f.node(rocketmq.Options{})
	require.Equal(t, hz+":1", f.pin(d, on(hz, 1)))
	f.kill(hz)

	d, _ = f.node(rocketmq.Options{})
	assert.Equal(t, "waits", f.pin(d, on(hz, 1)))
	assert.Equal(t, sh+":1", f.pin(d, on(sh, 1)))
	moving, _ := f.node(rocketmq.Options{Move: true})
	assert.Contains(t, f.pin(moving, on(hz, 1)), sh)

	f.memory.pass(rocketmq.DefaultMaxWait)
	assert.Equal(t, f.pin(moving, on(hz, 1)), f.pin(d, on(hz, 1)), "every node moves it to the same queue")
	f.revive(hz, "127.0.0.1:0")
	f.eventually(func() bool { return f.pin(d, on(hz, 1)) == hz+":1" })
}

func TestABrokerThatNoNodeHasSeenIsWaitedForOnceByAllNodes(t *testing.T) {
	t.Parallel()
	f := startFleet(t, hz, sh)
	f.kill(hz)
	d, cluster := f.node(rocketmq.Options{})
	outcome := sendtest.Send(t, d, pinnedTo(on(hz, 1)))[0]
	assertUnsent(t, outcome, "broker hz@a is not in the topic's route")
	assert.True(t, outcome.Partial, "the other queues go on")
	assert.Equal(t, []rocketmq.BrokerStats{{Name: hz}, {Name: sh, Up: true}}, cluster.Stats().Brokers)
	moving, _ := f.node(rocketmq.Options{Move: true})
	assert.Contains(t, f.pin(moving, on(hz, 1)), sh)

	f.memory.pass(rocketmq.DefaultMaxWait - time.Second)
	assert.Equal(t, "waits", f.pin(d, on(hz, 1)))
	f.memory.pass(time.Second)
	assert.Contains(t, f.pin(d, on(hz, 1)), sh)
	restarted, _ := f.node(rocketmq.Options{})
	assert.Contains(t, f.pin(restarted, on(hz, 1)), sh, "the wait doesn't begin again")

	// The node notices the broker's return although it sends nothing, so the next outage has its own wait.
	f.revive(hz, "127.0.0.1:0")
	f.eventually(func() bool { return slices.Contains(cluster.Stats().Brokers, rocketmq.BrokerStats{Name: hz, Up: true}) })
	f.kill(hz)
	assert.Equal(t, "waits", f.pin(d, on(hz, 1)))
}

func TestABrokerThatHasBeenRemovedIsNotWaitedForAgain(t *testing.T) {
	t.Parallel()
	f := startFleet(t, hz, sh)
	d, _ := f.node(rocketmq.Options{})
	f.keyQueues(d)
	f.kill(hz)
	d, cluster := f.node(rocketmq.Options{})
	f.keyQueues(d)
	f.memory.pass(25 * time.Hour)
	f.eventually(func() bool {
		f.keyQueues(d)
		return cluster.Stats().QueueChanges == 1
	})

	f.eventually(func() bool {
		restarted, _ := f.node(rocketmq.Options{})
		return strings.HasPrefix(f.pin(restarted, on(hz, 1)), sh)
	})
}

func TestAQueueThatIsGoneOrForbiddenGetsOneSubstituteAtOnce(t *testing.T) {
	t.Parallel()
	f := startFleet(t, hz, sh)
	d, _ := f.node(rocketmq.Options{})
	other, _ := f.node(rocketmq.Options{})
	assert.NotEqual(t, "waits", f.pin(d, on(hz, 7)))
	assert.Equal(t, f.pin(d, on(hz, 7)), f.pin(other, on(hz, 7)))

	confined, _ := f.node(rocketmq.Options{Rooms: []string{"sh"}})
	assert.Contains(t, f.pin(confined, on(hz, 1)), sh)
	assert.Contains(t, f.pin(confined, on("bj@unseen", 1)), sh)
}

func TestAPinnedMessageStaysInItsOwnCluster(t *testing.T) {
	t.Parallel()
	east, west := startFleet(t, hz, sh), startFleet(t, hz, sh)
	west.list(sh, 0)
	d := newDestination(t, rocketmq.Options{Listed: true, Move: true}, east.cluster("east", ""), west.cluster("west", ""))
	assert.Equal(t, hz+":1", west.pin(d, message.Queue{Cluster: "west", Broker: hz, ID: 1}))
	assert.Contains(t, west.pin(d, message.Queue{Cluster: "west", Broker: sh, ID: 1}), hz, "it moves within its cluster")
	assert.Equal(t, sh+":1", east.pin(d, on(sh, 1)), "no cluster means the first")

	// The route has changed, or the cluster has a new name.
	d = newDestination(t, rocketmq.Options{}, east.cluster("east", ""))
	assert.Equal(t, sh+":1", east.pin(d, message.Queue{Cluster: "old", Broker: sh, ID: 1}))
	assert.NotEqual(t, "waits", east.pin(d, message.Queue{Cluster: "old", Broker: "elsewhere"}))
}

func TestAKeyKeepsItsOrderAcrossQueuesAndStopsAtAFailure(t *testing.T) {
	t.Parallel()
	b := startBroker(t, devbroker.Options{OnSend: func(_ context.Context, batch []devbroker.Message) (fault devbroker.Fault) {
		if slices.Contains(ids(batch), "4") {
			fault.Code = 2
		}
		return fault
	}})
	d := connect(t, never, startNameServer(t, map[string][]placement{topic: {{broker: hz, addr: b.addr, queues: 4}}}, "").addr)
	batch := sendtest.Batch(topic, "k", "k", "k", "k", "k", "k", "k")
	for i, q := range []message.Queue{on(hz, 0), on(hz, 1), {}, on(hz, 0), on(hz, 2), on(hz, 3), on(hz, 0)} {
		batch[i].Queue = q
	}
	assertVerdicts(t, sendtest.Send(t, d, batch), accepted, accepted, accepted, accepted, unavailable, skipped, skipped)
	assert.ElementsMatch(t, strings.Fields("0 1 2 3"), b.storedIDs())
}
