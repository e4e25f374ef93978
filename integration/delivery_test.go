//go:build integration

package integration_test

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/delayd/delayd/internal/testing/brokertest"
	"github.com/delayd/delayd/internal/testing/servers"
	"github.com/delayd/delayd/message"
)

const queueCount = 4

// deployment is real Redis, a topic on real RocketMQ, and an ordinary consumer of it.
type deployment struct {
	t     *testing.T
	topic string
	flags []string

	mu       sync.Mutex
	arrivals []brokertest.Arrival
	// ended holds the queues whose end marker has come.
	ended map[int]bool
}

func deploy(t *testing.T, version servers.Version) *deployment {
	t.Helper()
	broker := servers.RocketMQ(t, version)
	d := &deployment{t: t, topic: "delivery-" + message.NewID(), ended: map[int]bool{}}
	d.flags = []string{"--redis", servers.Redis(t).URL, "--rocketmq", broker.NameServer}
	broker.CreateTopic(t, d.topic, queueCount)
	brokertest.Consume(t, broker.NameServer, d.topic, func(a brokertest.Arrival) {
		d.mu.Lock()
		defer d.mu.Unlock()
		if strings.HasPrefix(a.GetProperty(message.PropertyID), "end") {
			d.ended[a.Queue.QueueId] = true
		} else {
			d.arrivals = append(d.arrivals, a)
		}
	})
	return d
}

func (d *deployment) arrived() int {
	d.mu.Lock()
	defer d.mu.Unlock()
	return len(d.arrivals)
}

// readAll returns all that the topic holds once the node has drained. It puts
// a marker at the end of each queue, so that no repeat can come after it looks.
func (d *deployment) readAll(n *node) []brokertest.Arrival {
	d.t.Helper()
	n.drained()
	n.submit(numbered(d.topic, queueCount, func(i int, m *message.Message) {
		m.ID, m.OrderKey = "end"+m.ID, strconv.Itoa(i) // Consecutive digits hash to consecutive queues.
	})...)
	waitFor(d.t, "the consumer", func() bool {
		d.mu.Lock()
		defer d.mu.Unlock()
		return len(d.ended) == queueCount
	})
	return d.arrivals
}

// verify checks that the arrivals are the expected messages, unaltered, never
// early, and first in each key's order. It returns the number of repeats.
func verify(tb testing.TB, expected map[string]message.Status, arrivals []brokertest.Arrival) (repeats int) {
	tb.Helper()
	seen, latest := map[string]bool{}, map[string]time.Time{}
	for _, a := range arrivals {
		id := a.GetProperty(message.PropertyID)
		want, ok := expected[id]
		require.True(tb, ok, "%s was cancelled, or never submitted", id)
		require.True(tb, bytes.Equal(want.Body, a.Body), "%s has another body", id)
		require.Equal(tb,
			[]string{want.DeliveryID, want.Tag, strings.Join(want.Keys, " "), strconv.FormatInt(want.DueAt.UnixMilli(), 10)},
			[]string{a.MsgId, a.GetTags(), strings.TrimSpace(a.GetKeys()), a.GetProperty(message.PropertyDueMs)}, id)
		for name, value := range want.Properties {
			require.Equal(tb, value, a.GetProperty(name), id)
		}
		require.GreaterOrEqual(tb, a.StoreTimestamp, want.DueAt.UnixMilli(), "%s is early", id)
		if seen[id] {
			repeats++
			continue
		}
		require.False(tb, want.OrderKey != "" && want.DueAt.Before(latest[want.OrderKey]), "%s was overtaken", id)
		seen[id], latest[want.OrderKey] = true, want.DueAt
	}
	require.Equal(tb, len(expected), len(seen), "some are lost") //nolint:testifylint // Len would print every id.
	return repeats
}

func byID(results []message.Result) map[string]message.Status {
	statuses := make(map[string]message.Status, len(results))
	for _, result := range results {
		statuses[result.ID] = result.Status
	}
	return statuses
}

func randomBytes(random *rand.Rand, count int) []byte {
	b := make([]byte, count)
	for i := range b {
		b[i] = byte(random.Uint32())
	}
	return b
}

func TestAHundredThousandArriveOnceUnalteredAndNeverEarly(t *testing.T) {
	d := deploy(t, servers.V5)
	n := startNode(t, d.flags...)
	random := rand.New(rand.NewPCG(1, 2))
	const cancelled, rescheduled = 0, 1 // of every ten
	messages := numbered(d.topic, 100_000, func(i int, m *message.Message) {
		m.Body, m.Due = randomBytes(random, 1+random.IntN(512)), message.After(time.Duration(random.IntN(15_000))*time.Millisecond)
		if i%10 <= rescheduled {
			m.Due = message.After(time.Hour) // However slow the machine, the change comes in time.
		}
		if i%3 == 0 {
			m.OrderKey, m.Tag, m.Keys = fmt.Sprint("user-", i%999), "paid", []string{m.ID, "订单"}
			m.Properties = map[string]string{"trace": m.ID}
		}
	})
	results := n.submit(messages...)

	var changes errgroup.Group
	changes.SetLimit(32)
	for i, m := range messages {
		switch i % 10 {
		case cancelled:
			changes.Go(func() error { return n.cancel(m.ID) })
		case rescheduled:
			due := message.After(time.Duration(random.IntN(5_000)) * time.Millisecond)
			changes.Go(func() (err error) {
				results[i].Status, err = n.Reschedule(t.Context(), message.ByID(m.ID), due)
				return err
			})
		}
	}
	require.NoError(t, changes.Wait())

	expected := map[string]message.Status{}
	for i, result := range results {
		if result.Message = messages[i]; i%10 != cancelled {
			expected[result.ID] = result.Status
		}
	}
	require.Len(t, expected, 90_000)
	require.Zero(t, verify(t, expected, d.readAll(n)), "repeats")
	require.Zero(t, n.counts().Dead)
}

