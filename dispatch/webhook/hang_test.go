//go:build !race

package webhook_test

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/delayd/delayd/dispatch/webhook"
)

func TestLargeMessagesThatHangLeaveMemoryForOtherTopics(t *testing.T) {
	for _, topics := range []int{1, 8} {
		simulate(t, setup{shards: 16, redisAway: time.Millisecond, answer: only(hang)}, func(w *world) {
			large := make([]byte, 1_000_000)
			w.submit(series{name: "bad", count: 60, topics: topics, from: time.Second, body: large})
			small := w.submit(series{name: "small", count: 5, from: 2 * time.Second, step: time.Second})
			alsoLarge := w.submit(series{name: "large", count: 2, from: 2 * time.Second, step: time.Second, body: large})
			w.advanceTo(7 * time.Second)
			w.arrived(10*time.Millisecond, append(small, alsoLarge...))
		})
	}
}

func TestKeysThatHangHoldUpNoOtherKeyOfTheirTopic(t *testing.T) {
	for name, c := range map[string]struct {
		concurrency, hanging int
		from                 time.Duration
	}{
		"by default": {0, 300, 8 * time.Second},
		// Under a cap, each must time out once before anything is known of it.
		"under a cap": {16, 30, 77 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			simulate(t, setup{shards: 4, webhook: webhook.Options{Concurrency: c.concurrency}, answer: only(hang)}, func(w *world) {
				w.submit(series{name: "bad", topic: topic, count: 2 * c.hanging, keys: c.hanging, from: time.Second})
				// A run comes faster than it is answered, so that its later messages wait behind their key, beside the retries.
				healthy := w.submit(series{name: "steady", topic: topic, count: 150, keys: 5, from: c.from, step: 300 * time.Millisecond})
				for i := range 8 {
					from := c.from + time.Duration(i)*5*time.Second
					healthy = append(healthy, w.submit(series{name: fmt.Sprint("run", i, "-"), topic: topic, count: 3, keys: 1, from: from, step: time.Millisecond})...)
				}
				w.advanceTo(c.from + 46*time.Second)
				w.arrived(time.Second, healthy)
				if c.concurrency > 0 {
					w.LessOrEqual(w.mostInFlight(), c.concurrency)
				}
			})
		})
	}
}

func TestTopicsThatStartToHangOneAfterAnotherHoldUpNoOther(t *testing.T) {
	// However long the last answer before them took.
	for _, before := range []time.Duration{0, 4 * time.Second} {
		decide := func(r request) answer {
			if r.topic == "report" {
				return answer{status: http.StatusOK, takes: before}
			}
			return only(hang)(r)
		}
		simulate(t, setup{shards: 2, answer: decide}, func(w *world) {
			w.submit(series{name: "report", count: 1})
			for i := range 7 {
				w.submit(series{name: fmt.Sprint("bad", i, "-"), count: 100, from: 5*time.Second + time.Duration(i)*300*time.Millisecond})
			}
			healthy := w.submit(series{name: topic, count: 100, from: 7 * time.Second, step: 200 * time.Millisecond})
			w.advanceTo(28 * time.Second)
			w.arrived(time.Second, healthy)
		})
	}
}

func TestSlowKeysHoldUpNoOtherKeyOfTheirTopic(t *testing.T) {
	simulate(t, setup{shards: 2, answer: only(answer{status: http.StatusOK, takes: 5 * time.Second})}, func(w *world) {
		w.submit(series{name: "bad", topic: topic, count: 500, keys: 100, from: time.Second})
		healthy := w.submit(series{name: topic, count: 20, from: 3 * time.Second, step: time.Second})
		w.advanceTo(24 * time.Second)
		w.arrived(1500*time.Millisecond, healthy)
	})
}

func TestOneFailureDoesNotMakeATopicWaitForTheMemoryOfOthers(t *testing.T) {
	decide := func(r request) answer {
		if r.id == "poison0" {
			return answer{status: http.StatusInternalServerError}
		}
		return only(hang)(r)
	}
	simulate(t, setup{shards: 2, answer: decide}, func(w *world) {
		w.submit(series{name: "poison", topic: topic, count: 1})
		w.submit(series{name: "bad", count: 50, topics: 50, from: time.Second, body: make([]byte, 1_000_000)})
		healthy := w.submit(series{name: topic, count: 1, from: 3 * time.Second})
		w.advanceTo(4 * time.Second)
		w.arrived(time.Millisecond, healthy)
	})
}

func TestAReceiverThatIsOnlySlowGetsNoMoreAtOnce(t *testing.T) {
	var freeAt time.Duration
	oneAtATime := func(r request) answer {
		freeAt = max(freeAt, r.at) + 100*time.Millisecond
		return answer{status: http.StatusOK, takes: freeAt - r.at}
	}
	simulate(t, setup{shards: 1, answer: oneAtATime}, func(w *world) {
		ids := w.submit(series{name: topic, count: 200, from: time.Second})
		w.advanceTo(22 * time.Second)
		w.arrived(20*time.Second, ids)
		w.LessOrEqual(w.mostInFlight(), webhook.DefaultConcurrency)
	})
}
