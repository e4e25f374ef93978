package brokertest

import (
	"maps"
	"net"
	"slices"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/dispatch/rocketmq"
	"github.com/delayd/delayd/internal/testing/sendtest"
	"github.com/delayd/delayd/message"
)

func keysGoWhereJavaPutsThem(f *fixture) {
	// Of eight queues, Java's SelectMessageQueueByHash chooses these.
	want := map[string]int{"a": 1, "42": 6, "order-3": 4, "order-1001": 7, "订单 7": 2, "😀": 3, "polygenelubricants": 0}
	keys := slices.Sorted(maps.Keys(want))
	batch := sendtest.Batch(f.topic, slices.Repeat(keys, 3)...)
	for i := range batch {
		batch[i].Body = []byte(batch[i].OrderKey)
	}
	f.deliver(batch[:len(keys)]) // one to a request
	f.deliver(batch[len(keys):]) // two to a request
	for _, arrival := range f.read(f.topic, len(batch)) {
		assert.Equal(f, want[string(arrival.Body)], arrival.Queue.QueueId, "key %q", arrival.Body)
	}
}

func aTrickleReachesEveryQueue(f *fixture) {
	for one := range slices.Chunk(sendtest.Unkeyed(f.topic, queueCount), 1) {
		f.deliver(one)
	}
	used := make(map[int]bool)
	for _, arrival := range f.read(f.topic, queueCount) {
		used[arrival.Queue.QueueId] = true
	}
	assert.Len(f, used, queueCount)
}

// anOversizeMessageIsRefusedAlone stands for a broker whose limit is below delayd's.
func anOversizeMessageIsRefusedAlone(f *fixture) {
	batch := sendtest.Batch(f.topic, "order-1", "order-1", "order-1")
	batch[1].Body = sendtest.RandomBytes(5 << 20)
	outcomes := sendtest.Send(f, f.destination, batch)

	require.Equal(f, []message.Verdict{message.Accepted, message.Refused, message.Accepted}, sendtest.Verdicts(outcomes))
	assert.ErrorContains(f, outcomes[1].Err, "code 13")
	assert.False(f, outcomes[1].MaybeSent)
	assert.NotEmpty(f, outcomes[1].Endpoint)
	assert.Equal(f, outcomes[0].Endpoint, outcomes[1].Endpoint)
	f.assertArrived([]message.Delivery{batch[0], batch[2]})
}

func aMissingTopicWaitsBesideAHealthyOne(f *fixture) {
	missing := newTopicName()
	waiting, healthy := sendtest.Unkeyed(missing, 1), sendtest.Unkeyed(f.topic, 99)
	call := sendtest.Start(f.Context(), f, f.destination, waiting)
	f.deliver(healthy)
	outcome := call.Wait()[0]
	assert.Equal(f, message.Unavailable, outcome.Verdict)
	assert.False(f, outcome.MaybeSent)
	assert.ErrorContains(f, outcome.Err, `the topic "`+missing+`" does not exist`)
	f.assertArrived(healthy)

	f.broker.CreateTopic(f, missing, 1)
	sendtest.DeliverEventually(f, f.destination, waiting)
	f.assertArrived(waiting)
}

func aNameServerMayBeAHostName(f *fixture) {
	_, port, err := net.SplitHostPort(f.broker.NameServer)
	require.NoError(f, err)
	f.destination = connect(f.T, "localhost:"+port, rocketmq.Options{})
	batch := sendtest.Unkeyed(f.topic, 1)
	f.deliver(batch)
	f.assertArrived(batch)
}