func TestACancelNearTheDueTimeIsTrueEitherWay(t *testing.T) {
	d := deploy(t, servers.V5)
	n := startNode(t, d.flags...)
	start := time.Now().Add(time.Second)
	results := n.submit(numbered(d.topic, 1000, func(i int, m *message.Message) {
		m.Due = message.At(start.Add(time.Duration(i) * time.Millisecond))
	})...)

	answers := make([]error, len(results))
	var group sync.WaitGroup
	for i, result := range results {
		offset := time.Duration(i%101-50) * time.Millisecond
		group.Go(func() {
			<-time.After(time.Until(result.DueAt.Add(offset)))
			answers[i] = n.cancel(result.ID)
		})
	}
	group.Wait()

	var sent []message.Result
	for i, err := range answers {
		if err != nil {
			require.ErrorIs(t, err, message.ErrTooLate)
			sent = append(sent, results[i])
		}
	}
	t.Logf("%d of %d cancels were too late", len(sent), len(results))
	require.Zero(t, verify(t, byID(sent), d.readAll(n)), "repeats")
}

// backlog is due over a few seconds, so that a stop falls in the middle of it.
func backlog(topic string) []message.Message {
	start := time.Now().Add(time.Second)
	return numbered(topic, 30_000, func(i int, m *message.Message) {
		m.Due = message.At(start.Add(time.Duration(i/5) * time.Millisecond / 2))
		if i%2 == 0 {
			m.OrderKey = fmt.Sprint("user-", i%100)
		}
	})
}

func TestSIGTERMRepeatsNothing(t *testing.T) {
	d := deploy(t, servers.V5)
	n := startNode(t, d.flags...)
	expected := byID(n.submit(backlog(d.topic)...))
	for restart := 1; restart <= 3; restart++ {
		waitFor(t, "deliveries", func() bool { return n.counts().Scheduled < len(expected)-restart*5000 })
		require.NoError(t, n.Stop())
		n = startNode(t, d.flags...)
	}
	require.Zero(t, verify(t, expected, d.readAll(n)), "repeats")
}

func TestAfterSIGKILLARestartDeliversEverything(t *testing.T) {
	d := deploy(t, servers.V5)
	n := startNode(t, d.flags...)
	expected := byID(n.submit(backlog(d.topic)...))
	waitFor(t, "deliveries", func() bool { return d.arrived() > 1000 })
	n.Kill()

	// readAll submits nothing until the store has drained.
	repeats := verify(t, expected, d.readAll(startNode(t, d.flags...)))
	t.Logf("%d repeats, each with its first delivery id", repeats)
}

func TestTheLargestMessageReachesTheBroker(t *testing.T) {
	for _, version := range []servers.Version{servers.V55, servers.V5, servers.V4} {
		t.Run(string(version), func(t *testing.T) {
			d := deploy(t, version)
			n := startNode(t, d.flags...)
			largest := message.Message{
				ID: strings.Repeat("i", message.MaxIDBytes), Topic: d.topic, Due: message.After(0), OrderKey: "k",
				Body:       randomBytes(rand.New(rand.NewPCG(3, 4)), message.MaxBodyBytes),
				Properties: map[string]string{"p": strings.Repeat("v", message.MaxPropertyBytes-1)},
			}
			small := message.Message{Topic: d.topic, Due: message.After(0), OrderKey: "k", Body: []byte(`{"id":1970670598291982290,"x":1.0,"e":[]}`)}
			require.Zero(t, verify(t, byID(n.submit(largest, small)), d.readAll(n)), "repeats")

			oneMore := base64.StdEncoding.EncodeToString(append(largest.Body, 0))
			request := fmt.Sprintf(`{"topic": %q, "delay": "0s", "body_base64": %q}`, d.topic, oneMore)
			response, err := http.Post(n.URL+"/v1/messages", "application/json", strings.NewReader(request))
			require.NoError(t, err)
			require.NoError(t, response.Body.Close())
			require.Equal(t, http.StatusRequestEntityTooLarge, response.StatusCode)
		})
	}
}

func TestAMessageForAMissingTopicWaitsAndSaysWhy(t *testing.T) {
	d := deploy(t, servers.V5)
	n := startNode(t, append(d.flags, "--max-attempts", "1")...)
	missing := "missing-" + message.NewID()
	messages := numbered(d.topic, 100, nil)
	messages[0].Topic = missing
	results := n.submit(messages...)

	waitFor(t, "three attempts", func() bool { return d.arrived() == 99 && n.get("0").Attempts >= 3 })
	require.Contains(t, n.get("0").LastError, missing)
	require.False(t, n.get("0").MaybeSent)

	servers.RocketMQ(t, servers.V5).CreateTopic(t, missing, 1)
	require.Zero(t, verify(t, byID(results[1:]), d.readAll(n)), "repeats")
	require.Equal(t, message.Delivered, n.get("0").State)
}
