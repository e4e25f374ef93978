package rocketmq_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/dispatch/rocketmq"
	"github.com/delayd/delayd/dispatch/selector"
	"github.com/delayd/delayd/internal/rocketmq/protocol"
)

// host lists a broker as the host of a static topic's queues.
func (f *fleet) host(name string, logical ...int) placement {
	return placement{broker: name, addr: f.brokers[name].addr, queues: len(logical), logical: logical}
}

// hashedOver says where Java's hash puts the keys of keyQueues, given the host of each logical queue.
func hashedOver(hosts ...string) (keyQueues []string) {
	var queues []*protocol.Queue
	for id := range hosts {
		queues = append(queues, &protocol.Queue{QueueId: id})
	}
	for i := range 16 {
		id := selector.Hash()(fmt.Sprint("order-", i), queues).QueueId
		keyQueues = append(keyQueues, fmt.Sprint(hosts[id], ":", id))
	}
	return keyQueues
}

func TestAStaticTopicsKeysAndPinsFollowTheirLogicalQueues(t *testing.T) {
	t.Parallel()
	f := startFleet(t, hz, sh)
	f.nameServer.setRoute(topic, []placement{f.host(hz, 1, 3), f.host(sh, 0, 2)})
	d, _ := f.node(rocketmq.Options{})
	require.Equal(t, hashedOver(sh, hz, sh, hz), f.keyQueues(d))
	assert.Equal(t, hz+":3", f.pin(d, on(hz, 3)))
	confined, _ := f.node(rocketmq.Options{Rooms: []string{"hz"}})
	assert.Contains(t, []string{hz + ":1", hz + ":3"}, f.pin(confined, on(sh, 2)))

	f.nameServer.setRoute(topic, []placement{f.host(hz, 1), f.host(sh, 0, 2, 3)})
	d, cluster := f.node(rocketmq.Options{})
	assert.Equal(t, hashedOver(sh, hz, sh, sh), f.keyQueues(d))
	assert.Equal(t, sh+":3", f.pin(d, on(hz, 3)))
	assert.Zero(t, cluster.Stats().QueueChanges, "no key has a new queue")
}

func TestOnlyTheKeysOfAStaticTopicsAbsentHostWait(t *testing.T) {
	t.Parallel()
	for name, remains := range map[string][]placement{
		"the name server remembers it":  {{broker: hz, logical: []int{1, 3}}},
		"the name server has restarted": nil,
	} {
		t.Run(name, func(t *testing.T) {
			f := startFleet(t, hz, sh)
			f.nameServer.setRoute(topic, append(remains, f.host(sh, 0, 2)))
			d, _ := f.node(rocketmq.Options{})
			assert.Equal(t, waitingFor(hz, hashedOver(sh, hz, sh, hz)), f.keyQueues(d))
			assert.Equal(t, "waits", f.pin(d, on(hz, 3)))

			f.memory.pass(rocketmq.DefaultMaxWait)
			assert.NotContains(t, f.keyQueues(d), "waits")
		})
	}
}
