package rocketmq_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/dispatch/rocketmq"
	"github.com/delayd/delayd/internal/rocketmq/devbroker"
	"github.com/delayd/delayd/internal/testing/sendtest"
)

// On a route of two queues, these keys hash to the first and to the second.
const keyOfFirst, keyOfSecond = "0", "1"

func TestNewClusterRefusesBadOptionsAndNeverFallsBackToADefaultNameServer(t *testing.T) {
	for cause, options := range map[string]rocketmq.ClusterOptions{
		"no RocketMQ name server is set": {},
		"give one as host:port":          {NameServers: []string{""}},
		`"localhost" is not`:             {NameServers: []string{"localhost"}},
		`":9876" is not`:                 {NameServers: []string{":9876"}},
		`"localhost:0" is not`:           {NameServers: []string{"localhost:0"}},
		`"localhost:65536" is not`:       {NameServers: []string{"127.0.0.1:9876", "localhost:65536"}},
		`"localhost:x" is not`:           {NameServers: []string{"http://localhost:9876;localhost:x"}},
		"holds an @":                     {NameServers: []string{"user:hunter2@localhost:9876"}},
		"timeout -1s is negative":        {NameServers: []string{"localhost:9876"}, Timeout: -time.Second},
	} {
		_, err := rocketmq.NewCluster(options)
		require.ErrorContains(t, err, cause)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}

func TestNewRefusesBadOptions(t *testing.T) {
	cluster := newCluster(t, rocketmq.ClusterOptions{Name: "hz", NameServers: []string{"localhost:9876"}})
	for cause, options := range map[string]rocketmq.Options{
		"lacks a cluster":         {},
		`are named "hz"`:          {Clusters: []*rocketmq.Cluster{cluster, cluster}},
		"-1s for a broker is neg": {Clusters: []*rocketmq.Cluster{cluster}, MaxWait: -time.Second},
	} {
		_, err := rocketmq.New(options)
		assert.ErrorContains(t, err, cause)
	}
}

func TestSendingBeginsByItselfWhenRocketMQComesUp(t *testing.T) {
	t.Parallel()
	b := startBroker(t, devbroker.Options{})
	b.stop()
	destination := connect(t, never, b.addr)
	batch := sendtest.Batch(topic, "k", "k")

	outcomes := sendtest.Send(t, destination, batch)
	assertUnsent(t, outcomes[0], "no RocketMQ name server answers at "+b.addr)
	assert.Equal(t, skipped, outcomes[1].Verdict)

	serve(t, b.Broker, b.addr)
	sendtest.DeliverEventually(t, destination, batch)
	assert.Equal(t, []string{"0", "1"}, b.storedIDs())
}

func TestADeadNameServerIsPassedOver(t *testing.T) {
	t.Parallel()
	live, dead := startBroker(t, devbroker.Options{}), startBroker(t, devbroker.Options{})
	dead.stop()
	sendtest.Deliver(t, connect(t, never, dead.addr, live.addr), sendtest.Unkeyed(topic, 1))
}

func TestAMissingTopicIsNotLookedUpOnEverySend(t *testing.T) {
	t.Parallel()
	nameServer := startNameServer(t, nil, "")
	destination := connect(t, never, nameServer.addr)

	start := time.Now()
	for range 50 {
		assertUnsent(t, sendtest.Send(t, destination, sendtest.Unkeyed("typo", 1))[0], `the topic "typo" does not exist`)
	}
	assert.LessOrEqual(t, nameServer.lookups("typo"), 1+int(time.Since(start)/time.Second), "one a second at most")
}

func TestALookupThatHangsStallsNoOtherTopicAndEndsWithTheContext(t *testing.T) {
	t.Parallel()
	b := startBroker(t, devbroker.Options{})
	nameServer := startNameServer(t, map[string][]placement{topic: {{broker: "a", addr: b.addr}}}, "stuck")
	destination := connect(t, never, nameServer.addr)

	ctx, cancel := context.WithCancel(t.Context())
	stuck := sendtest.Start(ctx, t, destination, sendtest.Unkeyed("stuck", 2))
	require.Eventually(t, func() bool { return nameServer.lookups("stuck") > 0 }, sendtest.Patience, time.Millisecond)
	sendtest.Deliver(t, destination, sendtest.Unkeyed(topic, 1))

	cancel()
	assertVerdicts(t, stuck.Wait(), skipped, skipped)
}

func TestBrokersThatCreateTopicsOnFirstUseGetAnUnknownTopic(t *testing.T) {
	t.Parallel()
	a, b := startBroker(t, devbroker.Options{}), startBroker(t, devbroker.Options{})
	route := []placement{{broker: "a", addr: a.addr}, {broker: "b", addr: b.addr}}
	nameServer := startNameServer(t, map[string][]placement{"TBW102": route}, "")
	destination := connect(t, never, nameServer.addr)
	sendtest.Deliver(t, destination, sendtest.Batch(topic, keyOfFirst))

	// The topic now has a route of its own, on which the second broker is not yet.
	nameServer.setRoute(topic, route[:1])
	sendtest.Deliver(t, destination, sendtest.Batch(topic, keyOfSecond))
	assert.Len(t, append(a.storedIDs(), b.storedIDs()...), 2)
}

func TestATopicWithNoWritableQueueWaits(t *testing.T) {
	t.Parallel()
	b := startBroker(t, devbroker.Options{})
	nameServer := startNameServer(t, map[string][]placement{topic: {{broker: "a", addr: b.addr, readOnly: true}}}, "")
	outcomes := sendtest.Send(t, connect(t, never, nameServer.addr), sendtest.Batch(topic, "polygenelubricants", ""))
	assertUnsent(t, outcomes[0], "no writable queue")
	assertUnsent(t, outcomes[1], "no writable queue")
}

func TestABrokerThatRefusesConnectionsCertainlyHasNothing(t *testing.T) {
	t.Parallel()
	up, down := startBroker(t, devbroker.Options{}), startBroker(t, devbroker.Options{})
	// Keys are hashed over the brokers by name, whatever order they are listed in.
	route := []placement{{broker: "b", addr: down.addr}, {broker: "a", addr: up.addr}}
	destination := connect(t, never, startNameServer(t, map[string][]placement{topic: route}, "").addr)
	down.stop()

	batch := sendtest.Batch(topic, keyOfFirst, keyOfSecond, keyOfSecond)
	outcomes := sendtest.Send(t, destination, batch)
	assertVerdicts(t, outcomes, accepted, unavailable, skipped)
	assertUnsent(t, outcomes[1], "no connection to broker b")
	assert.Equal(t, "a", outcomes[0].Endpoint)
	assert.Equal(t, "b", outcomes[1].Endpoint)

	serve(t, down.Broker, down.addr)
	sendtest.DeliverEventually(t, destination, batch[1:])
}

func TestASlowBrokerHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	gate := newGate()
	defer gate.open()
	slow, quick := startBroker(t, devbroker.Options{OnSend: gate.onSend}), startBroker(t, devbroker.Options{})
	route := []placement{{broker: "a", addr: slow.addr}, {broker: "b", addr: quick.addr}}
	destination := connect(t, never, startNameServer(t, map[string][]placement{topic: route}, "").addr)

	call := sendtest.Start(t.Context(), t, destination, sendtest.Batch(topic, keyOfFirst, keyOfSecond))
	assert.Equal(t, accepted, call.Outcome(1).Verdict)
	assert.False(t, call.Reported(0))
	gate.open()
	assertVerdicts(t, call.Wait(), accepted, accepted)
}
