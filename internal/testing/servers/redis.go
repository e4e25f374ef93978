package servers

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/maintnotifications"
)

// RedisSetup says what kind of Redis to start. The zero value is the system's
// redis-server, open to all, with an append-only file that it never syncs:
// that outlives a killed process, and costs the tests no time.
type RedisSetup struct {
	Release RedisRelease
	// Args go to each server that holds data, as in "--appendonly", "no".
	Args []string
	// Password is the default user's, on sentinels too.
	Password string
	// TLS, if set, is the only way in, and clients must show a certificate.
	TLS *Certificates
}

// RedisServer is one redis-server. Its address and its files outlive its process.
type RedisServer struct {
	*Process
	Addr string // host:port
	URL  string // redis://host:port, with no login and no certificates
	// Admin is a client with every permission.
	Admin *redis.Client

	setup RedisSetup
	port  int
	dir   string
	ready string
}

// Redis starts an empty redis-server, and stops it when the test ends.
// The arguments are [RedisSetup.Args].
func Redis(tb testing.TB, args ...string) *RedisServer {
	tb.Helper()
	return RedisSetup{Args: args}.Start(tb)
}

// Start starts one empty server, which ends with the test.
func (s RedisSetup) Start(tb testing.TB) *RedisServer {
	tb.Helper()
	return s.start(tb)
}

// start starts a server with further lines in its configuration.
func (s RedisSetup) start(tb testing.TB, settings ...string) *RedisServer {
	tb.Helper()
	r := s.newServer(tb, "Ready to accept connections")
	// A diskless sync first waits for more replicas, and then for the replica's next heartbeat.
	settings = append(settings, `save ""`, "appendonly yes", "appendfsync no", "repl-diskless-sync no", "dir "+strconv.Quote(r.dataDir()))
	if s.Password != "" {
		settings = append(settings, "masterauth "+strconv.Quote(s.Password))
	}
	r.configure(tb, settings...)
	r.Start(tb)
	return r
}

func (s RedisSetup) newServer(tb testing.TB, ready string) *RedisServer {
	tb.Helper()
	port := sandboxOf(tb).ports(1)
	r := &RedisServer{Addr: loopback(port), URL: s.scheme() + "://" + loopback(port), setup: s, port: port, dir: tb.TempDir(), ready: ready}
	options := &redis.Options{
		Addr: r.Addr, Password: s.Password,
		DialerRetries: 1, DialTimeout: readyTimeout, ReadTimeout: readyTimeout, DisableIdentity: true,
		MaintNotificationsConfig: &maintnotifications.Config{Mode: maintnotifications.ModeDisabled},
	}
	if s.TLS != nil {
		options.TLSConfig = s.TLS.client
	}
	r.Admin = redis.NewClient(options)
	tb.Cleanup(func() {
		_ = r.Admin.Close()
		if r.Process != nil {
			r.Kill()
		}
	})
	return r
}

func (s RedisSetup) scheme() string {
	if s.TLS != nil {
		return "rediss"
	}
	return "redis"
}

func (r *RedisServer) configFile() string { return filepath.Join(r.dir, "redis.conf") }
func (r *RedisServer) dataDir() string    { return filepath.Join(r.dir, "data") }

// configure writes the server's file. Sentinels rewrite it, so a role survives a restart.
func (r *RedisServer) configure(tb testing.TB, settings ...string) {
	tb.Helper()
	settings = append(settings, "bind 127.0.0.1")
	if c := r.setup.TLS; c != nil {
		settings = append(settings, "port 0", fmt.Sprint("tls-port ", r.port), "tls-replication yes",
			"tls-ca-cert-file "+strconv.Quote(c.CA), "tls-cert-file "+strconv.Quote(c.Cert), "tls-key-file "+strconv.Quote(c.Key))
	} else {
		settings = append(settings, fmt.Sprint("port ", r.port))
	}
	if r.setup.Password != "" {
		settings = append(settings, "requirepass "+strconv.Quote(r.setup.Password))
	}
	must(tb, os.WriteFile(r.configFile(), []byte(strings.Join(settings, "\n")+"\n"), 0o600))
}

// Start starts it again after [Process.Kill] or [Process.Stop], with what it had written to disk.
func (r *RedisServer) Start(tb testing.TB) {
	tb.Helper()
	program, err := r.setup.Release.tool()
	must(tb, err)
	must(tb, os.MkdirAll(r.dataDir(), 0o750))
	process, err := program.start(r.dir, r.ready, append([]string{r.configFile()}, r.setup.Args...)...)
	must(tb, err)
	r.Process = process
}

// StartEmpty is [RedisServer.Start] after the loss of its data.
func (r *RedisServer) StartEmpty(tb testing.TB) {
	tb.Helper()
	must(tb, os.RemoveAll(r.dataDir()))
	r.Start(tb)
}

// Log returns all that it has printed, in every run.
func (r *RedisServer) Log() string { return string(outputIn(r.dir)) }

// Info returns a field of INFO, or "" if the server is down or has no such field.
// It must not be frozen.
func (r *RedisServer) Info(tb testing.TB, field string) string {
	if !r.Running() {
		return ""
	}
	_, rest, _ := strings.Cut(r.Admin.Info(tb.Context()).Val(), "\n"+field+":")
	value, _, _ := strings.Cut(rest, "\r")
	return value
}

// AddReplica starts a replica of the server, and waits until it has caught up.
func (r *RedisServer) AddReplica(tb testing.TB) *RedisServer {
	tb.Helper()
	replica := r.setup.start(tb, fmt.Sprint("replicaof 127.0.0.1 ", r.port))
	replica.awaitSync(tb, r)
	return replica
}

// Follow makes it a replica of the master, and waits until it has caught up.
func (r *RedisServer) Follow(tb testing.TB, master *RedisServer) {
	tb.Helper()
	must(tb, r.Admin.Do(tb.Context(), "replicaof", "127.0.0.1", master.port).Err())
	must(tb, r.Admin.ConfigRewrite(tb.Context()).Err())
	r.awaitSync(tb, master)
}

func (r *RedisServer) awaitSync(tb testing.TB, master *RedisServer) {
	tb.Helper()
	WaitFor(tb, "the replica at "+r.Addr+" to catch up", func() bool {
		return r.Info(tb, "master_link_status") == "up" &&
			strings.Contains(master.Admin.Info(tb.Context(), "replication").Val(), fmt.Sprintf("port=%d,state=online", r.port))
	})
}

// seeds returns the servers as the host and the addr parameters of a URL.
func seeds(servers []*RedisServer) string {
	var others []string
	for _, r := range servers[1:] {
		others = append(others, "addr="+r.Addr)
	}
	return servers[0].Addr + "?" + strings.Join(others, "&")
}

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}
