//go:build integration

package faults_test

import (
	"bytes"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/integration/internal/faults"
	"github.com/delayd/delayd/internal/testing/servers"
)

// shape is a way to run Redis with failover.
type shape struct {
	name  string
	start func(*testing.T) *redisRig
}

var (
	underSentinel = shape{"Sentinel", startSentinel}
	asCluster     = shape{"Cluster", startCluster}
)

// redisRig is masters that have a replica each. The nodes, the replicas and whatever
// arranges failovers know each server only by its proxy.
type redisRig struct {
	t     *testing.T
	url   string
	pairs []*redisPair
	// servers and sentinels never change places, so they can be used during a failover.
	servers       []*redisServer
	sentinels     []*servers.RedisServer
	failoverAgent failoverAgent
}

// failoverAgent arranges failovers: the sentinels, or a Cluster's masters. It makes
// none by itself, so that none happens that the history doesn't have.
type failoverAgent interface {
	// awaitReady waits until it could promote the pair's replica.
	awaitReady(*redisPair)
	// replace lets it promote the replica of a master that is dead, and waits until it has.
	replace(*redisPair)
	// readmit makes a former master, which has been restarted, follow the new one.
	readmit(*redisPair)
	// switchOver orders a planned failover, and waits until the replica is promoted.
	switchOver(*redisPair)
	// awaitServing waits until the pair's master takes writes.
	awaitServing(*redisPair)
}

type redisPair struct{ master, replica *redisServer }

func (p *redisPair) swap() { p.master, p.replica = p.replica, p.master }

type redisServer struct {
	*servers.RedisServer
	front
}

// asTheReadmeSays is the Redis that users are told to run.
var asTheReadmeSays = servers.RedisSetup{Args: []string{"--appendonly", "yes", "--appendfsync", "always"}}

// addPair puts a master and its replica behind proxies.
func (r *redisRig) addPair(master, replica *servers.RedisServer) *redisPair {
	p := &redisPair{&redisServer{master, newFront(r.t, master.Addr)}, &redisServer{replica, newFront(r.t, replica.Addr)}}
	for _, s := range []*redisServer{p.master, p.replica} {
		r.set(s, "replica-announce-port", s.addr.Port)
	}
	r.pairs, r.servers = append(r.pairs, p), append(r.servers, p.master, p.replica)
	return p
}

func (r *redisRig) pair(victim int) *redisPair { return r.pairs[victim%len(r.pairs)] }

func (r *redisRig) proxies() (proxies []*faults.Proxy) {
	for _, s := range r.servers {
		proxies = append(proxies, s.proxy)
	}
	return proxies
}

func (r *redisRig) do(server *servers.RedisServer, command ...any) {
	r.t.Helper()
	require.NoError(r.t, server.Admin.Do(r.t.Context(), command...).Err(), command)
}

// set changes a setting for good.
func (r *redisRig) set(s *redisServer, name string, value any) {
	r.t.Helper()
	r.do(s.RedisServer, "config", "set", name, value)
	r.do(s.RedisServer, "config", "rewrite")
}

// awaitWhole waits until the master takes writes, and its replica has caught up through the proxy.
func (r *redisRig) awaitWhole(p *redisPair) {
	servers.WaitFor(r.t, "the replica to catch up", func() bool {
		return p.replica.Info(r.t, "master_port") == strconv.Itoa(p.master.addr.Port) &&
			p.replica.Info(r.t, "master_link_status") == "up" &&
			strings.Contains(p.master.Info(r.t, "slave0"), fmt.Sprintf("port=%d,state=online", p.replica.addr.Port))
	})
	r.failoverAgent.awaitServing(p)
}

func (r *redisRig) restart(p *redisPair, length time.Duration, tookEffect func()) (evidence string) {
	before := p.master.Info(r.t, "run_id")
	p.master.Kill()
	tookEffect()
	time.Sleep(length)
	p.master.Start(r.t)
	r.awaitWhole(p)
	after := p.master.Info(r.t, "run_id")
	require.NotEqual(r.t, before, after, "the master's run id")
	return fmt.Sprintf("the run id of %s went from %.8s to %.8s", p.master.addr, before, after)
}

// failOver kills a master that has been cut off from its replica for a while,
// so that the failover loses whatever was written without waiting for the replica.
func (r *redisRig) failOver(p *redisPair, lag time.Duration, tookEffect func()) (evidence string) {
	// What was written before the fault began is not to be lost.
	written := r.offset(p.master)
	servers.WaitFor(r.t, "the replica to have the earlier writes", func() bool { return r.offset(p.replica) >= written })
	stop := p.master.proxy.Cut(&faults.Cutter{Match: func(request []byte) bool { return bytes.Contains(request, []byte("REPLCONF")) }})
	r.do(p.master.RedisServer, "client", "kill", "type", "replica")
	time.Sleep(lag)
	lost := r.offset(p.master) - r.offset(p.replica)
	p.master.Kill()
	tookEffect()
	stop()

	r.failoverAgent.replace(p)
	p.swap()
	require.Equal(r.t, "master", p.master.Info(r.t, "role"))
	p.replica.Start(r.t)
	r.failoverAgent.readmit(p)
	r.awaitWhole(p)
	return fmt.Sprintf("%s was replaced with %s, which lacked %d bytes of writes", p.replica.addr, p.master.addr, lost)
}

// switchOver leaves it to Redis to demote the old master, as an operator would.
// Sentinel takes some ten seconds for that, in which the old master still takes writes.
func (r *redisRig) switchOver(p *redisPair, tookEffect func()) (evidence string) {
	r.failoverAgent.switchOver(p)
	tookEffect()
	p.swap()
	r.awaitWhole(p)
	return fmt.Sprintf("%s now follows %s", p.replica.addr, p.master.addr)
}

func (r *redisRig) offset(s *redisServer) int {
	offset, err := strconv.Atoi(s.Info(r.t, "master_repl_offset"))
	require.NoError(r.t, err)
	return offset
}
