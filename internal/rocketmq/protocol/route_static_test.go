package protocol

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestALogicalQueueBelongsToItsLatestClaimEvenIfThatHostIsDown(t *testing.T) {
	// Queue 1 has moved from old to a, and the topic has grown. No broker claims queue 4.
	route, err := DecodeRoute([]byte(`{
		"brokerDatas":[{"brokerAddrs":{0:"a:1"},"brokerName":"a"}],
		"queueDatas":[{"brokerName":"a","perm":6,"readQueueNums":2,"writeQueueNums":2}],
		"topicQueueMappingByBroker":{
			"a":   {"currIdMap":{3:0,1:1,9:2},"epoch":2,"scope":"__global__","topic":"t","totalQueues":5},
			"down":{"currIdMap":{0:0,2:1},"epoch":2,"scope":"__global__","topic":"t","totalQueues":5},
			"old": {"currIdMap":{1:0},"epoch":1,"scope":"__global__","topic":"t","totalQueues":2}}}`))
	require.NoError(t, err)
	queues := func(ids ...int) (all []Queue) {
		for _, id := range ids {
			all = append(all, Queue{Topic: "t", BrokerName: "__syslo__global__", QueueId: id})
		}
		return all
	}
	require.Equal(t, []Broker{
		{Name: "__syslo__global__", Logical: queues(4)},
		{Name: "a", Master: "a:1", ReadQueues: 2, WriteQueues: 2, Logical: queues(1, 3)},
		{Name: "down", Logical: queues(0, 2)},
	}, route)
	assert.True(t, route[0].IsUnknownHost())
	require.Len(t, LogicalQueues(route), 5)
	for id, queue := range LogicalQueues(route) {
		assert.Equal(t, queues(id)[0], *queue)
	}
}

func TestAStaticTopicsQueuesAreBounded(t *testing.T) {
	const mapping = `"%[1]s":{"scope":"%[1]s","totalQueues":65535}`
	_, err := DecodeRoute(fmt.Appendf(nil, `{"topicQueueMappingByBroker":{%s,%s}}`, fmt.Sprintf(mapping, "a"), fmt.Sprintf(mapping, "b")))
	assert.ErrorContains(t, err, "more than 65536 queues")
}
