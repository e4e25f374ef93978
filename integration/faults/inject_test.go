//go:build integration

package faults_test

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/integration/internal/faults"
	"github.com/delayd/delayd/internal/testing/servers"
)

const (
	// One request in so many loses its reply during a cut.
	cutRedisEvery, cutAPIEvery = 20, 5
	// redisLatency keeps messages in flight for long enough that a fault catches
	// some. There is none between episodes, as it would hide a slightly early send.
	redisLatency = 4 * time.Millisecond
	sendsHeld    = time.Second
	// handOver is how long a stopping gateway has clients. It looks each second whether they have gone,
	// and only then does its node stop sending.
	handOver = 800 * time.Millisecond
)

// play injects an episode's faults, repairs them, and reports whether delivery then caught up.
func (r *rig) play(episode faults.Episode) (caughtUp bool) {
	redisMayBeAway := false
	for _, injection := range episode {
		if injection.Kind.StopsRedis() {
			redisMayBeAway = true
			r.redis.failoverAgent.awaitReady(r.redis.pair(injection.Victim))
		}
	}
	r.awaitHealthy()
	for _, proxy := range r.redis.proxies() {
		proxy.Delay(redisLatency)
		defer proxy.Delay(0)
	}
	r.latestSnapshot(claimsLast)
	var injections sync.WaitGroup
	for _, injection := range episode {
		injections.Go(func() {
			time.Sleep(injection.After)
			f := &fault{rig: r, Injection: injection, redisMayBeAway: redisMayBeAway}
			f.inject()
		})
	}
	injections.Wait()
	repaired := time.Now()
	caughtUp = r.awaitCatchUp()
	r.t.Logf("%s waited %s for delivery to catch up", repaired.Format(time.TimeOnly), time.Since(repaired).Round(time.Millisecond))
	return caughtUp
}

// fault is a planned fault that is being injected. Each kind fails the test unless it is seen to happen.
type fault struct {
	*rig
	faults.Injection
	redisMayBeAway bool
	seen           faults.Fault
}

func (f *fault) inject() {
	f.seen = faults.Fault{Kind: f.Kind, Before: f.latestSnapshot(snapshotDelay)}
	f.seen.Start = now()
	switch victim := f.nodes[f.Victim]; f.Kind {
	case faults.KillNode:
		f.seen.Evidence = f.killNode(victim)
	case faults.FreezeNode:
		f.seen.Evidence = f.freezeNode(victim)
	case faults.StopNode:
		f.seen.Evidence = f.stopNode(victim)
	case faults.RestartRedis:
		f.seen.Evidence = f.redis.restart(f.redis.pair(f.Victim), f.Length, f.tookEffect)
	case faults.FailOverRedis:
		f.seen.Evidence = f.redis.failOver(f.redis.pair(f.Victim), f.Length, f.tookEffect)
	case faults.SwitchRedis:
		f.seen.Evidence = f.redis.switchOver(f.redis.pair(f.Victim), f.tookEffect)
	case faults.HangWebhook:
		f.seen.Evidence = f.hangWebhook()
	case faults.KillWebhook:
		f.seen.Evidence = f.killWebhook()
	case faults.KillBroker:
		f.seen.Evidence = f.killBroker()
	case faults.CutRedis:
		// Only the nodes run scripts, so replication and the sentinels are spared.
		f.seen.Evidence = f.cut(f.redis.proxies(), "\r\neval", cutRedisEvery)
	case faults.CutAPI:
		var proxies []*faults.Proxy
		for _, n := range f.nodes {
			proxies = append(proxies, n.proxy)
		}
		f.seen.Evidence = f.cut(proxies, " /v1/messages", cutAPIEvery)
	}
	f.seen.End = now()
	f.t.Log(f.seen.Start.Format(time.TimeOnly), f.seen)
	f.record(func(h *faults.History) { h.Faults = append(h.Faults, f.seen) })
}

func (f *fault) tookEffect() { f.seen.Effective = now() }

func (f *fault) killNode(victim *node) (evidence string) {
	require.True(f.t, victim.Running(), "node %d has ended by itself", f.Victim)
	victim.Kill()
	f.tookEffect()
	f.seen.After = f.snapshot(f.seen.Start.Add(claimsLast))
	time.Sleep(time.Until(f.seen.Effective.Add(f.Length)))
	f.restart(victim)
	return fmt.Sprintf("node %d ended on SIGKILL", f.Victim)
}

