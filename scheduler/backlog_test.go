package scheduler_test

import (
	"testing"
	"time"

	"github.com/delayd/delayd/internal/redisstore"
	"github.com/delayd/delayd/message"
	"github.com/delayd/delayd/scheduler"
)

func TestABacklogHasOnlyAFewBatchesUnderWay(t *testing.T) {
	const shards, turns, batch = 2, 6, redisstore.MaxClaimMessages
	for name, test := range map[string]struct{ sendTakes, nextTurns time.Duration }{
		"a turn ends with its batch": {10 * time.Millisecond, 10 * time.Millisecond},
		"or without, if that hangs":  {time.Minute, 100 * time.Millisecond},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, shards, func(w *world) {
				w.hang(test.sendTakes, func(m message.Delivery) bool { return m.Topic == topic })
				w.startNode(scheduler.Options{})
				w.submit(series("x", 20*batch, time.Second, "")...)
				others := elsewhere([]message.Message{after("other", time.Second+time.Millisecond)})
				w.submit(others...)

				advance(time.Second + test.nextTurns - time.Millisecond)
				w.Len(w.triedOn(topic), (shards+turns)*batch, "a shard's first claim needs no turn")
				w.onTime("other")
				advance(time.Millisecond)
				w.Greater(len(w.triedOn(topic)), (shards+turns+1)*batch)
				advance(2 * time.Minute)
				w.Len(w.accepted(), 20*batch+1)
			})
		})
	}
}
