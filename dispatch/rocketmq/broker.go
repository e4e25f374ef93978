package rocketmq

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/delayd/delayd/internal/rocketmq/protocol"
	"github.com/delayd/delayd/internal/rocketmq/remoting"
	"github.com/delayd/delayd/internal/wait"
	"github.com/delayd/delayd/message"
)

const (
	probeEvery = 500 * time.Millisecond
	// abandonAfter ends the probes of a broker that no route in use has listed
	// for so long. Its address may be someone else's by now.
	abandonAfter = 10 * time.Minute
	// stallAfter is the silence after which a broker is avoided, though its
	// requests have not timed out yet.
	stallAfter = 2 * time.Second
)

// broker is one master: its connection, and whether it answers at all. The errors that it answers with may
// differ by topic, so each topic's [route] keeps those, as a [backoff].
type broker struct {
	cluster *Cluster
	name    string

	mu       sync.Mutex
	client   *remoting.Client
	failures uint64
	usedAt   time.Time
	// outage is set from a request that got no answer until a probe gets one.
	outage *failureRun
	// abandoned says that probing was given up, and no attempt has wanted the broker since.
	abandoned bool
}

// failureRun is consecutive failures: when the first was, and the outcome of the latest.
type failureRun struct {
	since  time.Time
	latest message.Outcome
}

func (t *failureRun) notSent() error {
	return fmt.Errorf("not sent, because of an earlier failure: %w", t.latest.Err)
}

// send makes one request, which nothing but the timeout cuts short.
func (b *broker) send(request *protocol.Frame) message.Outcome {
	endpoint := b.cluster.qualify(b.name)
	if !b.cluster.track(&b.cluster.requests) {
		return unavailable(endpoint, errClosed)
	}
	defer b.cluster.requests.Done()

	client := b.connection()
	response, err := b.call(context.Background(), client, request)
	outcome := outcomeOf(endpoint, response, err)
	if _, toAdopt := sendableType(outcome); outcome.Verdict == message.Unavailable && !toAdopt {
		b.failed(client, outcome, err == nil)
	}
	return outcome
}

func (b *broker) call(ctx context.Context, client *remoting.Client, request *protocol.Frame) (*protocol.Frame, error) {
	ctx, cancel := context.WithTimeout(ctx, b.cluster.timeout)
	defer cancel()
	return client.Call(ctx, request)
}

// failed counts a failure. One with no answer starts an outage, and its probes.
func (b *broker) failed(client *remoting.Client, outcome message.Outcome, answered bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.failures++
	if answered || b.outage != nil || client != b.client {
		return
	}
	outage := &failureRun{since: time.Now(), latest: outcome}
	b.outage = outage
	b.cluster.log.Warn("a broker is down; it is avoided until it answers a probe", "broker", b.name, "error", outcome.Err)
	b.cluster.goBackground(func(ctx context.Context) { b.probe(ctx, client, outage) })
}

// probe runs for as long as the outage does. Any answer ends it, even a
// refusal, since a send would then fail at once and move on.
func (b *broker) probe(ctx context.Context, client *remoting.Client, outage *failureRun) {
	for {
		_, err := b.call(ctx, client, protocol.Probe())
		if b.probed(outage, err == nil) || !wait.Sleep(ctx, probeEvery) {
			return
		}
	}
}

// probed records the result of a probe, and reports whether probing is over.
func (b *broker) probed(outage *failureRun, answered bool) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch {
	case b.outage != outage:
	case answered:
		b.cluster.log.Info("a broker answers again", "broker", b.name, "after", time.Since(outage.since).Round(time.Millisecond))
		b.outage = nil
	case time.Since(b.usedAt) > abandonAfter:
		b.outage, b.abandoned = nil, true
	}
	return b.outage != outage
}

// moveTo follows the broker to another address, where it starts with a clean record.
func (b *broker) moveTo(addr string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	old := b.client
	if old.Addr() == addr {
		return
	}
	closeOld := func(ctx context.Context) {
		wait.Sleep(ctx, b.cluster.timeout) // By then its last request has ended.
		old.Close()
	}
	if b.cluster.goBackground(closeOld) {
		b.cluster.log.Info("a broker has a new address", "broker", b.name, "from", old.Addr(), "to", addr)
		b.client, b.outage = b.cluster.dialer.NewClient(addr), nil
	}
}

// health is called by every attempt that could use the broker, so it also keeps the probes going.
func (b *broker) health() (outage *failureRun, stalled bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.usedAt, b.abandoned = time.Now(), false
	return b.outage, b.client.Silence() >= stallAfter
}

func (b *broker) connection() *remoting.Client {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.client
}

func (b *broker) stats() BrokerStats {
	b.mu.Lock()
	defer b.mu.Unlock()
	return BrokerStats{Name: b.name, Up: b.outage == nil && !b.abandoned, Failures: b.failures}
}
