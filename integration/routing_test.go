//go:build integration

package integration_test

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/apache/rocketmq-client-go/v2/primitive"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/rocketmq/protocol"
	"github.com/delayd/delayd/internal/rocketmq/remoting"
	"github.com/delayd/delayd/internal/testing/brokertest"
	"github.com/delayd/delayd/internal/testing/servers"
	"github.com/delayd/delayd/message"
)

const roomsTopic = "orders"

// twoRooms is a broker in the room hz, which producers are in, and one in sh.
type twoRooms struct {
	testing.TB
	clusters      []*servers.Cluster
	local, remote *servers.Broker
	config        string
}

func oneCluster(tb testing.TB) *twoRooms {
	c := servers.NewCluster(tb, servers.V5)
	return &twoRooms{
		TB: tb, clusters: []*servers.Cluster{c}, local: c.AddBroker(tb, "hz@broker-a"), remote: c.AddBroker(tb, "sh@broker-b"),
		config: "rocketmq: " + c.NameServer,
	}
}

func twoClusters(tb testing.TB) *twoRooms {
	hz, sh := servers.NewCluster(tb, servers.V5), servers.NewCluster(tb, servers.V4)
	return &twoRooms{
		TB: tb, clusters: []*servers.Cluster{hz, sh}, local: hz.AddBroker(tb, "broker-a"), remote: sh.AddBroker(tb, "broker-b"),
		config: fmt.Sprintf(`
clusters:
  hz: {name-servers: %q, room: hz}
  sh: {name-servers: %q, room: sh}
routes:
  - {topics: "*", to: [sh, hz], selector: rendezvous}`, hz.NameServer, sh.NameServer),
	}
}

// An outage is how the local broker fails, and how it comes back.
type outage struct {
	deploy     func(testing.TB) *twoRooms
	begin, end func(*twoRooms)
}

func outages() map[string]outage {
	kill := func(r *twoRooms) { r.local.Kill() }
	send := func(signal syscall.Signal) func(*twoRooms) {
		return func(r *twoRooms) { require.NoError(r, r.local.Signal(signal)) }
	}
	return map[string]outage{
		"killed and back on another port": {oneCluster, kill, func(r *twoRooms) {
			r.local.ChangePort()
			r.local.Start(r)
		}},
		"killed in one of two clusters": {twoClusters, kill, func(r *twoRooms) { r.local.Start(r) }},
		"frozen":                        {oneCluster, send(syscall.SIGSTOP), send(syscall.SIGCONT)},
	}
}

func TestABrokersOutageLosesNothingAndKeepsKeysInOrder(t *testing.T) {
	for name, o := range outages() {
		t.Run(name, func(t *testing.T) { t.Log("messages with no key paused for", o.run(t)) })
	}
}

func BenchmarkFailover(b *testing.B) {
	for name, o := range outages() {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				b.ReportMetric(float64(o.run(b).Milliseconds()), "longest-pause-ms")
			}
		})
	}
}

