package storetest

import (
	"maps"
	"slices"
	"time"

	"github.com/delayd/delayd/internal/redisstore"
	"github.com/delayd/delayd/message"
)

func nodeChecks() []check {
	return []check{
		{"a heartbeat has the living nodes, and who has each shard", heartbeatListsNodes},
		{"a heartbeat notices lost data, and marks the namespace again", heartbeatAfterLoss},
		{"after a hand-over the old owner settles, and the new one claims", handOver},
		{"a former owner that falls silent is fenced", silentFinisher},
		{"a node that wakes after its lease leaves a reused id alone", frozenOwner},
	}
}

func (f *fixture) heartbeat(node *redisstore.Node, aliveFor time.Duration) redisstore.Membership {
	membership, err := node.Heartbeat(f.ctx, aliveFor)
	f.NoError(err)
	return membership
}

func heartbeatListsNodes(f *fixture) {
	f.open(redisstore.Options{Shards: 3})
	stays, leaves, dies := f.NewNode(), f.NewNode(), f.NewNode()
	_, err := stays.Acquire(f.ctx, 1, time.Hour)
	f.NoError(err)
	_, err = dies.Acquire(f.ctx, 2, 20*time.Millisecond)
	f.NoError(err)
	f.heartbeat(dies, 20*time.Millisecond)
	f.heartbeat(leaves, time.Hour)
	f.Contains(f.heartbeat(stays, time.Hour).Nodes, leaves.ID())

	f.wait(20 * time.Millisecond)
	f.counts() // It brings the store's view of Redis's clock up to date.
	membership := f.heartbeat(leaves, 0)
	f.Equal([]string{stays.ID()}, slices.Collect(maps.Keys(membership.Nodes)))
	f.Equal(stays.ID(), membership.Shards[1].Node)
	f.WithinDuration(f.Now().Add(time.Hour), membership.Shards[1].Until, time.Minute)
	f.Equal(redisstore.ShardOwner{Known: true}, membership.Shards[2])
	f.Empty(membership.Emptied)
}

func heartbeatAfterLoss(f *fixture) {
	node, format := f.NewNode(), f.namespace+":format"
	f.heartbeat(node, time.Hour)
	f.NoError(f.client.Del(f.ctx, f.key("meta")).Err())
	f.NoError(f.client.Del(f.ctx, format).Err())
	f.acquire(0, time.Hour)
	f.Equal([]int{0}, f.heartbeat(node, time.Hour).Emptied, "though another node was there first")
	f.Empty(f.heartbeat(node, time.Hour).Emptied)
	f.Equal("2 1", f.client.Get(f.ctx, format).Val())

	for mark, want := range map[string]error{"2 16": redisstore.ErrShardCount, "3 1": redisstore.ErrNewerFormat} {
		f.NoError(f.client.Set(f.ctx, format, mark, 0).Err())
		_, err := node.Heartbeat(f.ctx, time.Hour)
		f.ErrorIs(err, want)
	}
}

func handOver(f *fixture) {
	f.add(keyed(due("first"), "k"), due("unsettled"))
	old, batch := f.lease, f.claim("first", "unsettled")
	f.add(keyed(due("second"), "k"), due("other"))
	f.NoError(old.HandOver(f.ctx))
	_, _, err := old.Claim(f.ctx, redisstore.ClaimRequest{Topic: topic, MaxMessages: 1})
	f.ErrorIs(err, redisstore.ErrLeaseLost)

	f.lease = f.acquire(0, time.Hour)
	f.Zero(f.takeBack())
	f.ackAll(f.claim("other"))
	f.settle(batch, ack(), 0)
	f.False(f.get("first").MaybeSent)
	f.ackAll(f.claim("second"))

	f.NoError(old.Release(f.ctx))
	f.Equal(1, f.takeBack())
	f.claim("unsettled")
}

func silentFinisher(f *fixture) {
	f.NoError(f.lease.Release(f.ctx))
	f.add(due("x"))
	const length = time.Second
	old := f.acquire(0, length)
	f.lease = old
	batch := f.claim("x")
	f.NoError(old.HandOver(f.ctx))
	f.lease = f.acquire(0, time.Hour)

	f.wait(length)
	f.Equal(1, f.takeBack())
	f.NoError(old.HandOver(f.ctx))
	_, err := batch.Settle(f.ctx, bury())
	f.ErrorIs(err, redisstore.ErrLeaseLost)
	f.claim("x")
}

func frozenOwner(f *fixture) {
	f.add(due("x"))
	batch := f.claim("x")
	f.takeOver()
	f.ackAll(f.claim("x"))
	reused, _, err := f.Replace(f.ctx, waiting("x"))
	f.NoError(err)

	for _, settlement := range []redisstore.Settlement{ack(), retry(0), bury(), release()} {
		_, err := batch.Settle(f.ctx, settlement)
		f.ErrorIs(err, redisstore.ErrLeaseLost)
	}
	f.Equal(reused, f.get("x"))
	f.Equal(message.Counts{Scheduled: 1}, f.counts())
}

// takeBack does what an owner does at each renewal, and returns how many messages it took back.
func (f *fixture) takeBack() int {
	_, err := f.lease.Renew(f.ctx, 0)
	f.NoError(err)
	count, err := f.lease.Recover(f.ctx)
	f.NoError(err)
	return count
}
