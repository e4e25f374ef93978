//go:build integration

package bench_test

import (
	"slices"
	"testing"
	"time"

	"github.com/delayd/delayd/bench/internal/results"
	"github.com/delayd/delayd/internal/testing/servers"
)

// noTimer is for a broker whose timer would only take processor time.
const noTimer = "timerWheelEnable=false"

// TestCost finds the processor time that a message takes in a node and in Redis.
func TestCost(t *testing.T) {
	type way struct {
		named
		measure func(*trial, *broker, workload)
	}
	alone := func(submit nodeSubmitter) func(*trial, *broker, workload) {
		return func(tr *trial, b *broker, w workload) {
			redis := startRedis(tr)
			measureNode(tr, redis.url, b, submit, w, redis)
			redis.recordLongestCommand(tr)
		}
	}
	ways := chosen(t,
		way{named{name: "batches"}, alone(node.submitBatches)},
		way{named{name: "singles"}, alone(node.submitEach)},
		way{named{name: "cluster"}, measureCluster},
	)
	b := startBroker(t, servers.V5, noTimer)
	interleave(t, ways, func(tr *trial, w way) { w.measure(tr, b, plain.messages(scaled(burstSize))) })
}

// measureCluster also finds each master's share of the work, and of the bytes of a backlog.
func measureCluster(tr *trial, b *broker, w workload) {
	cluster := servers.RedisSetup{Args: slices.Concat(noPersistence, slowLog)}.StartCluster(tr, 0)
	var masters []backend
	for _, master := range cluster.Masters {
		masters = append(masters, backendOf(master))
	}
	var seconds, bytes []float64
	tr.step("node", func() { seconds = measureNode(tr, cluster.URL, b, node.submitBatches, w, masters...) })
	tr.step("backlog", func() { openDelayd(tr.T, cluster.URL).submitBatches(w.messages(w.count)) })
	for _, master := range masters {
		master.recordLongestCommand(tr)
		bytes = append(bytes, master.flush(tr))
	}
	for i := range masters {
		tr.record(results.MasterCPU(i+1), 100*seconds[i]/sum(seconds))
		tr.record(results.MasterMemory(i+1), 100*bytes[i]/sum(bytes))
	}
}

type nodeSubmitter func(node, workload) time.Duration

// measureNode has a node take a burst over HTTP, and deliver it to the broker.
// It returns the seconds of processor time that this took on each master.
func measureNode(tr *trial, redisURL string, b *broker, submit nodeSubmitter, w workload, masters ...backend) []float64 {
	to, destination := new(inbox), "--rocketmq="+b.NameServer
	if w.topics == 0 {
		w.shape = b.withNewTopic(tr, w.shape)
	} else {
		destination = webhook(tr, to) // The broker takes minutes to make so many topics.
	}
	n := startNode(tr.T, redisURL, destination)
	p := prepare(tr, n, func(w workload) time.Duration { return submit(n, w) }, w, to)

	var processes []*servers.Process
	for _, master := range masters {
		processes = append(processes, master.Process)
	}
	nodeUsed, redisUsed, whole := watchCPU(tr, n.Process), watchCPU(tr, processes...), watchCPU(tr, processes...)
	recordLap := func(ofNode, ofRedis results.Metric) {
		tr.record(ofNode, 1e6*sum(nodeUsed())/float64(w.count))
		tr.record(ofRedis, 1e6*sum(redisUsed())/float64(w.count))
	}
	l, _ := p.load(tr, to)
	recordLap(results.NodeSubmitCPU, results.RedisSubmitCPU)
	time.Sleep(time.Until(l.start))
	if w.topics > 0 {
		to.await(tr) // To count so many topics again and again would be most of Redis's work.
	}
	tr.awaitWaiting(n, p.backlog, 4*gentlePoll)
	recordLap(results.NodeDeliveryCPU, results.RedisDeliveryCPU)
	seconds := whole()
	tr.record(results.NodeMemory, n.PeakMiB(tr))

	if w.topics == 0 {
		b.consume(tr, w.topic, to, whenStored)
	}
	to.await(tr)
	to.audit(tr, l)
	return seconds
}

// watchCPU returns a function that gives each process's seconds of processor time since the call before.
func watchCPU(tb testing.TB, processes ...*servers.Process) func() []float64 {
	last := make([]time.Duration, len(processes))
	lap := func() (seconds []float64) {
		for i, p := range processes {
			used := p.CPU(tb)
			seconds, last[i] = append(seconds, (used-last[i]).Seconds()), used
		}
		return seconds
	}
	lap()
	return lap
}

func sum(values []float64) (total float64) {
	for _, value := range values {
		total += value
	}
	return total
}
