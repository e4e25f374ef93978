package allocate_test

import (
	"fmt"

	"github.com/apache/rocketmq-client-go/v2/consumer"
	"github.com/apache/rocketmq-client-go/v2/primitive"

	"github.com/delayd/delayd/consumerdelay/allocate"
	"github.com/delayd/delayd/topology"
)

func ExampleLocality() {
	rooms := topology.Topology{
		Clients: map[string]string{"10.1.0.0/16": "sh", "10.2.0.0/16": "bj"},
		Regions: map[string]string{"hz": "east", "sh": "east", "bj": "north"},
	}
	// This is what consumer.WithStrategy takes.
	var strategy consumer.AllocateStrategy = allocate.Locality(rooms, topology.RoomFirst, allocate.Circle())

	queues := []*primitive.MessageQueue{{BrokerName: "bj@broker-a"}, {BrokerName: "hz@broker-b"}}
	members := []string{"10.1.0.8@billing", "10.2.0.9@billing"}
	for _, member := range members {
		for _, queue := range strategy("billing", member, queues, members) {
			fmt.Println(member, "reads", queue.BrokerName)
		}
	}
	// Output:
	// 10.1.0.8@billing reads hz@broker-b
	// 10.2.0.9@billing reads bj@broker-a
}

func ExampleCheck() {
	queues := []*primitive.MessageQueue{{Topic: "orders", BrokerName: "a"}, {Topic: "orders", BrokerName: "b"}}

	// B, whose list had the other queue, is dead.
	listOfA := allocate.ByConfig([]primitive.MessageQueue{*queues[0]})
	shares := allocate.Split(listOfA, "billing", queues, []string{"A"})

	fmt.Println(allocate.Check(queues, shares).Unread)
	// Output: [MessageQueue [topic=orders, brokerName=b, queueId=0]]
}
