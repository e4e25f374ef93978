//go:build integration

package integration_test

import (
	"testing"

	"github.com/delayd/delayd/internal/brokertest"
	"github.com/delayd/delayd/internal/servers"
)

func TestBrokerConformance(t *testing.T) {
	for version, added := range map[servers.Version]int{servers.V5: brokertest.AddedByV5, servers.V4: brokertest.AddedByV4} {
		t.Run(string(version), func(t *testing.T) {
			server := servers.RocketMQ(t, version)
			brokertest.Run(t, brokertest.Broker{NameServer: server.NameServer, AddedBytes: added, CreateTopic: server.CreateTopic})
		})
	}
}
