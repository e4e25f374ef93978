package rocketmq_test

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/dispatch/rocketmq"
	"github.com/delayd/delayd/dispatch/selector"
	"github.com/delayd/delayd/internal/testing/sendtest"
)

// awaitRoute returns once the destination has learnt that the broker of keyOfFirst has left the route.
func (f *fleet) awaitRoute(d *rocketmq.Destination) {
	f.Helper()
	require.EventuallyWithT(f, func(collect *assert.CollectT) {
		assert.ErrorContains(collect, sendtest.Send(f, d, sendtest.Batch(topic, keyOfFirst))[0].Err, "has left the topic's route")
	}, sendtest.Patience, brief/50)
}

func TestNoKeyChangesItsQueueWhileABrokerIsOutOfTheRoute(t *testing.T) {
	t.Parallel()
	f := startFleet(t, hz, "hz@c", sh)
	running, cluster := f.node(rocketmq.Options{})
	keyQueues := f.keyQueues(running)
	require.NotEqual(t, keyQueues, waitingFor(hz, keyQueues))

	f.kill(hz)
	started, _ := f.node(rocketmq.Options{})
	assert.Equal(t, waitingFor(hz, keyQueues), f.keyQueues(started), "a node that starts during the outage")
	f.awaitRoute(running)
	f.memory.pass(rocketmq.DefaultMaxWait - brief)
	assert.Equal(t, waitingFor(hz, keyQueues), f.keyQueues(running))

	f.revive(hz, f.brokers[hz].addr)
	f.eventually(func() bool { return slices.Equal(keyQueues, f.keyQueues(running)) })
	assert.Zero(t, cluster.Stats().QueueChanges)
}

func TestALongOutageMovesOnlyItsBrokersKeysForADayEvenIfTheMemoryIsFull(t *testing.T) {
	t.Parallel()
	for name, saveErr := range map[string]error{"working": nil, "full": errors.New("full")} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := startFleet(t, hz, "hz@c", sh)
			d, cluster := f.node(rocketmq.Options{})
			keyQueues := f.keyQueues(d)
			f.memory.change(func() { f.memory.saveErr = saveErr })
			f.kill(hz)
			f.awaitRoute(d)

			f.memory.pass(rocketmq.DefaultMaxWait)
			asked := f.nameServer.lookups(topic)
			f.eventually(func() bool {
				for i, keyQueue := range f.keyQueues(d) {
					assert.True(t, keyQueue == keyQueues[i] || strings.HasPrefix(keyQueues[i], hz) && keyQueue != "waits", "from %s to %s", keyQueues[i], keyQueue)
				}
				return f.nameServer.lookups(topic) >= asked+2
			})

			f.memory.pass(24 * time.Hour)
			javaProducer := f.keyQueues(connect(t, never, f.nameServer.addr))
			f.eventually(func() bool { return slices.Equal(javaProducer, f.keyQueues(d)) })
			assert.EqualValues(t, 1, cluster.Stats().QueueChanges)
		})
	}
}

func TestABrokerThatIsClosedToWritesIsRemovedAfterTheWait(t *testing.T) {
	t.Parallel()
	f := startFleet(t, hz, "hz@c", sh)
	before, _ := f.node(rocketmq.Options{})
	keyQueues := f.keyQueues(before)
	closed := f.listed[hz]
	closed.readOnly = true
	f.nameServer.setRoute(topic, []placement{closed, f.listed["hz@c"], f.listed[sh]})
	d, _ := f.node(rocketmq.Options{})
	assert.Equal(t, waitingFor(hz, keyQueues), f.keyQueues(d))

	f.memory.pass(rocketmq.DefaultMaxWait)
	javaProducer := f.keyQueues(connect(t, never, f.nameServer.addr))
	f.eventually(func() bool { return slices.Equal(javaProducer, f.keyQueues(d)) })
}

func TestAChangeOfQueuesIsCountedAndLoggedWithTheShareOfKeysThatMove(t *testing.T) {
	t.Parallel()
	for share, keyed := range map[string]selector.Func{`(7[5-9]|8[0-5])`: selector.Hash(), `(1[5-9]|2[0-5])`: selector.Rendezvous()} {
		f := startFleet(t, hz, sh)
		before, _ := f.node(rocketmq.Options{Keyed: keyed})
		f.keyQueues(before)
		f.list(sh, 3)
		after, cluster := f.node(rocketmq.Options{Keyed: keyed})
		f.keyQueues(after)
		assert.EqualValues(t, 1, cluster.Stats().QueueChanges)
		assert.Regexp(t, `out of order.* topic=orders from=hz@a:2,sh@b:2 to=hz@a:2,sh@b:3 keys_moved_percent=`+share+"\n", f.log.String())
	}
}

func TestANodeThatCannotReadTheMemoryDoesNotGuess(t *testing.T) {
	t.Parallel()
	f := startFleet(t, hz)
	f.memory.loadErr = errors.New("redis is away")
	d, _ := f.node(rocketmq.Options{})
	assertUnsent(t, sendtest.Send(t, d, sendtest.Batch(topic, "k"))[0], "redis is away")
	f.memory.change(func() { f.memory.loadErr = nil })
	sendtest.DeliverEventually(t, d, sendtest.Batch(topic, "k"))
}

