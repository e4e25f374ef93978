package storetest

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/redisstore"
	"github.com/delayd/delayd/internal/testing/whole"
	"github.com/delayd/delayd/message"
)

const topic = "orders"

// fixture is a store with one shard, unless it is opened again, and a lease on that shard.
type fixture struct {
	*require.Assertions
	redisstore.View
	ctx       context.Context
	client    redis.UniversalClient
	namespace string
	lease     *redisstore.Lease
	// backlog is the number of messages in a test of a large backlog.
	backlog int
}

func newFixture(t *testing.T, backend Backend) *fixture {
	t.Helper()
	f := &fixture{Assertions: require.New(t), ctx: t.Context(), client: backend.Connect(t), backlog: cmp.Or(backend.Backlog, 20_000)}
	if backend.InMemory {
		f.backlog = 600
	}
	f.open(redisstore.Options{Shards: 1})
	return f
}

// open starts over in a new namespace.
func (f *fixture) open(options redisstore.Options) {
	f.namespace = message.NewID()
	options.Namespace = f.namespace
	var err error
	f.View, err = whole.Open(f.ctx, f.client, options)
	f.NoError(err)
	f.lease = f.acquire(0, time.Hour)
}

func (f *fixture) acquire(shard int, length time.Duration) *redisstore.Lease {
	lease, err := f.NewNode().Acquire(f.ctx, shard, length)
	f.NoError(err)
	f.NotNil(lease)
	return lease
}

// takeOver does what a new owner does after the old one has died, and returns how many messages it took back.
func (f *fixture) takeOver() int {
	f.NoError(f.lease.Release(f.ctx))
	f.lease = f.acquire(0, time.Hour)
	count, err := f.lease.Recover(f.ctx)
	f.NoError(err)
	return count
}

func (f *fixture) redisTime() time.Time {
	now, err := f.client.Time(f.ctx).Result()
	f.NoError(err)
	return now
}

// wait returns once Redis's clock has moved on by a duration.
func (f *fixture) wait(d time.Duration) {
	f.waitUntil(f.redisTime().Add(d))
}

// waitUntil returns once Redis's clock has reached a time.
func (f *fixture) waitUntil(t time.Time) {
	for now := f.redisTime(); now.Before(t); now = f.redisTime() {
		<-time.After(t.Sub(now))
	}
}

// past returns a due time that has passed. The fake clock starts in 2000.
func past(ms int) message.Due {
	return message.At(time.Date(1999, 1, 1, 0, 0, 0, 0, time.UTC).Add(time.Duration(ms) * time.Millisecond))
}

func due(id string) message.Message {
	return message.Message{ID: id, Topic: topic, Body: []byte("body of " + id), Due: past(0)}
}

func waiting(id string) message.Message {
	m := due(id)
	m.Due = message.After(time.Hour)
	return m
}

func keyed(m message.Message, orderKey string) message.Message {
	m.OrderKey = orderKey
	return m
}

// many returns due messages whose ids count down, so that their order is not that of their bytes.
func many(count int, orderKey string) []message.Message {
	messages := make([]message.Message, count)
	for i := range messages {
		messages[i] = keyed(due(fmt.Sprintf("%s%06d", orderKey, count-i)), orderKey)
	}
	return messages
}

// add submits new messages, and returns the status of the last.
func (f *fixture) add(messages ...message.Message) message.Status {
	var last message.Status
	for batch := range slices.Chunk(messages, message.MaxBatchMessages) {
		for _, result := range f.Submit(f.ctx, batch...) {
			f.NoError(result.Err)
			f.False(result.Duplicate, result.ID)
			last = result.Status
		}
	}
	return last
}

func (f *fixture) get(id string) message.Status {
	status, err := f.Get(f.ctx, message.ByID(id))
	f.NoError(err)
	return status
}

func (f *fixture) cancel(id string, options message.CancelOptions) message.Status {
	status, err := f.Cancel(f.ctx, message.ByID(id), options)
	f.NoError(err)
	f.Equal(message.Cancelled, status.State)
	return status
}

func (f *fixture) counts() message.Counts {
	stats, err := f.Stats(f.ctx)
	f.NoError(err)
	return stats.Counts
}

func (f *fixture) claimUpTo(count int) (*redisstore.Batch, redisstore.Next) {
	batch, next, err := f.lease.Claim(f.ctx, redisstore.ClaimRequest{Topic: topic, MaxMessages: count, MaxBytes: 1 << 20})
	f.NoError(err)
	return batch, next
}

// claim claims, and checks that exactly these ids come.
func (f *fixture) claim(ids ...string) *redisstore.Batch {
	batch, _ := f.claimUpTo(redisstore.MaxClaimMessages)
	f.Equal(ids, idsOf(batch))
	return batch
}

// settle gives the same settlement to the messages at the indexes, or to all.
func (f *fixture) settle(batch *redisstore.Batch, settlement redisstore.Settlement, indexes ...int) {
	var settlements []redisstore.Settlement
	for i := range batch.Messages {
		if settlement.Index = i; len(indexes) == 0 || slices.Contains(indexes, i) {
			settlements = append(settlements, settlement)
		}
	}
	_, err := batch.Settle(f.ctx, settlements...)
	f.NoError(err)
}

// drain claims until nothing is due, passes each batch on, and returns the ids in their order.
func (f *fixture) drain(each func(*redisstore.Batch)) (ids []string) {
	for {
		batch, next := f.claimUpTo(redisstore.MaxClaimMessages)
		if len(batch.Messages) > 0 {
			ids = append(ids, idsOf(batch)...)
			each(batch)
		} else if !isDue(next, f.Now()) {
			return ids
		}
	}
}

func isDue(next redisstore.Next, now time.Time) bool {
	return !next.Untried.IsZero() && !next.Untried.After(now) || !next.Retry.IsZero() && !next.Retry.After(now)
}

func (f *fixture) ackAll(batch *redisstore.Batch) { f.settle(batch, ack()) }

func ack() redisstore.Settlement     { return redisstore.Settlement{Action: redisstore.Ack} }
func release() redisstore.Settlement { return redisstore.Settlement{Action: redisstore.Release} }

func retry(delay time.Duration) redisstore.Settlement {
	return redisstore.Settlement{Action: redisstore.Retry, Delay: delay, Error: "it failed"}
}

func bury() redisstore.Settlement {
	return redisstore.Settlement{Action: redisstore.Bury, Reason: message.ReasonRefused, Error: "no thanks"}
}

func idsOf(batch *redisstore.Batch) (ids []string) {
	for _, d := range batch.Messages {
		ids = append(ids, d.ID)
	}
	return ids
}

func idsIn(messages []message.Message) (ids []string) {
	for _, m := range messages {
		ids = append(ids, m.ID)
	}
	return ids
}

// key returns the name of one of the only shard's keys.
func (f *fixture) key(name string) string {
	keys := f.keys(name)
	f.Len(keys, 1)
	return keys[0]
}

// keys returns the key of that name from each shard that has it.
func (f *fixture) keys(name string) []string {
	keys, err := f.client.Keys(f.ctx, f.namespace+":*:"+name).Result()
	f.NoError(err)
	return keys
}

// leftovers returns the namespace's keys, but for those that it has when empty, and those that Redis expires.
func (f *fixture) leftovers() []string {
	keys, err := f.client.Keys(f.ctx, f.namespace+":*").Result()
	f.NoError(err)
	return slices.DeleteFunc(keys, func(key string) bool {
		expires := f.client.PTTL(f.ctx, key).Val() != -1
		return expires || strings.HasSuffix(key, ":format") || strings.HasSuffix(key, ":meta")
	})
}
