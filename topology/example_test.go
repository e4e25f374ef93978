package topology_test

import (
	"fmt"

	"github.com/delayd/delayd/topology"
)

func Example() {
	rooms := topology.Topology{
		Brokers: map[string]string{"broker-b": "sh"},
		Clients: map[string]string{"10.1.0.0/16": "hz"},
		Regions: map[string]string{"hz": "east", "sh": "east"},
	}
	client := rooms.ClientRoom("10.1.4.2@billing")
	fmt.Println(client, rooms.BrokerRoom("hz@broker-a"), rooms.BrokerRoom("broker-b"))
	fmt.Println(rooms.Distance(client, "sh") == topology.SameRegion)
	// Output:
	// hz hz sh
	// true
}
