//go:build integration

package faults_test

import (
	"os"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/delayd/delayd/client"
	"github.com/delayd/delayd/integration/internal/faults"
	"github.com/delayd/delayd/internal/rocketmq/mqgroup"
	"github.com/delayd/delayd/internal/testing/servers"
	"github.com/delayd/delayd/message"
)

const queueCount = 4

func TestMain(m *testing.M) { os.Exit(servers.Main(m)) }

// rig is what a run breaks:
//
//	callers ─ proxy ─ node ×3 ─┬─ proxy ─ Redis master ─ its proxy ─ replica   (×3 in a Cluster)
//	                           ├─ RocketMQ
//	                           └─ webhook
type rig struct {
	t        *testing.T
	rocketMQ *servers.Cluster
	webhook  *webhook
	topics   faults.Topics
	redis    *redisRig
	nodes    []*node

	// brokerBusy is held by the fault that has the broker killed or halted.
	brokerBusy sync.Mutex
	// catchingUp is set while the workload's submits are left out.
	catchingUp atomic.Bool
	// readTo has the offset in each queue up to which earlier rounds have read.
	readTo map[mqgroup.Queue]int64

	mu sync.Mutex
	// history is the present round's.
	history      faults.History
	lastSnapshot faults.Snapshot
	// done counts the calls that have succeeded.
	done map[faults.Verb]int
}

type node struct {
	*servers.Node
	// direct passes the proxy by, for the run's own questions.
	direct *client.Client
	// underWay counts the workload's requests to it.
	underWay atomic.Int32
	front
}

// newRig starts Redis, the webhook and the nodes, and makes the broker's topics.
// The nodes are given addresses and routes, and otherwise only these flags.
func newRig(t *testing.T, rocketMQ *servers.Cluster, redis shape, binary string, flags ...string) *rig {
	t.Helper()
	r := &rig{
		t: t, rocketMQ: rocketMQ, webhook: newWebhook(t), topics: faults.NewTopics(message.NewID()[:6]), redis: redis.start(t),
		readTo: map[mqgroup.Queue]int64{}, done: map[faults.Verb]int{},
	}
	for _, topic := range r.topics.Broker {
		rocketMQ.CreateTopic(t, topic, queueCount)
	}
	flags = append(flags, "--redis", r.redis.url, "--rocketmq", rocketMQ.NameServer,
		"--webhook", "http://"+r.webhook.addr, "--webhook-topics", faults.WebhookPattern)
	for range faults.Nodes {
		n := &node{Node: servers.NewNode(t, flags...)}
		n.Binary, n.direct, n.front = binary, n.NewClient(t), newFront(t, n.Addr)
		n.Start(t)
		r.nodes = append(r.nodes, n)
	}
	return r
}

func (r *rig) record(change func(*faults.History)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change(&r.history)
}

func (r *rig) recordCalls(calls []faults.Call) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.history.Calls = append(r.history.Calls, calls...)
	for _, call := range calls {
		if call.Outcome == faults.Done {
			r.done[call.Verb]++
		}
	}
}

// awaitHealthy waits for some calls of every verb to succeed, so that the next
// fault hits a system that works, however slow the machine.
func (r *rig) awaitHealthy() {
	r.mu.Lock()
	clear(r.done)
	r.mu.Unlock()
	servers.WaitFor(r.t, "calls to succeed", func() bool {
		r.mu.Lock()
		defer r.mu.Unlock()
		return r.done[faults.Submit] >= 400 && r.done[faults.Cancel] >= 35 && r.done[faults.Reschedule] >= 35 && r.done[faults.Replace] >= 20
	})
}