// run checks an outage under load. It returns the longest time between two stored messages with no key.
func (o outage) run(tb testing.TB) (longestPause time.Duration) {
	r := o.deploy(tb)
	for _, cluster := range r.clusters {
		cluster.CreateTopic(tb, roomsTopic, queueCount)
	}
	config := filepath.Join(tb.TempDir(), "delayd.yaml")
	require.NoError(tb, os.WriteFile(config, []byte(r.config), 0o600))
	flags := []string{"--redis", servers.Redis(tb).URL, "--config", config, "--retry-max", "2s"}
	first := startNode(tb, append(flags, "--room", "hz")...)
	expected := byID(first.deliverOne("hz"))
	// This node is in the other room, and first sends when the broker is already away.
	second := startNode(tb, append(flags, "--room", "sh")...)
	stopLoad := load(second)

	waitToGrow(tb, r.local)
	failedAt := time.Now()
	o.begin(r)
	waitToGrow(tb, r.remote)
	waitFor(tb, "a key to wait for its broker", func() bool { return second.counts().Due > 2000 })
	require.NoError(tb, first.Stop())
	waitToGrow(tb, r.remote)
	o.end(r)
	waitToGrow(tb, r.local)
	waitFor(tb, "the keys to catch up", func() bool { return second.counts().Due < 100 })
	recoveredAt := time.Now()
	waitToGrow(tb, r.local)
	for _, result := range stopLoad() {
		expected[result.ID] = result.Status
	}
	second.drained()
	require.Zero(tb, second.counts().Dead)

	arrivals := r.readAll()
	tb.Logf("%d messages, and %d repeats", len(expected), verify(tb, expected, arrivals))
	queueOf, unkeyedAt := map[string]primitive.MessageQueue{}, map[int64]bool{}
	var movedOn, returned int
	for _, a := range arrivals {
		sent, storedAt := expected[a.GetProperty(message.PropertyID)], time.UnixMilli(a.StoreTimestamp)
		if sent.OrderKey != "" {
			if queue, seen := queueOf[sent.OrderKey]; seen {
				require.Equal(tb, queue, *a.Queue, "%s has two queues", sent.OrderKey)
			}
			queueOf[sent.OrderKey] = *a.Queue
			continue
		}
		unkeyedAt[a.StoreTimestamp] = true
		if a.Queue.BrokerName == r.remote.Name {
			require.True(tb, a.StoreTimestamp >= failedAt.UnixMilli() && storedAt.Before(recoveredAt), "%s left a healthy room", sent.ID)
			movedOn++
		} else if storedAt.After(recoveredAt) {
			returned++
		}
	}
	require.NotZero(tb, movedOn)
	require.NotZero(tb, returned)
	for at, previous := failedAt, failedAt; at.Before(recoveredAt); at = at.Add(time.Millisecond) {
		if unkeyedAt[at.UnixMilli()] {
			longestPause, previous = max(longestPause, at.Sub(previous)), at
		}
	}
	return longestPause
}

func (n *node) deliverOne(room string) []message.Result {
	results := n.submit(message.Message{Topic: roomsTopic, Body: []byte("first"), Room: room, Due: message.After(0)})
	n.drained()
	return results
}

// load submits 2,000 messages a second, for three minutes at most. Half have no
// key, and come from hz. Each key's messages come from the two rooms by turns.
func load(n *node) (stop func() []message.Result) {
	var (
		results []message.Result
		running sync.WaitGroup
	)
	stopped := make(chan struct{})
	running.Go(func() {
		tick := time.Tick(20 * time.Millisecond)
		for round := range 9000 {
			select {
			case <-tick:
			case <-stopped:
				return
			case <-n.t.Context().Done():
				return
			}
			results = append(results, n.SubmitBatch(n.t.Context(), numbered(roomsTopic, 40, func(i int, m *message.Message) {
				m.ID, m.Room, m.Due = fmt.Sprint(round, "-", i), "hz", message.After(100*time.Millisecond)
				if i%2 == 0 {
					m.OrderKey, m.Room = fmt.Sprint("user-", i/2), []string{"hz", "sh"}[round%2]
				}
			}))...)
		}
	})
	return func() []message.Result {
		close(stopped)
		running.Wait()
		for _, result := range results {
			require.NoError(n.t, result.Err)
		}
		return results
	}
}

// stored counts the topic's messages on a broker.
func stored(tb testing.TB, broker *servers.Broker, topic string) (count int) {
	for id := range queueCount {
		request := &protocol.Frame{Code: protocol.RequestMaxOffset, Fields: protocol.Fields{"topic": topic, "queueId": strconv.Itoa(id)}}
		count += int(broker.Call(tb, request).Fields.Number("offset"))
	}
	return count
}