func TestACorruptLayoutIsReplaced(t *testing.T) {
	t.Parallel()
	for _, junk := range []string{"junk", `[{"broker":"hz@a","queues":2},{"broker":"x","queues":1000000000}]`} {
		f := startFleet(t, hz)
		f.memory.layouts[topic] = []byte(junk)
		d, _ := f.node(rocketmq.Options{})
		assert.NotContains(t, f.keyQueues(d), "waits")
		assert.JSONEq(t, `[{"broker":"hz@a","queues":2}]`, string(f.memory.layouts[topic]))
	}
}

func TestSendsGoOnWhileTheNameServerHasForgottenTheTopic(t *testing.T) {
	t.Parallel()
	f := startFleet(t, hz, sh)
	d, _ := f.node(rocketmq.Options{})
	keyQueues := f.keyQueues(d)
	f.brokers[hz].stop() // Trouble makes lookups frequent.
	f.nameServer.setRoute(topic, nil)
	f.eventually(func() bool {
		assert.Equal(t, waitingFor(hz, keyQueues), f.keyQueues(d))
		return f.nameServer.lookups(topic) >= 3
	})
}

func TestATopicWhoseBrokerIsDownIsNotCreatedElsewhere(t *testing.T) {
	t.Parallel()
	f := startFleet(t, hz, sh)
	f.nameServer.setRoute("TBW102", []placement{f.listed[sh]})
	f.list(sh, 0)
	before, _ := f.node(rocketmq.Options{})
	f.keyQueues(before)
	f.kill(hz)

	during, _ := f.node(rocketmq.Options{})
	assertUnsent(t, f.from(during, ""), "does not exist on any running")
	f.memory.pass(rocketmq.DefaultMaxWait)
	sendtest.DeliverEventually(t, during, sendtest.Unkeyed(topic, 1))
}

// awaitFirstUse makes the topic one that the fleet's brokers would create.
func (f *fleet) awaitFirstUse() {
	f.nameServer.setRoute("TBW102", []placement{f.listed[hz], f.listed[sh]})
	f.nameServer.setRoute(topic, nil)
}

func TestKeysKeepTheirQueuesWhileTheirTopicIsCreatedOnFirstUse(t *testing.T) {
	t.Parallel()
	f := startFleet(t, hz, sh)
	f.awaitFirstUse()
	first, _ := f.node(rocketmq.Options{})
	keyQueues := f.keyQueues(first)
	require.NotContains(t, keyQueues, "waits")

	for _, created := range [][]placement{nil, {f.listed[sh]}, {f.listed[hz], f.listed[sh]}} {
		f.nameServer.setRoute(topic, created)
		later, cluster := f.node(rocketmq.Options{})
		assert.Equal(t, keyQueues, f.keyQueues(later), "with the topic on %d brokers", len(created))
		assert.Zero(t, cluster.Stats().QueueChanges)
	}
	assert.NotContains(t, string(f.memory.layouts[topic]), "uncreated")
}

func TestATopicThatAnOperatorHasSetUpIsCreatedNowhereElse(t *testing.T) {
	t.Parallel()
	f := startFleet(t, hz, sh)
	f.awaitFirstUse()
	first, _ := f.node(rocketmq.Options{})
	require.Equal(t, sh, f.reaches(first, "sh"))

	f.list(hz, 0)
	f.list(sh, 3)
	second, _ := f.node(rocketmq.Options{})
	assert.NotContains(t, f.keyQueues(second), "waits")
	assert.Empty(t, f.brokers[hz].storedIDs())
}

func (m *memory) hasAbsentBroker() (absent bool) {
	m.change(func() { absent = bytes.Contains(m.layouts[topic], []byte("away_since_ms")) })
	return absent
}

func TestABrokersReturnIsSeenThoughItsTopicIsQuiet(t *testing.T) {
	t.Parallel()
	f := startFleet(t, hz, sh)
	before, _ := f.node(rocketmq.Options{})
	f.keyQueues(before)
	f.kill(hz)
	d, cluster := f.node(rocketmq.Options{})
	f.from(d, "sh")
	require.True(t, f.memory.hasAbsentBroker())
	assert.Equal(t, []rocketmq.BrokerStats{{Name: hz}, {Name: sh, Up: true}}, cluster.Stats().Brokers)

	f.revive(hz, f.brokers[hz].addr)
	f.eventually(func() bool { return !f.memory.hasAbsentBroker() && cluster.Stats().Brokers[0].Up })
}

func TestTheWaitForAWholeClusterDoesNotStartAgainOnAnotherNode(t *testing.T) {
	t.Parallel()
	f := startFleet(t, hz)
	d, _ := f.node(rocketmq.Options{})
	f.keyQueues(d)
	f.kill(hz)
	f.eventually(func() bool {
		f.keyQueues(d)
		return f.memory.hasAbsentBroker()
	})
}

func TestABrokerThatARestartedNameServerLacksIsStillUsed(t *testing.T) {
	t.Parallel()
	f := startFleet(t, hz, "hz@c", sh)
	d, _ := f.node(rocketmq.Options{})
	keyQueues := f.keyQueues(d)
	f.brokers[sh].stop() // Trouble makes lookups frequent.
	f.nameServer.restart()
	f.list(hz, 0)
	f.eventually(func() bool {
		assert.Equal(t, waitingFor(sh, keyQueues), f.keyQueues(d))
		return f.nameServer.lookups(topic) >= 3
	})
}
