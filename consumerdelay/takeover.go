package consumerdelay

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/apache/rocketmq-client-go/v2/consumer"

	"github.com/delayd/delayd/internal/wait"
)

const (
	// lockTimeout is how long a take-over waits for the queue's lock, before it goes on without it. A
	// live owner lets go sooner, so the holder is dead, and its lock would last for up to a minute.
	lockTimeout = 15 * time.Second
	// soleMemberLockTimeout replaces it for a lone member, in case another is just joining.
	soleMemberLockTimeout = time.Second
	// The pause between tries doubles. It starts short, since a hand-over mostly takes milliseconds.
	minTakeOverGap, maxTakeOverGap = 10 * time.Millisecond, 500 * time.Millisecond
)

// takeOver waits for the previous owner to let go, and then learns where to start. An owner frees the
// queue's lock only after saving its offset. takeOver reports false if ctx ends first.
func (q *queue) takeOver(ctx context.Context) bool {
	began := time.Now()
	for gap := minTakeOverGap; ; gap = min(2*gap, maxTakeOverGap) {
		free, err := q.lock(ctx, time.Since(began))
		if free {
			err = q.saveStart(ctx)
		}
		if ctx.Err() != nil {
			return false
		}
		q.noteRead(err)
		if free && err == nil {
			q.consumer.noteUnsaved(q.Queue, unsaved{})
			return true
		}
		if !wait.Sleep(ctx, gap) {
			return false
		}
	}
}

// lock tries for the queue's lock, and frees any that a departed member left behind. It reports
// whether reading may begin, which it may without the lock after a timeout.
func (q *queue) lock(ctx context.Context, waited time.Duration) (free bool, err error) {
	c := q.consumer
	q.session = c.brokers.Session(q.BrokerName)
	q.locked, err = c.brokers.Lock(ctx, q.Queue)
	if q.locked || err != nil {
		return q.locked, err
	}
	connected, err := c.brokers.MembersAt(ctx, q.BrokerName)
	if err != nil {
		return false, err
	}
	for _, id := range c.departed() {
		if !slices.Contains(connected, id) {
			err = errors.Join(err, c.brokers.Unlock(ctx, q.Queue, id))
		}
	}
	alone := slices.Equal(connected, []string{c.settings.clientID})
	return waited >= lockTimeout || alone && waited >= soleMemberLockTimeout, err
}

// saveStart saves the start before anything is read. Otherwise a new group that
// restarted while its first message was held would start again after that message.
func (q *queue) saveStart(ctx context.Context) error {
	start, err := q.start(ctx)
	if err != nil {
		return fmt.Errorf("can't learn where to start: %w", err)
	}
	return q.save(ctx, start)
}

// start returns the group's saved offset, or for a new group, the one that its options ask for.
func (q *queue) start(ctx context.Context) (int64, error) {
	c := q.consumer
	from := c.settings.from
	saved, found, err := c.brokers.SavedOffset(ctx, q.Queue, from == consumer.ConsumeFromTimestamp)
	switch {
	case err != nil || found:
		return c.resumeFrom(q.Queue, saved), err
	case from == consumer.ConsumeFromFirstOffset || q.subscription.isRetryTopic():
		return c.brokers.FirstOffset(ctx, q.Queue)
	case !c.brokers.HasMaster(q.BrokerName):
		return 0, fmt.Errorf("the master of %s is down, and its slave has no offset for the group; a guess could skip messages", q.BrokerName)
	case from == consumer.ConsumeFromTimestamp:
		return c.brokers.OffsetAt(ctx, q.Queue, c.settings.fromTime)
	default:
		// Not the queue's end as it is now: the queue may be new, or have been out of reach.
		return c.brokers.OffsetAt(ctx, q.Queue, c.group.startedAt)
	}
}