func waitToGrow(tb testing.TB, broker *servers.Broker) {
	tb.Helper()
	enough := stored(tb, broker, roomsTopic) + 2000
	waitFor(tb, "messages on "+broker.Name, func() bool { return stored(tb, broker, roomsTopic) > enough })
}

func (r *twoRooms) readAll() []brokertest.Arrival {
	var (
		mu       sync.Mutex
		arrivals []brokertest.Arrival
	)
	for _, cluster := range r.clusters {
		cluster.AwaitRoute(r, roomsTopic, queueCount) // A restarted broker can answer before it has registered.
		brokertest.Consume(r, cluster.NameServer, roomsTopic, func(a brokertest.Arrival) {
			mu.Lock()
			defer mu.Unlock()
			arrivals = append(arrivals, a)
		})
	}
	waitFor(r, "the consumers", func() bool {
		mu.Lock()
		defer mu.Unlock()
		return len(arrivals) == stored(r, r.local, roomsTopic)+stored(r, r.remote, roomsTopic)
	})
	return arrivals
}

func TestKeysKeepTheirQueuesWhileATopicIsCreatedOnFirstUse(t *testing.T) {
	cluster := servers.NewBriefCluster(t, servers.V5)
	first, second := cluster.AddBroker(t, "broker-a", "autoCreateTopicEnable=true"), cluster.AddBroker(t, "broker-b", "autoCreateTopicEnable=true")
	cluster.AwaitRoute(t, protocol.TemplateTopic, 8)
	nameServer, err := remoting.Dialer{}.NewNameServers([]string{cluster.NameServer})
	require.NoError(t, err)
	defer nameServer.Close()
	redis := servers.Redis(t).URL

	// Of eight queues, the key "a" has the second and "e" the sixth. Each node starts with the route as it is by then.
	for i, key := range []string{"a", "e"} {
		n := startNode(t, "--redis", redis, "--rocketmq", cluster.NameServer, "--rocketmq-timeout=1m")
		n.submit(message.Message{Topic: roomsTopic, OrderKey: key, Body: []byte(key), Due: message.After(0)})
		n.drained()
		require.NoError(t, n.Stop())
		waitFor(t, "one more broker to have the topic", func() bool {
			route, _ := nameServer.Route(t.Context(), roomsTopic)
			return len(route) == i+1
		})
	}
	waitFor(t, "a message on each broker", func() bool { return stored(t, first, roomsTopic) == 1 && stored(t, second, roomsTopic) == 1 })
}

func TestAChangeOfQueuesIsReportedAndExplainSaysWhereAKeyGoes(t *testing.T) {
	d := deploy(t, servers.V5)
	n, cluster := startNode(t, d.flags...), servers.RocketMQ(t, servers.V5)
	keyed := message.Message{Topic: d.topic, Body: []byte("x"), OrderKey: "order-1001", Due: message.After(0)}
	n.submit(keyed)
	explained, err := exec.Command(servers.Delayd(t), "explain", "key", keyed.OrderKey, "--json", "--rocketmq", cluster.NameServer, "--topic", d.topic).Output()
	require.NoError(t, err)
	assert.JSONEq(t, fmt.Sprintf(`{"queues": {"order-1001": "broker-a:%d"}}`, d.readAll(n)[0].Queue.QueueId), string(explained))

	cluster.CreateTopic(t, d.topic, 2*queueCount)
	waitFor(t, "the change to be counted", func() bool {
		n.submit(keyed)
		response, err := http.Get(n.URL + "/metrics")
		require.NoError(t, err)
		defer response.Body.Close()
		metrics, err := io.ReadAll(response.Body)
		require.NoError(t, err)
		return strings.Contains(string(metrics), `delayd_queue_count_changes_total{cluster="rocketmq"} 1`)
	})
	require.NoError(t, n.Stop())
	assert.Regexp(t, `queues have changed.*order.*broker-a:4.*broker-a:8.*keys_moved_percent=`, n.Log())
}
