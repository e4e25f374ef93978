//go:build !race

package webhook_test

import (
	"math/rand/v2"
	"net/http"
	"strings"
	"testing"
	"time"
)

// during gives the answer a to every request before a time, and accepts the rest.
func during(until time.Duration, a answer) func(request) answer {
	return func(r request) answer {
		if r.at < until {
			return a
		}
		return accept
	}
}

// only gives the answer a to the messages whose id starts with "bad", and accepts the rest.
func only(a answer) func(request) answer {
	return func(r request) answer {
		if strings.HasPrefix(r.id, "bad") {
			return a
		}
		return accept
	}
}

var outages = map[string]answer{
	"no connection": refuseConnection, "400": {status: http.StatusBadRequest}, "503": {status: http.StatusServiceUnavailable},
}

func TestDeliveryResumesAfterAnOutageOfManyTopics(t *testing.T) {
	for name, outage := range outages {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			simulate(t, setup{shards: 1, redisAway: 10 * time.Millisecond, answer: during(18*time.Second, outage)}, func(w *world) {
				ids := w.submit(series{name: "x", count: 2500, topics: 250, from: time.Second})
				busy := w.submit(series{name: "elsewhere", count: 900, from: 18 * time.Second, step: 3 * time.Millisecond})
				w.advanceTo(50 * time.Second)
				w.arrived(50*time.Second, ids)
				w.arrived(200*time.Millisecond, busy)
			})
		})
	}
}

func TestAnOutageOfManyTopicsIsOneProbeAndDelaysNoOtherDestination(t *testing.T) {
	simulate(t, setup{shards: 4, redisAway: time.Millisecond, answer: only(refuseConnection)}, func(w *world) {
		w.submit(series{name: "bad", count: 1000, topics: 300, from: time.Second})
		others := w.submit(series{name: "elsewhere", count: 20, from: time.Second, step: 700 * time.Millisecond})
		w.advanceTo(15 * time.Second)
		w.arrived(10*time.Millisecond, others)

		trips := w.redis.trips.Load()
		w.advanceTo(35 * time.Second)
		w.InDelta(30, w.requestsBetween(15*time.Second, 35*time.Second), 11, "one or two a second")
		w.Less(w.redis.trips.Load()-trips, int64(200))
	})
}

func TestTopicsThatAReceiverFailsShareTheirProbesAndEachRecovers(t *testing.T) {
	const mendedAt = time.Minute
	failing := func(r request) answer {
		if r.topic == "bad7" && r.at >= mendedAt {
			return accept
		}
		return answer{status: http.StatusNotFound}
	}
	simulate(t, setup{shards: 2, answer: failing}, func(w *world) {
		ids := w.submit(series{name: "bad", count: 600, topics: 60, from: time.Second})
		w.advanceTo(mendedAt)
		w.Less(w.requestsBetween(30*time.Second, mendedAt), 120, "about one for each topic in 30 s")
		w.advanceTo(mendedAt + 31*time.Second)
		w.arrived(2*mendedAt, []string{ids[7], ids[67], ids[547]})
	})
}

func TestTopicsThatFailDoNotDelayAnotherTopicsFirstRetry(t *testing.T) {
	decide := func(r request) answer {
		if r.topic == topic && r.at > 5*time.Second {
			return accept
		}
		return answer{status: http.StatusInternalServerError}
	}
	simulate(t, setup{shards: 1, answer: decide}, func(w *world) {
		w.submit(series{name: "bad", count: 100, topics: 100, from: time.Second})
		unlucky := w.submit(series{name: topic, count: 1, from: 5 * time.Second})
		w.advanceTo(6 * time.Second)
		w.arrived(time.Second, unlucky)
	})
}

func TestAnOutageThatLetsAFewThroughMakesNoDeadLetters(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	mostlyBroken := func(r request) answer {
		if r.at < 10*time.Minute && random.IntN(100) < 95 {
			return answer{status: http.StatusInternalServerError}
		}
		return accept
	}
	simulate(t, setup{shards: 1, answer: mostlyBroken}, func(w *world) {
		ids := w.submit(series{name: "x", count: 120, from: time.Second, step: time.Second})
		w.advanceTo(11 * time.Minute)
		w.Zero(w.deadLetters())
		w.arrived(11*time.Minute, ids)
	})
}

func TestAMessageThatAloneGets400BecomesADeadLetter(t *testing.T) {
	simulate(t, setup{shards: 1, answer: only(answer{status: http.StatusBadRequest})}, func(w *world) {
		w.submit(series{name: "bad", topic: topic, count: 20, from: time.Second})
		healthy := w.submit(series{name: topic, count: 80, from: 2 * time.Second, step: 10 * time.Second})
		w.advanceTo(14 * time.Minute)
		w.arrived(time.Millisecond, healthy)
		w.Equal(20, w.deadLetters())
	})
}
