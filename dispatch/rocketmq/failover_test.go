package rocketmq_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/dispatch/rocketmq"
	"github.com/delayd/delayd/internal/rocketmq/devbroker"
	"github.com/delayd/delayd/internal/testing/sendtest"
	"github.com/delayd/delayd/topology"
)

func TestAMessageWithNoKeyMovesOnInTheSameAttemptAndAProbeBringsTrafficBack(t *testing.T) {
	t.Parallel()
	f := startFleet(t, hz, sh)
	d, cluster := f.node(rocketmq.Options{})
	require.Equal(t, sh, f.reaches(d, "sh"))

	f.brokers[hz].stop() // It stays in the route.
	for range 10 {
		assert.Equal(t, sh, f.reaches(d, "hz"))
	}
	assert.Equal(t, []rocketmq.BrokerStats{{Name: hz, Failures: 1}, {Name: sh, Up: true}}, cluster.Stats().Brokers, "it is tried once")

	f.revive(hz, f.brokers[hz].addr)
	f.eventually(func() bool { return cluster.Stats().Brokers[0].Up })
	assert.Empty(t, f.brokers[hz].storedIDs(), "a probe is no message")
	f.eventually(func() bool { return f.reaches(d, "hz") == hz })
	assert.Equal(t, 1, strings.Count(f.log.String(), "a broker is down"))
}

func TestABrokerIsFoundAgainOnAnotherPort(t *testing.T) {
	t.Parallel()
	f := startFleet(t, hz)
	d, _ := f.node(rocketmq.Options{})
	before := f.keyQueues(d)
	f.kill(hz)
	assert.Equal(t, waitingFor(hz, before), f.keyQueues(d))

	f.revive(hz, "127.0.0.1:0")
	f.eventually(func() bool { return assert.ObjectsAreEqual(before, f.keyQueues(d)) })
}

func TestABrokerThatRefusesOneTopicIsAvoidedForThatTopicAlone(t *testing.T) {
	t.Parallel()
	f := startFleet(t, hz, sh)
	f.nameServer.setRoute("other", []placement{f.listed[hz], f.listed[sh]})
	d, cluster := f.node(rocketmq.Options{})
	f.fail(hz, devbroker.Fault{Code: 16})

	start := time.Now()
	for range 50 {
		assert.Equal(t, sh, f.reaches(d, "hz"))
	}
	assert.LessOrEqual(t, cluster.Stats().Brokers[0].Failures, uint64(1+time.Since(start)/time.Second), "one trial a second")
	other := sendtest.Unkeyed("other", 1)
	other[0].Room = "hz"
	assert.Equal(t, hz, sendtest.Send(t, d, other)[0].Endpoint)

	f.fail(hz, devbroker.Fault{})
	f.eventually(func() bool { return f.reaches(d, "hz") == hz })
	assert.Equal(t, hz, f.reaches(d, "hz"), "one success ends the trials")
}

func TestTheOnlyBrokerIsTriedRightAfterItWasBusy(t *testing.T) {
	t.Parallel()
	f := startFleet(t, hz)
	d, _ := f.node(rocketmq.Options{})
	f.fail(hz, devbroker.Fault{Code: 2})
	assertUnsent(t, f.from(d, ""), "code 2")
	f.fail(hz, devbroker.Fault{})
	assert.Equal(t, hz, f.reaches(d, ""))
}

func TestAMessageThatMayBeStoredIsNotSentElsewhereInTheSameAttempt(t *testing.T) {
	t.Parallel()
	f := startFleet(t, hz, sh)
	d, _ := f.node(rocketmq.Options{})
	f.fail(hz, devbroker.Fault{Store: true, Cut: true})
	outcome := f.from(d, "hz")
	assert.True(t, outcome.MaybeSent)
	assert.True(t, outcome.Partial)
	assert.Empty(t, f.brokers[sh].storedIDs())
}

// startSendsUntilStored sends unkeyed messages from the room, and waits for no answer, until the broker has one.
func (f *fleet) startSendsUntilStored(d *rocketmq.Destination, room, broker string) (calls []*sendtest.Call) {
	f.eventually(func() bool {
		batch := sendtest.Unkeyed(topic, 1)
		batch[0].Room = room
		calls = append(calls, sendtest.Start(f.Context(), f.T, d, batch))
		return len(f.brokers[broker].storedIDs()) > 0
	})
	return calls
}

func TestASilentBrokerIsAvoidedBeforeItsRequestsTimeOut(t *testing.T) {
	t.Parallel()
	f := startFleet(t, hz, sh)
	d, _ := f.node(rocketmq.Options{})
	f.fail(hz, devbroker.Fault{Hang: true})
	calls := f.startSendsUntilStored(d, "hz", sh)
	f.brokers[hz].stop()
	for _, call := range calls {
		call.Wait()
	}
}

func TestAFailureIsPartialOnlyWhileAnotherBrokerIsHealthy(t *testing.T) {
	t.Parallel()
	for stopped, partial := range map[int]bool{1: true, 2: false} {
		f := startFleet(t, hz, sh)
		for _, name := range []string{hz, sh}[:stopped] {
			f.brokers[name].stop()
		}
		d, _ := f.node(rocketmq.Options{})
		f.from(d, "hz")
		outcome := sendtest.Send(t, d, sendtest.Batch(topic, keyOfFirst))[0]
		assertUnsent(t, outcome, "no connection to broker "+hz)
		assert.Equal(t, partial, outcome.Partial)
		assert.Equal(t, !partial, outcome.Down)
	}
}

