//go:build integration

package integration_test

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/apache/rocketmq-client-go/v2"
	"github.com/apache/rocketmq-client-go/v2/primitive"
	"github.com/apache/rocketmq-client-go/v2/producer"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/testing/brokertest"
	"github.com/delayd/delayd/internal/testing/servers"
	"github.com/delayd/delayd/message"
)

// inbox is a relay's topic, and an ordinary Go producer.
type inbox struct {
	tb       testing.TB
	name     string
	cluster  *servers.Cluster
	producer rocketmq.Producer
}

func newInbox(tb testing.TB, version servers.Version) *inbox {
	in := &inbox{tb: tb, name: "inbox-" + message.NewID(), cluster: servers.RocketMQ(tb, version)}
	in.cluster.CreateTopic(tb, in.name, queueCount)
	var err error
	in.producer, err = rocketmq.NewProducer(producer.WithNameServer([]string{in.cluster.NameServer}),
		producer.WithInstanceName(in.name), producer.WithSendMsgTimeout(patience))
	require.NoError(tb, err)
	require.NoError(tb, in.producer.Start())
	tb.Cleanup(func() { assert.NoError(tb, in.producer.Shutdown()) })
	return in
}

func (in *inbox) flags(topic string) []string {
	return []string{"--relay-inbox", in.name, "--relay-topics", topic}
}

// message takes properties as name, value, name, value.
func (in *inbox) message(body string, properties ...string) *primitive.Message {
	m := primitive.NewMessage(in.name, []byte(body))
	for pair := range slices.Chunk(properties, 2) {
		m.WithProperty(pair[0], pair[1])
	}
	return m
}

// send puts each call's messages on the next queue.
func (in *inbox) send(messages ...*primitive.Message) {
	result, err := in.producer.SendSync(in.tb.Context(), messages...)
	require.NoError(in.tb, err)
	require.Equal(in.tb, primitive.SendOK, result.Status)
}

func (in *inbox) awaitOne(topic string) brokertest.Arrival {
	arrivals := make(chan brokertest.Arrival, 1)
	brokertest.Consume(in.tb, in.cluster.NameServer, topic, func(a brokertest.Arrival) {
		select {
		case arrivals <- a:
		default:
		}
	})
	waitFor(in.tb, "a message on "+topic, func() bool { return len(arrivals) > 0 })
	return <-arrivals
}

func TestRelaySchedulesAndCancelsForTheJavaClient(t *testing.T) {
	const delay = 3 * time.Second
	d, in := deploy(t, servers.V5), newInbox(t, servers.V5)
	in.cluster.CreateTopic(t, in.name+"-rejects", 1)
	n := startNode(t, slices.Concat(d.flags, in.flags(d.topic))...)
	waitFor(t, "the relay", func() bool { return strings.Contains(n.Log(), "relaying") })

	in.cluster.RunJava(t, "../examples/relay-java/Orders.java", in.cluster.NameServer, in.name, d.topic, delay.String())
	waitFor(t, "the unpaid order", func() bool { return d.arrived() > 0 })
	arrivals := d.readAll(n)
	require.Len(t, arrivals, 1)
	got := arrivals[0]
	assert.JSONEq(t, `{"order":1,"note":"`+strings.Repeat("ring twice ", 500)+`"}`, string(got.Body))
	assert.Equal(t, []string{"close-1", "unpaid", "1", "hangzhou", ""},
		[]string{got.GetProperty(message.PropertyID), got.GetTags(), got.GetKeys(), got.GetProperty("shop"), got.GetProperty("DELAYD_TOPIC")})
	storedMs, err := strconv.ParseInt(got.GetProperty("RELAY_STORED_MS"), 10, 64)
	require.NoError(t, err)
	assert.Greater(t, got.StoreTimestamp, storedMs+delay.Milliseconds(), "it is early")
	assert.Equal(t, message.Cancelled, n.get("close-2").State)

	in.send(in.message("paid after all", "DELAYD_CANCEL", "close-1"))
	reject := in.awaitOne(in.name + "-rejects")
	assert.Equal(t, `too late: message "close-1" was delivered`, reject.GetProperty("DELAYD_REJECTED"))
	assert.Equal(t, "paid after all", string(reject.Body))

	in.send(in.message("reopened", "DELAYD_REPLACE", "close-2", "DELAYD_TOPIC", d.topic, "DELAYD_DELAY", "1h"))
	in.send(in.message("replaced", "DELAYD_REPLACE", "close-2", "DELAYD_TOPIC", d.topic, "DELAYD_DELAY", "2h"))
	in.send(in.message("ignored", "DELAYD_RESCHEDULE", "close-2", "DELAYD_DELAY", "0s"))
	waitFor(t, "the rescheduled order", func() bool { return d.arrived() > 1 })
	arrivals = d.readAll(n)
	require.Len(t, arrivals, 2)
	assert.Equal(t, "replaced", string(arrivals[1].Body))
}

