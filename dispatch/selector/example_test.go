package selector_test

import (
	"fmt"

	"github.com/apache/rocketmq-client-go/v2/primitive"
	"github.com/apache/rocketmq-client-go/v2/producer"

	"github.com/delayd/delayd/dispatch/selector"
	"github.com/delayd/delayd/topology"
)

func ExampleHash() {
	queues := []*primitive.MessageQueue{
		{BrokerName: "broker-a", QueueId: 0},
		{BrokerName: "broker-a", QueueId: 1},
		{BrokerName: "broker-b", QueueId: 0},
		{BrokerName: "broker-b", QueueId: 1},
	}
	queue := selector.Hash()("order-1001", queues)
	fmt.Println(queue.BrokerName, queue.QueueId)
	// Output: broker-b 1
}

func ExampleFunc_Select() {
	// This is what producer.WithQueueSelector takes, and how a producer calls it.
	var choose producer.QueueSelector = selector.Hash()

	queues := []*primitive.MessageQueue{{BrokerName: "broker-a"}, {BrokerName: "broker-b"}}
	keyed := primitive.NewMessage("orders", nil).WithShardingKey("order-1001")
	unkeyed := primitive.NewMessage("orders", nil)
	fmt.Println("after broker-b fails, a key stays on", choose.Select(keyed, queues, "broker-b").BrokerName)
	fmt.Println("and the rest move to", choose.Select(unkeyed, queues, "broker-b").BrokerName)
	// Output:
	// after broker-b fails, a key stays on broker-b
	// and the rest move to broker-a
}

func ExampleRendezvous() {
	after := []*primitive.MessageQueue{{BrokerName: "a"}, {BrokerName: "b"}, {BrokerName: "new"}}
	before := after[:2]
	choose, movedTo := selector.Rendezvous(), map[string]bool{}
	for i := range 1000 {
		key := fmt.Sprint("order-", i)
		if queue := choose(key, after); queue != choose(key, before) {
			movedTo[queue.BrokerName] = true
		}
	}
	fmt.Println(movedTo)
	// Output: map[new:true]
}

func ExampleMachineRoom() {
	queues := []*primitive.MessageQueue{{BrokerName: "hz@broker-a"}, {BrokerName: "sh@broker-b"}, {BrokerName: "broker-c"}}
	rooms := topology.Topology{Brokers: map[string]string{"broker-c": "hz"}}
	next := selector.MachineRoom(rooms, []string{"hz"}, selector.RoundRobin())
	for range 3 {
		fmt.Println(next("", queues).BrokerName)
	}
	// Output:
	// broker-c
	// hz@broker-a
	// broker-c
}
