package rocketmq_test

import (
	"fmt"
	"log"
	"time"

	"github.com/delayd/delayd/dispatch/rocketmq"
	"github.com/delayd/delayd/dispatch/selector"
	"github.com/delayd/delayd/message"
	"github.com/delayd/delayd/topology"
)

func Example() {
	// Nothing is dialled yet. A scheduler calls Send when messages are due.
	cluster, err := rocketmq.NewCluster(rocketmq.ClusterOptions{NameServers: []string{"localhost:9876"}})
	if err != nil {
		log.Fatal(err)
	}
	defer cluster.Close()

	destination, err := rocketmq.New(rocketmq.Options{
		Clusters: []*rocketmq.Cluster{cluster},
		Keyed:    selector.Rendezvous(),
		Topology: topology.Topology{Regions: map[string]string{"hz": "east", "sh": "east"}},
		MaxWait:  time.Minute,
	})
	if err != nil {
		log.Print(err)
		return
	}
	fmt.Println(destination.Check(&message.Message{Topic: "orders"}))
	// Output: body: RocketMQ takes no empty body; send at least one byte
}
