//go:build integration

package integration_test

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/testing/servers"
	"github.com/delayd/delayd/message"
)

func overTopics(topics int) func(int, *message.Message) {
	return func(i int, m *message.Message) { m.Topic = fmt.Sprint("bad-", i%topics) }
}

func TestDeliveryResumesAfterAnOutageOfFourThousandTopics(t *testing.T) {
	const topics = 4000
	var mended atomic.Bool
	n, r := startWithWebhook(t, func(string, *http.Request) int {
		if mended.Load() {
			return http.StatusOK
		}
		return http.StatusBadGateway
	}, "--shards", "1")
	n.submit(numbered("", 10*topics, overTopics(topics))...)
	waitFor(t, "every topic to fail", func() bool { return len(r.got()) >= 10*topics })
	mended.Store(true)
	n.drained()
	require.Zero(t, n.counts().Dead)
}

// stopwatch is a webhook that notes how late each message of the quiet topic is, and leaves the others to a handler.
type stopwatch struct {
	others http.HandlerFunc

	mu       sync.Mutex
	lateness []time.Duration
}

func (s *stopwatch) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if _, _ = io.Copy(io.Discard, r.Body); !strings.HasPrefix(r.Header.Get("Delayd-Id"), quietTopic) {
		s.others(w, r)
		return
	}
	dueMs, _ := strconv.ParseInt(r.Header.Get("Delayd-Due-Ms"), 10, 64)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lateness = append(s.lateness, time.Since(time.UnixMilli(dueMs)))
}

func (s *stopwatch) sorted() []time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Sorted(slices.Values(s.lateness))
}

func redisCPU(tb testing.TB, client *redis.Client) time.Duration {
	tb.Helper()
	info, err := client.InfoMap(tb.Context(), "cpu").Result()
	require.NoError(tb, err)
	user, _ := time.ParseDuration(info["CPU"]["used_cpu_user"] + "s")
	system, _ := time.ParseDuration(info["CPU"]["used_cpu_sys"] + "s")
	return user + system
}

// BenchmarkTrouble has a node with default settings meet messages that can't be delivered.
// From a few seconds later, 500 healthy ones fall due, one every 20 ms.
func BenchmarkTrouble(b *testing.B) {
	hang := func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }
	for name, c := range map[string]struct {
		bad []message.Message
		// refused sends the bad topics to another webhook, which takes no connection.
		refused bool
		after   time.Duration
	}{
		"1000 topics with no connection": {numbered("", 20_000, overTopics(1000)), true, 2 * time.Second},
		"60 messages of 1 MB that hang":  {numbered("bad-0", 60, func(_ int, m *message.Message) { m.Body = make([]byte, 1e6) }), false, time.Second},
		"7 topics that hang":             {numbered("", 7000, overTopics(7)), false, time.Second},
		"300 keys of the topic that hang": {
			numbered(quietTopic, 300, func(_ int, m *message.Message) { m.OrderKey = m.ID }), false, 12 * time.Second,
		},
	} {
		b.Run(name, func(b *testing.B) {
			watch := &stopwatch{others: hang}
			server := httptest.NewServer(watch)
			b.Cleanup(server.Close)
			b.Cleanup(server.CloseClientConnections)
			settings := fmt.Sprintf("webhook: %s\n", server.URL)
			if c.refused {
				closed, err := new(net.ListenConfig).Listen(b.Context(), "tcp", "127.0.0.1:0")
				require.NoError(b, err)
				require.NoError(b, closed.Close())
				settings += fmt.Sprintf("webhooks: {down: {url: 'http://%s'}}\nroutes: [{topics: ['bad-*'], to: down}]\n", closed.Addr())
			}
			file := filepath.Join(b.TempDir(), "delayd.yml")
			require.NoError(b, os.WriteFile(file, []byte(settings), 0o600))
			url := servers.Redis(b).URL
			options, err := redis.ParseURL(url)
			require.NoError(b, err)
			client := redis.NewClient(options)
			defer client.Close()
			n := startNode(b, "--redis", url, "--config", file)

			n.submit(c.bad...)
			healthy := numbered(quietTopic, 500, func(i int, m *message.Message) {
				m.ID, m.Due = quietTopic+m.ID, message.After(c.after+time.Duration(i)*20*time.Millisecond)
			})
			n.submit(healthy...)
			start, cpu := time.Now(), redisCPU(b, client)
			waitFor(b, "the healthy messages", func() bool { return len(watch.sorted()) == len(healthy) })
			lateness := watch.sorted()
			b.ReportMetric(100*(redisCPU(b, client)-cpu).Seconds()/time.Since(start).Seconds(), "redis-%")
			b.ReportMetric(lateness[len(lateness)/2].Seconds()*1000, "p50-ms")
			b.ReportMetric(lateness[len(lateness)-1].Seconds()*1000, "max-ms")
		})
	}
}

// BenchmarkOverloadedReceiver has 10,000 messages fall due at a receiver that takes 100 in each second, and answers 429 beyond.
func BenchmarkOverloadedReceiver(b *testing.B) {
	const count, perSecond = 10_000, 100
	var mu sync.Mutex
	taken, requests, accepted := map[int64]int{}, 0, atomic.Int64{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		second := time.Now().Unix()
		requests++
		if taken[second]++; taken[second] > perSecond {
			w.WriteHeader(http.StatusTooManyRequests)
		} else {
			accepted.Add(1)
		}
	}))
	b.Cleanup(server.Close)
	n := startNode(b, "--redis", servers.Redis(b).URL, "--webhook", server.URL)
	start := time.Now()
	n.submit(numbered("orders", count, nil)...)
	for _, part := range []int64{count / 2, count} {
		waitFor(b, "the receiver to take them", func() bool { return accepted.Load() >= part })
	}
	mu.Lock()
	defer mu.Unlock()
	b.ReportMetric(float64(requests)/count, "requests/delivery")
	b.ReportMetric(count/time.Since(start).Seconds(), "delivered/s")
}
