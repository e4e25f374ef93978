package servers

import (
	"fmt"
	"net"
	"slices"
	"strconv"
	"testing"

	"github.com/redis/go-redis/v9"
)

// SentinelMaster is the name under which the sentinels know their master.
const SentinelMaster = "main"

// Sentinel is a master and its replicas, watched by three sentinels that replace
// a master after a second of silence.
type Sentinel struct {
	URL       string         // redis+sentinel://, with no login and no certificates
	Servers   []*RedisServer // the first master, then its replicas
	Sentinels []*RedisServer
}

// StartSentinel starts the servers and their sentinels, which end with the test.
func (s RedisSetup) StartSentinel(tb testing.TB, replicas int) *Sentinel {
	tb.Helper()
	master := s.start(tb)
	group := &Sentinel{Servers: []*RedisServer{master}}
	for range replicas {
		group.Servers = append(group.Servers, master.AddReplica(tb))
	}

	s.Args = []string{"--sentinel"}
	for range 3 {
		group.Sentinels = append(group.Sentinels, s.newServer(tb, "+monitor"))
	}
	for _, sentinel := range group.Sentinels {
		sentinel.configure(tb, group.settings(sentinel)...)
		sentinel.Start(tb)
	}
	group.URL = s.scheme() + "+sentinel://" + seeds(group.Sentinels) + "&master_name=" + SentinelMaster
	group.Settle(tb)
	return group
}

func (s *Sentinel) settings(sentinel *RedisServer) []string {
	id := func(r *RedisServer) string { return fmt.Sprintf("%040d", r.port) }
	settings := []string{
		"sentinel myid " + id(sentinel),
		fmt.Sprintf("sentinel monitor %s 127.0.0.1 %d 2", SentinelMaster, s.Servers[0].port),
		"sentinel down-after-milliseconds " + SentinelMaster + " 1000",
		// After a split vote, the next election waits for twice this.
		"sentinel failover-timeout " + SentinelMaster + " 2000",
	}
	if password := sentinel.setup.Password; password != "" {
		settings = append(settings, "sentinel auth-pass "+SentinelMaster+" "+strconv.Quote(password))
	}
	// They would find each other by themselves, but only after seconds.
	for _, peer := range s.Sentinels {
		if peer != sentinel {
			settings = append(settings, fmt.Sprintf("sentinel known-sentinel %s 127.0.0.1 %d %s", SentinelMaster, peer.port, id(peer)))
		}
	}
	return settings
}

// Master returns the server that the running sentinels name, once they agree.
func (s *Sentinel) Master(tb testing.TB) *RedisServer {
	tb.Helper()
	var named []string
	WaitFor(tb, "the sentinels to agree", func() bool {
		named = nil
		for _, sentinel := range running(s.Sentinels) {
			addr, err := sentinel.Admin.Do(tb.Context(), "sentinel", "get-master-addr-by-name", SentinelMaster).StringSlice()
			if err != nil {
				return false
			}
			named = append(named, net.JoinHostPort(addr[0], addr[1]))
		}
		return len(slices.Compact(named)) == 1
	})
	return serverAt(s.Servers, named[0])
}

// AwaitFailover waits until the sentinels have replaced a master that was killed or frozen, and returns the new one.
func (s *Sentinel) AwaitFailover(tb testing.TB, old *RedisServer) *RedisServer {
	tb.Helper()
	var master *RedisServer
	WaitFor(tb, "a failover", func() bool {
		master = s.Master(tb)
		return master != old
	})
	return master
}

// Settle waits until every running server follows the master, and the sentinels
// could promote it. None may be frozen. The sentinels take some ten seconds to
// demote a former master, which [RedisServer.Follow] does at once.
func (s *Sentinel) Settle(tb testing.TB) {
	tb.Helper()
	master := s.Master(tb)
	for _, replica := range running(s.Servers) {
		if replica == master {
			continue
		}
		replica.awaitSync(tb, master)
		for _, sentinel := range running(s.Sentinels) {
			WaitFor(tb, "a sentinel to see the replica at "+replica.Addr, func() bool { return sees(tb, sentinel, replica) })
		}
	}
}

func sees(tb testing.TB, sentinel, replica *RedisServer) bool {
	replicas := redis.NewMapStringStringSliceCmd(tb.Context(), "sentinel", "replicas", SentinelMaster)
	_ = sentinel.Admin.Process(tb.Context(), replicas) // A failure lists none.
	return slices.ContainsFunc(replicas.Val(), func(r map[string]string) bool {
		return r["name"] == replica.Addr && r["flags"] == "slave" && r["runid"] != ""
	})
}

func running(servers []*RedisServer) []*RedisServer {
	return slices.DeleteFunc(slices.Clone(servers), func(r *RedisServer) bool { return !r.Running() })
}

func serverAt(servers []*RedisServer, addr string) *RedisServer {
	return servers[slices.IndexFunc(servers, func(r *RedisServer) bool { return r.Addr == addr })]
}
