//go:build integration

package bench_test

import (
	"context"
	"regexp"
	"slices"
	"strconv"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/bench/internal/results"
	"github.com/delayd/delayd/internal/testing/servers"
)

// A backend is a server that speaks Redis's protocol.
type backend struct {
	*servers.Process
	addr, url string
	admin     *redis.Client
}

// slowLog keeps every command that takes a millisecond.
var slowLog = []string{"--slowlog-log-slower-than", "1000", "--slowlog-max-len", "100000"}

// noPersistence keeps the disk out of the comparison. delayd then runs with durability "memory", which is
// all that the other queues give.
var noPersistence = []string{"--appendonly", "no"}

func startRedis(tb testing.TB, args ...string) backend {
	return backendOf(servers.Redis(tb, slices.Concat(noPersistence, args, slowLog)...))
}

func backendOf(server *servers.RedisServer) backend {
	return backend{Process: server.Process, addr: server.Addr, url: server.URL, admin: server.Admin}
}

// recordLongestCommand covers the time since it was last called. With -v, it shows the command.
func (b backend) recordLongestCommand(tr *trial) {
	ctx := context.WithoutCancel(tr.Context()) // A clean-up may call it.
	entries, err := b.admin.SlowLogGet(ctx, -1).Result()
	require.NoError(tr, err)
	var longest redis.SlowLog
	for _, entry := range entries {
		// The last reset logs itself, and after a large fill it is the longest by far.
		if entry.Args[0] != "slowlog" && entry.Duration > longest.Duration {
			longest = entry
		}
	}
	tr.Logf("the longest command took %s: %.60q", longest.Duration, longest.Args[:min(len(longest.Args), 5)])
	tr.record(results.LongestCommand, milliseconds(longest.Duration))
	require.NoError(tr, b.admin.SlowLogReset(ctx).Err())
}

// flush deletes the data, and returns exactly how many bytes they took.
func (b backend) flush(tb testing.TB) float64 {
	ctx, transaction := tb.Context(), b.admin.TxPipeline()
	transaction.ConfigSet(ctx, "slowlog-log-slower-than", "-1")
	before := transaction.Info(ctx, "memory")
	transaction.Do(ctx, "flushall", "sync")
	after := transaction.Info(ctx, "memory")
	_, err := transaction.Exec(ctx)
	require.NoError(tb, err)
	return usedMemory(tb, before) - usedMemory(tb, after)
}

func usedMemory(tb testing.TB, info *redis.StringCmd) float64 {
	match := regexp.MustCompile(`used_memory:(\d+)`).FindStringSubmatch(info.Val())
	require.NotNil(tb, match, "INFO has no used_memory: %v", info.Err())
	used, err := strconv.ParseFloat(match[1], 64)
	require.NoError(tb, err)
	return used
}
