//go:build integration

package browser

import (
	"context"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/rocketmq/protocol"
	"github.com/delayd/delayd/internal/rocketmq/remoting"
	"github.com/delayd/delayd/internal/testing/servers"
)

// producerAt returns a function that sends as a RocketMQ producer would, with properties as name=value.
func producerAt(t *testing.T, nameServer string) func(topic string, properties ...string) {
	t.Helper()
	lookup, err := remoting.Dialer{}.NewNameServers([]string{nameServer})
	require.NoError(t, err)
	t.Cleanup(lookup.Close)
	return func(topic string, properties ...string) {
		t.Helper()
		route, err := lookup.Route(t.Context(), topic)
		require.NoError(t, err)
		broker := remoting.Dialer{}.NewClient(route[0].Master)
		defer broker.Close()
		_, err = broker.Call(t.Context(), &protocol.Frame{Code: protocol.RequestSend, Body: []byte("x"), Fields: protocol.Fields{
			"topic": topic, "queueId": "2", "properties": strings.ReplaceAll(strings.Join(properties, "\x02"), "=", "\x01"),
		}})
		require.NoError(t, err)
	}
}

func TestTheGatewayAndTheRelayShowWhatTheyTookAndWhatTheyRefused(t *testing.T) {
	serving, stopBroker := context.WithCancel(t.Context())
	defer stopBroker()
	s := newSite(t, "rocketmq: "+startBroker(serving, t), "webhook-topics: [hooks]", "relay-inbox: inbox", "relay-topics: [orders]")
	node := servers.StartGateway(t, s.node.Flags...)
	send := producerAt(t, node.Gateway)
	send("orders", "UNIQ_KEY=7F0000012A9F", "DELAYD_ID=close-4711", "TIMER_DELAY_SEC=1800")
	b := s.open("")
	b.seeAfterPolls("Requests 1, with 0 refused")
	b.see("Keeping up", "Name server "+node.Gateway+" Up", "Inbox inbox Up")

	b.searchByKeys("7F0000012A9F")
	b.see("close-4711 producer’s id 7F0000012A9F")
	b.click("close-4711")
	b.see("Queue broker-a, queue 2 of rocketmq", "Producer’s id 7F0000012A9F")
	b.inspect("message-from-gateway")

	send("orders", "UNIQ_KEY=7F0000012AA0", "DELAYD_DELAY=soon")
	send("inbox", "UNIQ_KEY=7F0000012AA1", "DELAYD_TOPIC=payroll", "DELAYD_DELAY=1h")
	b.visit("#/")
	b.seeAfterPolls("The gateway refused a request for orders")
	b.seeAfterPolls("It is kept in inbox-rejects")
	b.see("Needs a look", "Requests 2, with 1 refused", "soon", "payroll")
	b.inspect("overview-gateway")

	stopBroker()
	b.visit("#/cluster")
	b.seeAfterPolls("is failing: no name server answers it")
	b.see("rocketmq Failing")
	b.inspect("cluster-gateway")
}
