//go:build integration

package integration_test

import (
	"fmt"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/redisstore"
	"github.com/delayd/delayd/internal/testing/servers"
	"github.com/delayd/delayd/internal/testing/whole"
	"github.com/delayd/delayd/message"
)

// redisUsage returns the processor time that Redis has used, in microseconds, and its memory in bytes.
func redisUsage(b *testing.B, client redis.UniversalClient) (cpuMicros, memoryBytes float64) {
	b.Helper()
	info := redis.NewInfoCmd(b.Context(), "info")
	require.NoError(b, client.Process(b.Context(), info))
	number := func(section, name string) float64 {
		n, err := strconv.ParseFloat(info.Item(section, name), 64)
		require.NoError(b, err)
		return n
	}
	return 1e6 * (number("CPU", "used_cpu_user") + number("CPU", "used_cpu_sys")), number("Memory", "used_memory")
}

// An idShape says over how many order keys or queues messages are spread, and who chose their ids.
type idShape struct {
	name         string
	keys, queues int
	ownIDs       bool
}

// identify gives the message at an index a new id, and its order key or its queue.
func (s idShape) identify(i int, m *message.Message) {
	m.ID = message.NewID()
	if s.keys > 0 {
		m.OrderKey = fmt.Sprint("order-", i%s.keys)
	}
	if s.queues > 0 {
		m.SourceID, m.Queue = m.ID, message.Queue{Broker: "broker-a", ID: i % s.queues}
	}
	if s.ownIDs {
		m.SourceID = message.NewID()
	}
}

// BenchmarkCallsByID measures what ids cost Redis, for each message: time, which a busy machine changes little, and memory.
func BenchmarkCallsByID(b *testing.B) {
	const count, callers = 40_000, 64
	for _, c := range []idShape{
		{name: "order keys=0"}, {name: fmt.Sprint("order keys=", count), keys: count}, {name: "order keys=100", keys: 100},
		{name: "queues=8", queues: 8}, {name: "queues=8 with own ids", queues: 8, ownIDs: true},
	} {
		b.Run(c.name, func(b *testing.B) {
			ctx, client := b.Context(), connect(b, servers.Redis(b, "--appendonly", "no").URL)
			st, err := whole.Open(ctx, client, redisstore.Options{Durability: redisstore.Durability{Memory: true}})
			require.NoError(b, err)
			messages := numbered("orders", count, func(i int, m *message.Message) {
				c.identify(i, m)
				m.Body, m.Due = make([]byte, 256), message.After(time.Hour)
			})
			measure := func(name string, work func()) (bytesEach float64) {
				cpu, memory := redisUsage(b, client)
				work()
				cpuAfter, memoryAfter := redisUsage(b, client)
				b.ReportMetric((cpuAfter-cpu)/count, "µs/"+name)
				return (memoryAfter - memory) / count
			}
			oneByOne := func(call func(message.Message) error) func() {
				return func() {
					var group sync.WaitGroup
					for part := range slices.Chunk(messages, count/callers) {
						group.Go(func() {
							for _, m := range part {
								assert.NoError(b, call(m))
							}
						})
					}
					group.Wait()
				}
			}
			cancel := func(suffix string, remember time.Duration) func() {
				return oneByOne(func(m message.Message) error {
					_, err := st.Cancel(ctx, message.ByID(m.ID+suffix), message.CancelOptions{Remember: remember})
					return err
				})
			}

			b.ReportMetric(measure("submit", oneByOne(func(m message.Message) error { return st.Submit(ctx, m)[0].Err })), "B/waiting")
			measure("cancel", cancel("", 0))
			for i := range messages {
				c.identify(i, &messages[i])
				messages[i].Due = message.After(0)
			}
			measure("batched", func() {
				for batch := range slices.Chunk(messages, message.MaxBatchMessages) {
					require.NoError(b, st.Submit(ctx, batch...)[0].Err)
				}
			})
			measure("drained", func() { require.Equal(b, count, ackEverything(b, st, "orders")) })
			if c.keys+c.queues == 0 {
				b.ReportMetric(measure("remembered", cancel("?", time.Hour)), "B/remembered")
			}
			b.ReportMetric(0, "ns/op")
		})
	}
}

// ackEverything returns how many messages were due.
func ackEverything(b *testing.B, st redisstore.View, topic string) (acked int) {
	b.Helper()
	for shard := range st.Shards() {
		lease, err := st.NewNode().Acquire(b.Context(), shard, time.Hour)
		require.NoError(b, err)
		for {
			request := redisstore.ClaimRequest{Topic: topic, MaxMessages: redisstore.MaxClaimMessages, MaxBytes: 1 << 20}
			batch, _, err := lease.Claim(b.Context(), request)
			require.NoError(b, err)
			if len(batch.Messages) == 0 {
				break
			}
			acks := make([]redisstore.Settlement, len(batch.Messages))
			for i := range acks {
				acks[i] = redisstore.Settlement{Index: i, Action: redisstore.Ack}
			}
			_, err = batch.Settle(b.Context(), acks...)
			require.NoError(b, err)
			acked += len(acks)
		}
	}
	return acked
}
