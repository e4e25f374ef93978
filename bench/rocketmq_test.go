//go:build integration

package bench_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/delayd/delayd/bench/internal/results"
	"github.com/delayd/delayd/internal/testing/servers"
)

// A feeder is a queue whose messages end up in a topic of the broker.
type feeder struct {
	named
	open func(tr *trial, b *broker, topic string) queue
}

var timer = feeder{
	named{"timer", "RocketMQ's timer messages with `timerPrecisionMs=100`, sent one by one by rocketmq-client-go, since a batch can't have a timer. " +
		"The broker has four queues a topic, asynchronous flush, and its store in memory."},
	func(tr *trial, b *broker, topic string) queue { return openProducer(tr.T, b, b.NameServer, topic) },
}

var rocksDBTimer = feeder{
	named{"timer-rocksdb", fmt.Sprintf("The same on RocketMQ %s, with `timerRocksDBEnable=true` and `timerRocksDBPrecisionMs=100`.", servers.V55)},
	timer.open,
}

var gatewayFeeder = feeder{
	named{"delayd-gateway", "`delayd serve --gateway-listen` with the defaults. The producer is the timer's, with only its name server changed."},
	func(tr *trial, b *broker, topic string) queue {
		redis := startRedis(tr)
		n := servers.StartGateway(tr.T, "--redis", redis.url, "--durability", "memory", "--rocketmq", b.NameServer)
		tr.Cleanup(func() { assert.NoError(tr, n.Stop()) })
		return openProducer(tr.T, b, n.Gateway, topic)
	},
}

var delaydFeeder = feeder{delayd.named, func(tr *trial, b *broker, _ string) queue {
	redis := startRedis(tr)
	tr.Cleanup(func() { redis.recordLongestCommand(tr) })
	q := openDelayd(tr.T, redis.url)
	q.sendTo(b.destination(tr))
	return q
}}

// TestRocketMQ has delayd, its gateway and the broker's own timer take turns at one warm broker.
func TestRocketMQ(t *testing.T) {
	feeders := chosen(t, delaydFeeder, gatewayFeeder, timer)
	compareAt(t, startBroker(t, servers.V5, "timerPrecisionMs=100"), feeders)
}

// TestRocketMQ55 does the same with the timer that RocketMQ 5.5 keeps in RocksDB.
func TestRocketMQ55(t *testing.T) {
	feeders := chosen(t, gatewayFeeder, rocksDBTimer)
	compareAt(t, startBroker(t, servers.V55, "timerPrecisionMs=100", "timerRocksDBEnable=true", "timerRocksDBPrecisionMs=100"), feeders)
}

func compareAt(t *testing.T, b *broker, feeders []feeder) {
	burst := func(tr *trial, f feeder) {
		w, to := b.withNewTopic(tr, plain).messages(scaled(burstSize)), new(inbox)
		q := f.open(tr, b, w.topic)
		l, took := prepare(tr, q, q.submitEach, w, to).load(tr, to)
		tr.record(results.SubmitRate, perSecond(w.count, took))
		time.Sleep(time.Until(l.start))
		tr.awaitWaiting(q, 0, 2*gentlePoll)
		// Only now, since a consumer would take a third of the cores.
		b.consume(tr, w.topic, to, whenStored)
		to.await(tr)
		tr.record(results.DrainRate, 1000*float64(w.count)/slices.Max(to.audit(tr, l)))
	}
	measure := func(tr *trial, f feeder, steady int) {
		tr.step("burst", func() { burst(tr, f) })
		tr.step("plain", func() {
			w := b.withNewTopic(tr, plain).messages(scaled(burstSize))
			if p, ok := f.open(tr, b, w.topic).(*producerQueue); ok {
				p.sendPlain(w.warmUp())
				tr.record(results.PlainRate, perSecond(w.count, p.sendPlain(w)))
				tr.awaitWaiting(p, 0, gentlePoll)
			}
		})
		tr.step("lateness", func() {
			w, to := b.withNewTopic(tr, plain).steady(steady, time.Millisecond), new(inbox)
			q := f.open(tr, b, w.topic)
			b.consume(tr, w.topic, to, whenConsumed)
			measureLateness(tr, q, q.submitEach, w, to)
		})
	}
	// A round that doesn't count, in which the broker compiles its Java. Until it has had some
	// forty seconds of steady traffic, that takes a whole core and makes every message milliseconds later.
	for _, f := range feeders {
		runTrial(t, f.name, func(tr *trial) { measure(tr, f, 12*steadyCount/len(feeders)) })
	}
	interleave(t, feeders, func(tr *trial, f feeder) { measure(tr, f, steadyCount) })
}
