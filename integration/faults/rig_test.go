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
//	producers ─ gateway ┘      ├─ RocketMQ
//	                           └─ webhook
type rig struct {
	t        *testing.T
	rocketMQ rocketMQ
	webhook  *webhook
	topics   faults.Topics
	redis    *redisRig
	nodes    []*node

	// brokerBusy is held by the fault that has a broker killed or halted.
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
	// doneByGateway counts those of them that went through the gateway.
	doneByGateway int
}

type node struct {
	*servers.Node
	// direct passes the proxy by, for the run's own questions.
	direct *client.Client
	// underWay counts the workload's requests to its API, and sendsUnderWay those to its gateway.
	underWay, sendsUnderWay atomic.Int32
	producer                producer
	front
}

// newRig starts Redis, the webhook and the nodes, and makes the broker's topics.
// The nodes are given addresses, routes and a login, and otherwise only these flags.
func newRig(t *testing.T, mq rocketMQ, redis shape, binary string, flags ...string) *rig {
	t.Helper()
	r := &rig{
		t: t, rocketMQ: mq, webhook: newWebhook(t), topics: faults.NewTopics(message.NewID()[:6]), redis: redis.start(t),
		readTo: map[mqgroup.Queue]int64{}, done: map[faults.Verb]int{},
	}
	clusterFlags, login := mq.prepare(t, r.topics)
	flags = append(append(flags, clusterFlags...), "--redis", r.redis.url,
		"--webhook", "http://"+r.webhook.addr, "--webhook-topics", faults.WebhookPattern)
	for range faults.Nodes {
		n := &node{Node: servers.NewGateway(t, flags...)}
		n.Binary, n.direct, n.front = binary, n.NewClient(t), newFront(t, n.Addr)
		n.Start(t)
		n.producer.nameServer, n.producer.dialer.Credentials = n.Gateway, login
		n.producer.join()
		t.Cleanup(n.producer.leave)
		r.nodes = append(r.nodes, n)
	}
	r.layOutKeys()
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
			if call.Way != faults.ByAPI {
				r.doneByGateway++
			}
		}
	}
}

// awaitHealthy waits for some calls of every verb to succeed, so that the next
// fault hits a system that works, however slow the machine.
func (r *rig) awaitHealthy() {
	r.mu.Lock()
	clear(r.done)
	r.doneByGateway = 0
	r.mu.Unlock()
	servers.WaitFor(r.t, "calls to succeed", func() bool {
		r.mu.Lock()
		defer r.mu.Unlock()
		return r.done[faults.Submit] >= 400 && r.done[faults.Cancel] >= 35 && r.done[faults.Reschedule] >= 35 && r.done[faults.Replace] >= 20 &&
			r.doneByGateway >= 60
	})
}