func (f *fault) freezeNode(victim *node) (evidence string) {
	victim.Freeze(f.t)
	f.tookEffect()
	f.seen.After = f.snapshot(f.seen.Start.Add(claimsLast))
	ctx, cancel := context.WithDeadline(f.t.Context(), f.seen.Effective.Add(f.Length))
	defer cancel()
	_, err := victim.direct.Stats(ctx)
	assert.ErrorIs(f.t, err, context.DeadlineExceeded, "a call to a frozen node")
	victim.Thaw(f.t)
	return fmt.Sprintf("node %d was halted, and left a call unanswered", f.Victim)
}

func (f *fault) stopNode(victim *node) (evidence string) {
	require.True(f.t, victim.Running(), "node %d has ended by itself", f.Victim)
	var holding sync.WaitGroup
	holding.Go(func() {
		time.Sleep(handOver)
		victim.producer.leave() // A real client could stay for 35 s, which would stretch the round.
		f.holdSends()
	})
	defer victim.producer.join()
	err := victim.Stop()
	f.tookEffect()
	holding.Wait()
	if !f.redisMayBeAway {
		assert.NoError(f.t, err, "the clean stop of node %d", f.Victim)
	}
	time.Sleep(f.Length)
	f.restart(victim)
	return fmt.Sprintf("node %d ended on SIGTERM, with the error %v", f.Victim, err)
}

// holdSends halts a broker for a moment, unless one is down. It answers too
// quickly otherwise for a clean stop to meet a send that is under way.
func (f *fault) holdSends() {
	if !f.brokerBusy.TryLock() {
		return
	}
	defer f.brokerBusy.Unlock()
	f.rocketMQ.Brokers[0].Freeze(f.t)
	time.Sleep(sendsHeld)
	f.rocketMQ.Brokers[0].Thaw(f.t)
}

// restart keeps trying, as a supervisor would, since a node doesn't start without Redis.
func (f *fault) restart(n *node) {
	if !f.redisMayBeAway {
		n.Start(f.t)
		return
	}
	servers.WaitFor(f.t, "a node to start", func() bool { return n.TryStart(f.t) == nil })
}

func (f *fault) killBroker() (evidence string) {
	f.brokerBusy.Lock()
	defer f.brokerBusy.Unlock()
	// The broker's files are mapped into memory, so a kill loses nothing that it has acknowledged.
	broker := f.rocketMQ.Brokers[f.Victim%len(f.rocketMQ.Brokers)]
	broker.Kill()
	f.tookEffect()
	time.Sleep(f.Length)
	evidence = f.refusalAt(broker.Addr())
	broker.Start(f.t)
	return evidence
}

func (f *fault) killWebhook() (evidence string) {
	f.webhook.shut()
	f.tookEffect()
	time.Sleep(f.Length)
	evidence = f.refusalAt(f.webhook.addr)
	f.webhook.open(f.t)
	return evidence
}

func (f *fault) refusalAt(addr string) string {
	_, refusal := net.Dial("tcp", addr)
	require.Error(f.t, refusal)
	return refusal.Error()
}

// hangWebhook goes on past its length until a request has hung.
func (f *fault) hangWebhook() (evidence string) {
	before := f.webhook.Unanswered()
	defer f.webhook.Hang()()
	f.tookEffect()
	time.Sleep(f.Length)
	servers.WaitFor(f.t, "a request to hang", func() bool { return f.webhook.Unanswered() > before })
	return fmt.Sprintf("%d requests got no answer", f.webhook.Unanswered()-before)
}

// cut goes on past its length until it has cut something.
func (f *fault) cut(proxies []*faults.Proxy, marker string, every int64) (evidence string) {
	var matched atomic.Int64
	cutter := &faults.Cutter{Match: func(request []byte) bool {
		return bytes.Contains(request, []byte(marker)) && matched.Add(1)%every == 0
	}}
	for _, proxy := range proxies {
		defer proxy.Cut(cutter)()
	}
	f.tookEffect()
	time.Sleep(f.Length)
	servers.WaitFor(f.t, "a reply to cut", func() bool { return cutter.Count.Load() > 0 })
	return fmt.Sprintf("%d were cut", cutter.Count.Load())
}

// now has no monotonic reading, as the times from Redis and the broker have none.
func now() time.Time { return time.Now().Round(0) }
