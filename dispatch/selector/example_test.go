package selector_test

import (
	"fmt"

	"github.com/apache/rocketmq-client-go/v2/primitive"

	"github.com/delayd/delayd/dispatch/selector"
)

func ExampleHash() {
	route := []*primitive.MessageQueue{
		{BrokerName: "broker-a", QueueId: 0},
		{BrokerName: "broker-a", QueueId: 1},
		{BrokerName: "broker-b", QueueId: 0},
		{BrokerName: "broker-b", QueueId: 1},
	}
	queue := selector.Hash()("order-1001", route)
	fmt.Println(queue.BrokerName, queue.QueueId)
	// Output: broker-b 1
}

func ExampleRoundRobin() {
	route := []*primitive.MessageQueue{{BrokerName: "broker-a"}, {BrokerName: "broker-b"}}
	next := selector.RoundRobin()
	for range 3 {
		fmt.Println(next("", route).BrokerName)
	}
	// Output:
	// broker-a
	// broker-b
	// broker-a
}
