package storetest

import (
	"fmt"
	"sync"
	"time"

	"github.com/delayd/delayd/internal/intake/topicset"
	"github.com/delayd/delayd/internal/redisstore"
	"github.com/delayd/delayd/message"
)

func overviewChecks() []check {
	return []check{
		{"a forecast counts each message in the step in which it falls due", forecastSteps},
		{"a forecast is whole, or says that it is partial", forecastOfMany},
		{"stats have the oldest due time, wherever the message waits", oldestDue},
		{"an overview has the nodes, their shards and their reports", overviewOfNodes},
		{"an observer counts what was stored or cancelled, and no repeat", observedCounts},
	}
}

const week = 7 * 24 * time.Hour

func (f *fixture) forecast(topic string) message.Forecast {
	forecast, err := f.Forecast(f.ctx, topic, week, 4)
	f.NoError(err)
	return forecast
}

func forecastSteps(f *fixture) {
	f.open(redisstore.Options{Shards: 3})
	start := f.forecast("").Start
	f.Zero(start.UnixMilli() % week.Milliseconds())
	f.WithinRange(f.Now(), start, start.Add(week))
	for i, at := range []time.Duration{2*week - time.Millisecond, 3 * week, 3 * week, 4*week - time.Millisecond, 4 * week, 999 * week} {
		m := due(fmt.Sprint(i))
		m.Due = message.At(start.Add(at))
		f.add(m)
	}
	other := due("other")
	other.Topic, other.Due = "other", message.At(start.Add(week))
	f.add(other, due("overdue"))

	all := f.forecast("")
	f.Equal([]int{0, 2, 0, 3}, all.Counts)
	f.Equal(2, all.Later)
	f.False(all.Partial)
	f.Equal([]int{0, 1, 0, 0}, f.forecast("other").Counts)

	f.View = f.Within(topicset.Of(topic))
	f.Equal([]int{0, 1, 0, 3}, f.forecast("").Counts)
}

func forecastOfMany(f *fixture) {
	messages := many(min(f.backlog, 3000), "")
	for i := range messages {
		messages[i].Due = message.After(99 * week)
	}
	f.add(messages...)
	forecast := f.forecast(topic)
	f.Positive(forecast.Later)
	f.Equal(forecast.Later < len(messages), forecast.Partial)
}

func oldestDue(f *fixture) {
	oldest := func() map[string]time.Time {
		stats, err := f.Stats(f.ctx)
		f.NoError(err)
		return stats.OldestDue
	}
	f.add(waiting("not due"))
	f.Empty(oldest())

	// In the held set, each of these sorts after the one before it.
	for i, key := range []string{"", "", "a", "b"} {
		m := keyed(due(fmt.Sprint(i)), key)
		m.Due = past(-i)
		want := map[string]time.Time{topic: f.add(m).DueAt}
		f.Equal(want, oldest(), "while it is due")
		f.settle(f.claim(m.ID), retry(time.Hour))
		f.Equal(want, oldest(), "while it waits for a retry")
	}

	want, newer := oldest(), many(200, "")
	f.add(newer...)
	f.settle(f.claim(idsIn(newer)...), retry(time.Hour))
	f.Equal(want, oldest(), "behind the retries of many newer ones")
}

type observer struct {
	mu                  sync.Mutex
	accepted, cancelled int
	roundTrips          int
}

func (o *observer) add(counter *int, count int) {
	o.mu.Lock()
	defer o.mu.Unlock()
	*counter += count
}

func (o *observer) Accepted(_ string, count int)           { o.add(&o.accepted, count) }
func (o *observer) Cancelled(_ string, count int)          { o.add(&o.cancelled, count) }
func (o *observer) RoundTrip(time.Duration)                { o.add(&o.roundTrips, 1) }
func (o *observer) Report(node string, _ time.Time) []byte { return []byte("from " + node) }

func overviewOfNodes(f *fixture) {
	f.open(redisstore.Options{Shards: 3, Observer: new(observer)})
	f.NoError(f.lease.Release(f.ctx))
	owner, spare, silent, dead := f.NewNode(), f.NewNode(), f.NewNode(), f.NewNode()
	for shard, node := range []*redisstore.Node{silent, owner} {
		_, err := node.Acquire(f.ctx, shard, time.Hour)
		f.NoError(err)
	}
	f.heartbeat(dead, 20*time.Millisecond)
	f.heartbeat(owner, time.Hour)
	f.heartbeat(spare, time.Hour)
	f.wait(20 * time.Millisecond)
	f.NoError(f.Ping(f.ctx)) // It brings the store's view of Redis's clock up to date.

	view, err := f.Overview(f.ctx)
	f.NoError(err)
	f.Equal([]string{silent.ID(), owner.ID(), ""}, view.Owners)
	f.Equal(map[string][]byte{
		owner.ID(): []byte("from " + owner.ID()), spare.ID(): []byte("from " + spare.ID()), silent.ID(): nil,
	}, view.Reports)
}

func observedCounts(f *fixture) {
	o := new(observer)
	f.open(redisstore.Options{Shards: 2, Observer: o})
	f.add(waiting("a"), waiting("b"))
	f.Submit(f.ctx, waiting("a"), message.Message{ID: "invalid"})
	_, _, err := f.Replace(f.ctx, waiting("b"))
	f.NoError(err)
	f.cancel("a", message.CancelOptions{})
	f.cancel("a", message.CancelOptions{})
	f.Equal(3, o.accepted)
	f.Equal(1, o.cancelled)
	f.Positive(o.roundTrips)
}
