package servers

import (
	"slices"
	"strconv"
	"testing"

	"github.com/redis/go-redis/v9"
)

// KvrocksSettings returns the arguments that docs/guides/redis.md gives.
func KvrocksSettings() []string {
	return []string{
		"--rocksdb.block_cache_size", "256",
		"--rocksdb.write_buffer_size", "32",
		"--rocksdb.block_size", "4096",
		"--rocksdb.wal_ttl_seconds", "0",
		"--rocksdb.wal_size_limit_mb", "0",
	}
}

// KvrocksServer is one Apache Kvrocks. Its address and its files outlive its process.
type KvrocksServer struct {
	*Process
	Addr string // host:port
	URL  string // redis://host:port
	// Admin is a client with every permission.
	Admin *redis.Client

	// base is never started itself. It has the port, the folder and the client, and cleans up at the
	// end.
	base *RedisServer
}

// Kvrocks starts an empty Kvrocks with [KvrocksSettings] and then the arguments,
// and stops it when the test ends. Its data is in the test's temporary folder.
func Kvrocks(tb testing.TB, args ...string) *KvrocksServer {
	tb.Helper()
	base := RedisSetup{Release: kvrocks, Args: args}.newServer(tb, "Ready to accept connections")
	k := &KvrocksServer{Addr: base.Addr, URL: base.URL, Admin: base.Admin, base: base}
	k.Start(tb)
	return k
}

// Start starts it again after [Process.Kill] or [Process.Stop], with what it had written to disk.
func (k *KvrocksServer) Start(tb testing.TB) {
	tb.Helper()
	program, err := kvrocks.tool()
	must(tb, err)
	place := []string{"--bind", "127.0.0.1", "--port", strconv.Itoa(k.base.port), "--dir", k.base.dataDir(), "--log-dir", "stdout"}
	process, err := program.start(k.base.dir, k.base.ready, slices.Concat(place, KvrocksSettings(), k.base.setup.Args)...)
	must(tb, err)
	k.Process, k.base.Process = process, process
}
