//go:build integration

package integration_test

import (
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/redisstore"
	"github.com/delayd/delayd/internal/testing/servers"
	"github.com/delayd/delayd/internal/testing/storetest"
	"github.com/delayd/delayd/internal/testing/whole"
	"github.com/delayd/delayd/message"
)

func TestStoreSuiteOnKvrocks(t *testing.T) {
	t.Parallel()
	server := servers.Kvrocks(t)
	storetest.Run(t, storetest.Backend{Backlog: 1000, Overlap: true, Connect: func(tb testing.TB) redis.UniversalClient {
		tb.Helper()
		return connect(tb, server.URL)
	}})
}

func TestKvrocksRunsWithTheDocumentedSettings(t *testing.T) {
	page, err := os.ReadFile("../docs/guides/redis.md")
	require.NoError(t, err)
	for setting := range slices.Chunk(servers.KvrocksSettings(), 2) {
		require.Contains(t, string(page), "\n"+strings.TrimPrefix(setting[0], "--")+" "+setting[1]+"\n")
	}
}

func TestServeOnKvrocksWarnsOnlyOfWhatIsAmiss(t *testing.T) {
	t.Parallel()
	server := servers.Kvrocks(t)
	flags := []string{"--redis", server.URL, "--webhook", failOnce(t), "--retry-min", "10ms"}
	start := func(more ...string) error { return servers.NewNode(t, append(more, flags...)...).TryStart(t) }
	set := func(name, value string) { require.NoError(t, server.Admin.ConfigSet(t.Context(), name, value).Err()) }

	n := startNode(t, flags...)
	require.NotContains(t, strings.ToLower(n.Log()), "warn")
	n.submit(numbered("orders", 100, func(_ int, m *message.Message) { m.Due = message.After(50 * time.Millisecond) })...)
	n.drained()
	require.Equal(t, message.Delivered, n.get("99").State)
	require.NoError(t, n.Stop())

	require.ErrorContains(t, start("--durability", "fsync"), "rocksdb.write_options.sync yes")
	require.ErrorContains(t, start("--durability", "replicas:1"), "not supported on Kvrocks")

	host, port, _ := strings.Cut(server.Addr, ":")
	replica := servers.Kvrocks(t, "--slaveof", host+" "+port)
	replicas := func() string {
		return server.Admin.InfoMap(t.Context(), "replication").Item("Replication", "connected_slaves")
	}
	servers.WaitFor(t, "the replica to follow", func() bool { return replicas() == "1" })
	require.ErrorContains(t, start(), "--durability memory")
	replica.Kill()
	flags = append(flags, "--durability", "memory")

	set("max-db-size", "10")
	require.Contains(t, startNode(t, flags...).Log(), "max-db-size")
	set("rocksdb.write_options.write_batch_max_bytes", "1000000")
	require.ErrorContains(t, start(), "write_batch_max_bytes 0")

	server = servers.Kvrocks(t, "--rocksdb.write_options.disable_wal", "yes")
	flags[1] = server.URL
	require.ErrorContains(t, start(), "disable_wal no")

	_, err := whole.Open(t.Context(), connect(t, server.URL+"/3"), redisstore.Options{})
	require.ErrorContains(t, err, "use a namespace")
	_, err = whole.Open(t.Context(), connect(t, servers.Kvrocks(t, "--cluster-enabled", "yes").URL), redisstore.Options{})
	require.ErrorContains(t, err, "cluster-enabled no")
}
