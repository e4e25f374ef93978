//go:build integration

package integration_test

import (
	"context"
	"slices"
	"sort"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/apache/rocketmq-client-go/v2/consumer"
	"github.com/apache/rocketmq-client-go/v2/primitive"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/consumerdelay"
	"github.com/delayd/delayd/internal/rocketmq/protocol"
	"github.com/delayd/delayd/internal/rocketmq/remoting"
	"github.com/delayd/delayd/internal/testing/servers"
	"github.com/delayd/delayd/message"
)

// newReadTopic makes a topic, and returns it with a function that waits until a delayed group has had so many of its messages.
func newReadTopic(t *testing.T, cluster *servers.Cluster, tags string) (topic string, await func(count int) []*primitive.MessageExt) {
	var mu sync.Mutex
	var got []*primitive.MessageExt
	g := newDelayedGroup(t, cluster)
	require.NoError(t, g.member(consumerdelay.Config{}, consumer.MessageSelector{Expression: tags}, func(_ context.Context, m *primitive.MessageExt) consumer.ConsumeResult {
		mu.Lock()
		defer mu.Unlock()
		got = append(got, m)
		return consumer.ConsumeSuccess
	}, consumer.WithConsumerOrder(true), consumer.WithConsumeFromWhere(consumer.ConsumeFromFirstOffset)).Start())
	return g.name, func(count int) (all []*primitive.MessageExt) {
		t.Helper()
		waitFor(t, strconv.Itoa(count)+" messages", func() bool {
			mu.Lock()
			defer mu.Unlock()
			all = slices.Clone(got)
			return len(all) >= count
		})
		return all
	}
}

func startMirror(t *testing.T, cluster *servers.Cluster, from, to string) {
	startCommand(t, "mirror", "--rocketmq", cluster.NameServer, "--group", from+"-mirror", "--from", from, "--to", to, "--delay=1ms", "--from-start")
}

func TestJavasBatchesCompressionsAndFieldsArriveThroughTheRelayAndTheMirror(t *testing.T) {
	const tag = "订单超时"
	in := newInbox(t, servers.V5)
	topic, relayed := newReadTopic(t, in.cluster, tag)
	copies, mirrored := newReadTopic(t, in.cluster, tag)
	rejects, rejected := newReadTopic(t, in.cluster, tag)
	startNode(t, append(in.flags(topic), "--relay-rejects", rejects, "--redis", servers.Redis(t).URL, "--rocketmq", in.cluster.NameServer)...)
	startMirror(t, in.cluster, in.name, copies)
	in.cluster.RunJava(t, "testdata/Fields.java", in.cluster.NameServer, in.name, topic)

	check := func(await func(int) []*primitive.MessageExt, want ...string) {
		var names []string
		ids := map[string]bool{}
		for _, m := range await(len(want)) {
			name := m.GetProperty("name")
			names, ids[m.MsgId] = append(names, name), true
			assert.Equal(t, strings.Repeat(name+" ", 2000), string(m.Body), name)
			assert.Equal(t, []string{tag, "a b", "60"}, []string{m.GetTags(), m.GetKeys(), m.GetProperty("TTL")}, name)
			assert.EqualValues(t, -7, m.Flag, name)
		}
		assert.ElementsMatch(t, want, names)
		assert.Len(t, ids, len(want))
	}
	good := []string{"first", "second", "third", "LZ4", "ZSTD", "ZLIB"}
	check(relayed, good...)
	check(mirrored, append(good, "reject")...)
	check(rejected, "reject")
}

func TestTheLargestPropertyThatABrokerTakesStopsNeitherTheMirrorNorTheRelay(t *testing.T) {
	for _, version := range []servers.Version{servers.V5, servers.V4} {
		t.Run(string(version), func(t *testing.T) {
			in := newInbox(t, version)
			// A topic's name is not among the properties, so the largest is found on another.
			trial := "trial-" + message.NewID()
			in.cluster.CreateTopic(t, trial, 1)
			broker := remoting.Dialer{}.NewClient(in.cluster.Brokers[0].Addr())
			defer broker.Close()
			send := func(topic, body string, size int) bool {
				m := in.message(body, "UNIQ_KEY", message.NewID(), "DELAYD_TOPIC", "orders", "DELAYD_DELAY", "1h", "big", strings.Repeat("x", size))
				response, err := broker.Call(t.Context(), &protocol.Frame{Code: protocol.RequestSend, Body: m.Body, Fields: protocol.Fields{
					"producerGroup": "tests", "topic": topic, "queueId": "0", "defaultTopic": protocol.TemplateTopic, "defaultTopicQueueNums": "4",
					"sysFlag": "0", "bornTimestamp": strconv.FormatInt(time.Now().UnixMilli(), 10), "flag": "0", "properties": m.MarshallProperties(),
				}})
				require.NoError(t, err)
				return response.Code == protocol.CodeSuccess
			}
			largest := sort.Search(1<<15, func(size int) bool { return !send(trial, "x", size) }) - 1
			require.Greater(t, largest, 32_500)
			require.True(t, send(in.name, "before", 1) && send(in.name, "largest", largest) && send(in.name, "after", 1))

			copies, mirrored := newReadTopic(t, in.cluster, "")
			startMirror(t, in.cluster, in.name, copies)
			got := mirrored(3)
			assert.Equal(t, []string{"before", "largest", "after"}, []string{string(got[0].Body), string(got[1].Body), string(got[2].Body)})
			assert.Len(t, got[1].GetProperty("big"), largest)

			rejects, rejected := newReadTopic(t, in.cluster, "")
			n := startNode(t, append(in.flags("orders"), "--relay-rejects", rejects, "--redis", servers.Redis(t).URL, "--rocketmq", in.cluster.NameServer)...)
			assert.Contains(t, rejected(1)[0].GetProperty("DELAYD_REJECTED"), "the whole message is in "+in.name)
			waitFor(t, "its neighbours", func() bool { return n.counts().Scheduled == 2 })
		})
	}
}