func TestAKeyThatMovesTakesItsFollowersAlongInOrder(t *testing.T) {
	t.Parallel()
	f := startFleet(t, hz, sh)
	d, _ := f.node(rocketmq.Options{Move: true})
	f.fail(hz, devbroker.Fault{Code: 14})
	sendtest.Deliver(t, d, bulky(keyOfFirst, keyOfFirst, keyOfFirst))
	assert.Equal(t, []string{"0", "1", "2"}, f.brokers[sh].storedIDs())
	assert.Contains(t, f.log.String(), "order keys are moving off a failing broker")
}

func TestKeysStopWaitingForABrokerThatFailsButStaysInTheRoute(t *testing.T) {
	t.Parallel()
	for name, breakIt := range map[string]func(*fleet){
		"silent":   func(f *fleet) { f.brokers[hz].stop() },
		"refusing": func(f *fleet) { f.fail(hz, devbroker.Fault{Code: 14}) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := startFleet(t, hz, sh)
			d, _ := f.node(rocketmq.Options{MaxWait: brief})
			breakIt(f)
			start := time.Now()
			sendtest.DeliverEventually(t, d, sendtest.Batch(topic, keyOfFirst))
			assert.GreaterOrEqual(t, time.Since(start), brief)
		})
	}
}

func TestOnlyBrokersInTheAllowedRoomsAreUsedEvenInAnOutage(t *testing.T) {
	t.Parallel()
	f := startFleet(t, hz, sh)
	d, _ := f.node(rocketmq.Options{Rooms: []string{"sh"}, Move: true})
	assert.Equal(t, sh, f.reaches(d, "hz"))
	assert.NotContains(t, f.keyQueues(d), "waits")
	f.kill(sh)
	assert.Equal(t, unavailable, f.from(d, "hz").Verdict)
	f.keyQueues(d)
	assert.Empty(t, f.brokers[hz].storedIDs())

	nowhere, _ := f.node(rocketmq.Options{Rooms: []string{"gz"}})
	for _, outcome := range sendtest.Send(t, nowhere, sendtest.Batch(topic, "", "k")) {
		assertUnsent(t, outcome, `no broker of the topic is in the rooms ["gz"]`)
	}
}

func TestClustersFailOverThoughTheirBrokersShareAName(t *testing.T) {
	t.Parallel()
	near, far := startFleet(t, "a"), startFleet(t, "a")
	d := newDestination(t, rocketmq.Options{}, far.cluster("far", "sh"), near.cluster("near", "hz"))
	require.Equal(t, "near/a", near.reaches(d, "hz"))
	near.kill("a")
	near.eventually(func() bool { return near.from(d, "hz").Endpoint == "far/a" })
	near.revive("a", near.brokers["a"].addr)
	near.eventually(func() bool { return near.reaches(d, "hz") == "near/a" })
}

func TestAClusterWhoseNameServerHangsHoldsUpNoOtherAndKeepsItsKeys(t *testing.T) {
	t.Parallel()
	f, stuck := startFleet(t, "a"), startNameServer(t, nil, topic)
	first := newCluster(t, rocketmq.ClusterOptions{Name: "stuck", NameServers: []string{stuck.addr}})
	d := newDestination(t, rocketmq.Options{Listed: true, Move: true}, first, f.cluster("fine", ""))
	outcomes := sendtest.Send(t, d, sendtest.Batch(topic, "", "k"))
	assert.Equal(t, accepted, outcomes[0].Verdict)
	assertUnsent(t, outcomes[1], "name server")
}

func TestTheTableBeatsABrokersNameWhichBeatsItsClustersRoom(t *testing.T) {
	t.Parallel()
	f := startFleet(t, "hz@a", "hz@b", "hz@c", "d")
	rooms := topology.Topology{Brokers: map[string]string{"hz@b": "bj", "hz@c": "bj", "main/hz@c": "gz"}}
	d := newDestination(t, rocketmq.Options{Topology: rooms}, f.cluster("main", "sh"))
	for room, broker := range map[string]string{"hz": "hz@a", "bj": "hz@b", "gz": "hz@c", "sh": "d"} {
		for range 3 {
			assert.Equal(t, "main/"+broker, f.reaches(d, room))
		}
	}
}

func TestATrialOfABrokerThatFailedEarlierMovesNoKey(t *testing.T) {
	t.Parallel()
	f := startFleet(t, hz, sh)
	d, _ := f.node(rocketmq.Options{Move: true})
	f.fail(hz, devbroker.Fault{Code: 2})
	require.Equal(t, sh, f.reaches(d, "hz"))

	f.fail(hz, devbroker.Fault{Store: true, Hang: true})
	calls := f.startSendsUntilStored(d, "hz", hz)
	f.fail(hz, devbroker.Fault{})
	assert.Equal(t, hz, sendtest.Send(t, d, sendtest.Batch(topic, keyOfFirst))[0].Endpoint)
	f.brokers[hz].stop()
	for _, call := range calls {
		call.Wait()
	}
}
