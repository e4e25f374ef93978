package rocketmq

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/delayd/delayd/internal/rocketmq/protocol"
	"github.com/delayd/delayd/internal/rocketmq/remoting"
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

// broker is one master: its connection, and whether it answers. What it
// answers may differ by topic, and is each topic's [route] to remember.
type broker struct {
	cluster *Cluster
	name    string

	mu       sync.Mutex
	client   *remoting.Client
	failures uint64
	wantedAt time.Time
	// outage is nil unless a request has gone unanswered, and every probe since.
	outage *trouble
	// abandoned says that the probes ended with no answer, and nothing has tried it since.
	abandoned bool
}

// trouble is a run of failures.
type trouble struct {
	since  time.Time
	latest message.Outcome
}

func (t *trouble) notSent() error {
	return fmt.Errorf("not sent, because of an earlier failure: %w", t.latest.Err)
}

// send makes one request, which nothing but the timeout cuts short.
func (b *broker) send(request *protocol.Frame) message.Outcome {
	endpoint := b.cluster.qualify(b.name)
	if !b.cluster.join(&b.cluster.requests) {
		return unavailable(endpoint, errClosed)
	}
	defer b.cluster.requests.Done()

	client := b.connection()
	response, err := b.call(context.Background(), client, request)
	outcome := judge(endpoint, response, err)
	if outcome.Verdict == message.Unavailable {
		b.failed(client, outcome, err == nil)
	}
	return outcome
}

func (b *broker) call(ctx context.Context, client *remoting.Client, request *protocol.Frame) (*protocol.Frame, error) {
	ctx, cancel := context.WithTimeout(ctx, b.cluster.timeout)
	defer cancel()
	return client.Call(ctx, request)
}

func (b *broker) failed(client *remoting.Client, outcome message.Outcome, answered bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.failures++
	if answered || b.outage != nil || client != b.client {
		return
	}
	outage := &trouble{since: time.Now(), latest: outcome}
	b.outage = outage
	b.cluster.log.Warn("a broker is down; it is avoided until it answers a probe", "broker", b.name, "error", outcome.Err)
	b.cluster.chore(func(ctx context.Context) { b.probe(ctx, client, outage) })
}

// probe runs for as long as the outage does. Any answer ends it, even a
// refusal, since a send would then fail at once and move on.
func (b *broker) probe(ctx context.Context, client *remoting.Client, outage *trouble) {
	for {
		_, err := b.call(ctx, client, protocol.Probe())
		if b.probed(outage, err == nil) {
			return
		}
		select {
		case <-time.After(probeEvery):
		case <-ctx.Done():
			return
		}
	}
}

// probed reports whether the probes are over.
func (b *broker) probed(outage *trouble, answered bool) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch {
	case b.outage != outage:
	case answered:
		b.cluster.log.Info("a broker answers again", "broker", b.name, "after", time.Since(outage.since).Round(time.Millisecond))
		b.outage = nil
	case time.Since(b.wantedAt) > abandonAfter:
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
		select {
		case <-time.After(b.cluster.timeout): // Its last request has ended.
		case <-ctx.Done():
		}
		old.Close()
	}
	if b.cluster.chore(closeOld) {
		b.cluster.log.Info("a broker has a new address", "broker", b.name, "from", old.Addr(), "to", addr)
		b.client, b.outage = b.cluster.dialer.NewClient(addr), nil
	}
}

// health is asked for by every attempt that could use the broker.
func (b *broker) health() (outage *trouble, stalled bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.wantedAt, b.abandoned = time.Now(), false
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
