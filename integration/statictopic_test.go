//go:build integration

package integration_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/rocketmq/protocol"
	"github.com/delayd/delayd/internal/rocketmq/remoting"
	"github.com/delayd/delayd/internal/testing/servers"
	"github.com/delayd/delayd/message"
)

const staticTopic = "static"

// placeStaticTopic does what `mqadmin updateStaticTopic` and `remappingStaticTopic` do. For each logical
// queue, history has the brokers that have hosted it, with the present one last.
func placeStaticTopic(t *testing.T, cluster *servers.Cluster, epoch int, history ...[]*servers.Broker) {
	const updateStaticTopic = 513
	type item struct {
		Generation int    `json:"gen"`
		Queue      int    `json:"queueId"`
		Broker     string `json:"bname"`
		FromOffset int    `json:"logicOffset"`
	}
	for _, broker := range cluster.Brokers {
		hosted := map[int][]item{}
		for id, hosts := range history {
			var items []item
			for generation, host := range hosts {
				// A broker's own id differs from the logical one, so a sender that confused them would be caught.
				items = append(items, item{generation, len(history) - 1 - id, host.Name, generation * 1000})
			}
			if slices.Contains(hosts, broker) {
				hosted[id] = items
			}
		}
		body, err := json.Marshal(map[string]any{
			"topic": staticTopic, "scope": "__global__", "totalQueues": len(history), "bname": broker.Name, "epoch": epoch, "hostedQueues": hosted,
		})
		require.NoError(t, err)
		queues := strconv.Itoa(len(history))
		broker.Call(t, &protocol.Frame{Code: updateStaticTopic, Body: body, Fields: protocol.Fields{
			"topic": staticTopic, "readQueueNums": queues, "writeQueueNums": queues, "perm": "6",
			"defaultTopic": protocol.TemplateTopic, "topicFilterType": "SINGLE_TAG", "order": "false",
		}})
	}
	nameServer, err := remoting.Dialer{}.NewNameServers([]string{cluster.NameServer})
	require.NoError(t, err)
	defer nameServer.Close()
	waitFor(t, "the static topic's route", func() bool {
		route, _ := nameServer.Route(t.Context(), staticTopic)
		placed := 0
		for _, b := range route {
			for _, q := range b.Logical {
				if hosts := history[q.QueueId]; hosts[len(hosts)-1].Name == b.Name {
					placed++
				}
			}
		}
		return placed == len(history)
	})
}

func TestAStaticTopicKeepsKeysAndPinsOnTheirQueuesThroughAMoveAndAnOutage(t *testing.T) {
	t.Parallel()
	cluster := servers.NewBriefCluster(t, servers.V5)
	a, b := cluster.AddBroker(t, "broker-a"), cluster.AddBroker(t, "broker-b")
	type hosts = []*servers.Broker
	placeStaticTopic(t, cluster, 1, hosts{a}, hosts{b}, hosts{a}, hosts{b})
	server := servers.StartGateway(t, "--redis", servers.Redis(t).URL, "--rocketmq", cluster.NameServer, "--retry-max=1s")
	n := &node{Node: server, Client: server.NewClient(t), t: t}

	// Each round has three messages for each of eight keys, and three pinned to each queue where it began.
	// A body is the key or the queue, and then the message's number there.
	const keys, queues, each = 8, 4, 3
	round := func(round int) {
		n.submit(numbered(staticTopic, (keys+queues)*each, func(i int, m *message.Message) {
			m.ID, m.OrderKey = fmt.Sprint(round, "-", i), fmt.Sprint("order-", i/each)
			name := m.OrderKey
			if id := i/each - keys; id >= 0 {
				m.OrderKey, m.Queue, name = "", message.Queue{Broker: hosts{a, b}[id%2].Name, ID: id}, strconv.Itoa(id)
			}
			m.Body = fmt.Append(nil, name, " ", round*each+i%each)
		})...)
	}
	round(0)
	n.drained()

	placeStaticTopic(t, cluster, 2, hosts{a}, hosts{b}, hosts{a, b}, hosts{b})
	round(1)
	n.drained()

	a.Kill()
	round(2)
	const onQueue0 = (keys/queues + 1) * each
	waitFor(t, "all but queue 0 to be delivered", func() bool {
		counts := n.counts()
		return counts.Scheduled+counts.Delivering == onQueue0
	})
	a.Start(t)
	n.drained()

	// Java's client sends each key and queue one more through the gateway. It then reads each logical
	// queue, and checks that it would have put each key there too.
	const total = (3*each + 1) * (keys + queues)
	output := servers.V5.Jars().Run(t, "testdata/StaticTopic.java", server.Gateway, cluster.NameServer, staticTopic, fmt.Sprint(total))
	got := map[string]string{}
	for line := range strings.Lines(output) {
		if body, ok := strings.CutPrefix(strings.TrimSpace(line), "read "); ok {
			name, number, _ := strings.Cut(body, " ")
			got[name] += number
		}
	}
	assert.Len(t, got, keys+queues)
	assert.Equal(t, keys+queues, strings.Count(output, "through delayd"), "the broker's own timer had no part")
	for name, numbers := range got {
		assert.Equal(t, "0123456789", numbers, name)
	}
	readStaticTopic(t, cluster, total)
}
