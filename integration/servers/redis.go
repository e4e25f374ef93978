package servers

import (
	"strconv"
	"testing"
)

// RedisServer is a running redis-server.
type RedisServer struct {
	Addr string // host:port
	URL  string // redis://host:port
}

// Redis starts an empty redis-server, and stops it when the test ends. It
// writes nothing to disk unless the arguments, such as "--appendonly", "yes", say so.
func Redis(tb testing.TB, args ...string) *RedisServer {
	tb.Helper()
	port := sandboxOf(tb).ports(1)
	args = append([]string{"--bind", "127.0.0.1", "--port", strconv.Itoa(port), "--save", ""}, args...)
	process, err := tool{"redis-server", "redis-server"}.start(tb.TempDir(), "Ready to accept connections", args...)
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(process.Kill)
	return &RedisServer{Addr: loopback(port), URL: "redis://" + loopback(port)}
}
