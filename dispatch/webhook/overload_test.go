//go:build !race

package webhook_test

import (
	"net/http"
	"testing"
	"time"
)

func TestRetryAfterHoldsItsMessageAndNoOtherKey(t *testing.T) {
	simulate(t, setup{shards: 1, answer: only(answer{status: http.StatusTooManyRequests, retryAfter: "10"})}, func(w *world) {
		w.submit(series{name: "bad", topic: topic, count: 1, from: time.Second})
		healthy := w.submit(series{name: topic, count: 1, from: 2 * time.Second})
		w.advanceTo(12 * time.Second)
		w.arrived(time.Millisecond, healthy)
		w.Equal(2, w.requestsBetween(0, 11*time.Second))
		w.Equal(1, w.requestsBetween(11*time.Second, 12*time.Second))
	})
}

func TestRetryAfterToEverythingHoldsTheTopic(t *testing.T) {
	later := answer{status: http.StatusServiceUnavailable, retryAfter: "10", takes: time.Millisecond}
	simulate(t, setup{shards: 4, answer: during(5*time.Second, later)}, func(w *world) {
		ids := w.submit(series{name: topic, count: 100, from: time.Second, step: 50 * time.Millisecond})
		w.advanceTo(14 * time.Second)
		w.Equal(3, w.requestsBetween(0, 11*time.Second))
		w.arrived(13*time.Second, ids)
	})
}

func TestRetryAfterToSomeKeysHoldsTheirTopicOnlyUntilAnotherGetsThrough(t *testing.T) {
	for name, c := range map[string]struct {
		beside int
		within time.Duration
	}{"one that is under way": {30, time.Millisecond}, "or a probe": {0, 30 * time.Second}} {
		t.Run(name, func(t *testing.T) {
			simulate(t, setup{shards: 1, answer: only(answer{status: http.StatusTooManyRequests, retryAfter: "600"})}, func(w *world) {
				w.submit(series{name: "bad", topic: topic, count: 3, from: time.Second})
				w.submit(series{name: "beside", topic: topic, count: c.beside, from: time.Second})
				later := w.submit(series{name: topic, count: 10, from: 3 * time.Second})
				w.advanceTo(35 * time.Second)
				w.arrived(c.within, later)
			})
		})
	}
}

// perWindow takes so many requests in each second of the clock.
func perWindow(limit int) func(request) bool {
	taken := map[time.Duration]int{}
	return func(r request) bool {
		taken[r.at/time.Second]++
		return taken[r.at/time.Second] <= limit
	}
}

// bucket takes requests at a rate, and so many at once.
func bucket(perSecond, burst float64) func(request) bool {
	tokens, filledAt := burst, time.Duration(0)
	return func(r request) bool {
		tokens, filledAt = min(tokens+(r.at-filledAt).Seconds()*perSecond, burst), r.at
		if tokens < 1 {
			return false
		}
		tokens--
		return true
	}
}

func TestAnOverloadedReceiverIsSentLittleMoreThanItTakes(t *testing.T) {
	const count = 1500
	for name, c := range map[string]struct {
		takes          func(request) bool
		status, topics int
	}{
		"100 in each second":  {perWindow(100), http.StatusTooManyRequests, 1},
		"a bucket, and 503":   {bucket(100, 10), http.StatusServiceUnavailable, 1},
		"shared by 50 topics": {bucket(100, 100), http.StatusTooManyRequests, 50},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			limited := func(r request) answer {
				if c.takes(r) {
					return accept
				}
				return answer{status: c.status}
			}
			simulate(t, setup{shards: 2, answer: limited}, func(w *world) {
				ids := w.submit(series{name: "x", count: count, topics: c.topics, from: time.Second})
				w.advanceTo(time.Minute)
				w.arrived(30*time.Second, ids)
				w.Less(w.requestsBetween(0, time.Minute), 2*count)
			})
		})
	}
}

func TestKeysThatAreAlwaysTurnedAwaySlowNoOtherKeyOrTopic(t *testing.T) {
	simulate(t, setup{shards: 2, answer: only(answer{status: http.StatusTooManyRequests})}, func(w *world) {
		w.submit(series{name: "bad", topic: topic, count: 200, keys: 200, from: time.Second})
		w.submit(series{name: "bad-topic", count: 500, from: 10 * time.Second})
		sameTopic := w.submit(series{name: topic, count: 100, from: 3 * time.Second, step: 50 * time.Millisecond})
		otherTopic := w.submit(series{name: "other", count: 300, from: 15 * time.Second, step: time.Millisecond})
		w.advanceTo(20 * time.Second)
		w.arrived(time.Second, sameTopic)
		w.arrived(time.Millisecond, otherTopic)
	})
}
