package scheduler

import (
	"log/slog"
	"sync"
	"time"

	"github.com/delayd/delayd/internal/redisstore"
	"github.com/delayd/delayd/message"
)

const logTroubleEvery = 5 * time.Second

// troubleLog logs what can happen thousands of times a second, each kind at most once in a while.
type troubleLog struct {
	log                                                                    *slog.Logger
	redis, retries, dead, shards, failing, recovered, unreachable, reached throttle
}

func (t *troubleLog) report(action string, err error) {
	if left, ok := t.redis.allow(); ok {
		t.log.Warn("a call to redis failed, and will be tried again", "action", action, "error", err, "unlogged", left)
	}
}

func (t *troubleLog) lostShard(shard int, err error) {
	if left, ok := t.shards.allow(); ok {
		t.log.Warn("lost a shard; its next owner repeats what was in flight", "shard", shard, "error", err, "unlogged", left)
	}
}

func (t *troubleLog) topicFailing(topic string, err error) {
	if left, ok := t.failing.allow(); ok {
		t.log.Warn("a topic keeps failing; it is only probed until a send gets through", "topic", topic, "error", err, "unlogged", left)
	}
}

func (t *troubleLog) topicRecovered(topic string) {
	if left, ok := t.recovered.allow(); ok {
		t.log.Info("a topic is delivering again", "topic", topic, "unlogged", left)
	}
}

func (t *troubleLog) destinationUnreachable(err error) {
	if left, ok := t.unreachable.allow(); ok {
		t.log.Warn("a destination can't be reached; its topics wait until a probe gets through", "error", err, "unlogged", left)
	}
}

func (t *troubleLog) destinationReached(endpoint string) {
	if left, ok := t.reached.allow(); ok {
		t.log.Info("a destination can be reached again", "endpoint", endpoint, "unlogged", left)
	}
}

// attempt logs an attempt if it failed.
func (t *troubleLog) attempt(d *message.Delivery, s redisstore.Settlement) {
	switch s.Action {
	case redisstore.Retry:
		if left, ok := t.retries.allow(); ok {
			t.log.Warn("a send failed, and will be tried again",
				"topic", d.Topic, "id", d.ID, "attempt", d.Attempt, "error", s.Error, "unlogged", left)
		}
	case redisstore.Bury:
		if left, ok := t.dead.allow(); ok {
			t.log.Warn("a message is a dead letter",
				"topic", d.Topic, "id", d.ID, "reason", s.Reason, "error", s.Error, "unlogged", left)
		}
	case redisstore.Ack, redisstore.Release:
	}
}

type throttle struct {
	mu         sync.Mutex
	quietUntil time.Time
	skipped    int
}

// allow reports whether to log now, and how many events were left out since the last time.
func (t *throttle) allow() (skipped int, ok bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if time.Now().Before(t.quietUntil) {
		t.skipped++
		return 0, false
	}
	skipped, t.skipped, t.quietUntil = t.skipped, 0, time.Now().Add(logTroubleEvery)
	return skipped, true
}