func TestRelayLosesAndRepeatsNothingWhenANodeIsKilledMidStream(t *testing.T) {
	const rounds, each = 60, 50
	in, redis := newInbox(t, servers.V4), servers.Redis(t)
	// Nothing is due, so the store's count shows a loss or a duplicate. No message has an id of its own.
	flags := slices.Concat([]string{"--redis", redis.URL, "--rocketmq", in.cluster.NameServer}, in.flags("orders"))
	victim, survivor := startNode(t, flags...), (*node)(nil)
	in.send(in.message("malformed, and with no rejects topic"))
	for round := range rounds {
		batch := make([]*primitive.Message, each)
		for i := range batch {
			batch[i] = in.message(fmt.Sprint(round, " ", i), "DELAYD_TOPIC", "orders", "DELAYD_DELAY", "1h")
		}
		in.send(batch...)
		switch round {
		case rounds / 3:
			waitFor(t, "the first messages", func() bool { return victim.counts().Scheduled == (round+1)*each })
			require.NoError(t, redis.Admin.ConfigSet(t.Context(), "maxmemory", "1").Err())
		case rounds / 2:
			waitFor(t, "the relay to meet a full Redis", func() bool { return strings.Contains(victim.Log(), "redis is full") })
			require.NoError(t, redis.Admin.ConfigSet(t.Context(), "maxmemory", "0").Err())
			survivor = startNode(t, flags...)
			waitFor(t, "the relay to go on", func() bool { return victim.counts().Scheduled == (round+1)*each })
		case rounds * 3 / 4:
			waitFor(t, "more messages", func() bool { return victim.counts().Scheduled > (round-queueCount)*each })
			victim.Kill() // with offsets that it has yet to save
		}
	}
	// Each queue's last message, after which any repeat has been read.
	for queue := range queueCount {
		in.send(in.message("end", "DELAYD_TOPIC", "orders", "DELAYD_DELAY", "1h", "DELAYD_ID", fmt.Sprint("end", queue)))
	}
	for queue := range queueCount {
		waitFor(t, "the end of a queue", func() bool {
			_, err := survivor.Get(t.Context(), message.ByID(fmt.Sprint("end", queue)))
			return err == nil
		})
	}
	assert.Equal(t, message.Counts{Scheduled: rounds*each + queueCount}, survivor.counts())
	assert.Contains(t, string(in.awaitOne("%DLQ%"+in.name+"-relay").Body), "malformed")
}

// BenchmarkRelay times one node's reading of a backlog, from its first message in Redis to its last.
// Messages with ids of their own are merged across the queues.
func BenchmarkRelay(b *testing.B) {
	b.Run("without ids", func(b *testing.B) { benchmarkRelay(b, func() string { return "" }) })
	b.Run("with ids", func(b *testing.B) { benchmarkRelay(b, message.NewID) })
}

func benchmarkRelay(b *testing.B, newID func() string) {
	const each = 500
	in, body := newInbox(b, servers.V5), strings.Repeat("x", 256)
	for range burstSize / each {
		batch := make([]*primitive.Message, each)
		for i := range batch {
			batch[i] = in.message(body, "DELAYD_TOPIC", benchTopic, "DELAYD_DELAY", "1h", "DELAYD_ID", newID())
		}
		in.send(batch...)
	}
	n := startNode(b, slices.Concat([]string{"--redis", servers.Redis(b).URL, "--rocketmq", in.cluster.NameServer}, in.flags(benchTopic))...)
	var first int
	waitFor(b, "the first message", func() bool { first = n.counts().Scheduled; return first > 0 })
	began := time.Now()
	waitFor(b, "the last message", func() bool { return n.counts().Scheduled == burstSize })
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(burstSize-first)/time.Since(began).Seconds(), "messages/s")
}
