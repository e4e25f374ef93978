package storetest

import (
	"fmt"
	"math"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/delayd/delayd/internal/redisstore"
	"github.com/delayd/delayd/internal/testing/whole"
	"github.com/delayd/delayd/message"
)

func controlChecks() []check {
	return []check{
		{"a paused topic takes messages and gives none", pauseHolds},
		{"a limit lets a claim take only what its permits allow", limitMeters},
		{"changes of different topics' controls don't get in each other's way", controlsAreApart},
		{"concurrent changes of a control end the same on every shard", controlsConverge},
	}
}

func (f *fixture) controlled(control message.Control, err error) message.Control {
	f.NoError(err)
	return control
}

func (f *fixture) controls() map[string]message.Control {
	controls, err := f.Controls(f.ctx)
	f.NoError(err)
	return controls
}

func pauseHolds(f *fixture) {
	f.add(due("retry"))
	batch := f.claim("retry")
	f.Equal(message.Control{Paused: true}, f.controlled(f.Pause(f.ctx, topic)))
	f.settle(batch, retry(0))
	f.add(due("fresh"))

	batch, next := f.claimUpTo(10)
	f.Empty(batch.Messages)
	f.Zero(next)
	shardStatus, err := f.lease.Renew(f.ctx, time.Hour)
	f.NoError(err)
	f.Empty(shardStatus.Topics, "it costs its poller nothing")
	f.Equal(message.Counts{Scheduled: 2, Due: 2}, f.counts())
	f.Equal(map[string]message.Control{topic: {Paused: true}}, f.controls())

	f.Zero(f.controlled(f.Resume(f.ctx, topic)))
	f.Empty(f.controls())
	f.claim("retry", "fresh")
}

func limitMeters(f *fixture) {
	for _, rate := range []float64{-1, 0.001, 2e6, math.NaN(), math.Inf(1)} {
		_, err := f.Limit(f.ctx, topic, rate)
		f.ErrorContains(err, "per_second")
	}
	f.add(due("a"), due("b"), due("c"))
	f.controlled(f.Pause(f.ctx, topic))
	f.Equal(message.Control{Paused: true, PerSecond: 0.01}, f.controlled(f.Limit(f.ctx, topic, 0.01)))
	f.Equal(message.Control{PerSecond: 0.01}, f.controlled(f.Resume(f.ctx, topic)))

	batch, _ := f.claimUpTo(10)
	f.Len(batch.Messages, 1, "the first permit holds at once, even if its request is replayed")
	for range 2 {
		more, next := f.claimUpTo(10)
		f.Empty(more.Messages)
		f.WithinDuration(f.Now().Add(100*time.Second), next.Untried, 30*time.Second, "however often it asks")
	}

	f.Zero(f.controlled(f.Limit(f.ctx, topic, 0)))
	f.Len(f.drain(f.ackAll), 3-len(batch.Messages))
}

func controlsAreApart(f *fixture) {
	const shards, topics = 4, 64
	f.open(redisstore.Options{Shards: shards})
	var group errgroup.Group
	for i := range topics {
		group.Go(func() error {
			_, err := f.Pause(f.ctx, fmt.Sprint("topic-", i))
			return err
		})
	}
	f.NoError(group.Wait())
	versions := 0
	for _, key := range f.keys("meta") {
		count, _ := f.client.HGet(f.ctx, key, "controls").Int()
		versions += count
	}
	f.Equal(topics, versions, "none had to go round again")
	for _, key := range f.keys("controls") {
		f.EqualValues(topics, f.client.HLen(f.ctx, key).Val())
	}
}

func controlsConverge(f *fixture) {
	const shards = 4
	f.open(redisstore.Options{Shards: shards})
	other, err := whole.Open(f.ctx, f.client, redisstore.Options{Namespace: f.namespace})
	f.NoError(err)
	for round := range 10 {
		name := fmt.Sprint("topic-", round%3)
		var errs [4]error
		var group sync.WaitGroup
		group.Go(func() { _, errs[0] = f.Pause(f.ctx, name) })
		group.Go(func() { _, errs[1] = other.Resume(f.ctx, name) })
		group.Go(func() { _, errs[2] = other.Limit(f.ctx, name, float64(round%2)) })
		group.Go(func() { _, errs[3] = f.Pause(f.ctx, fmt.Sprint("bystander-", round)) })
		group.Wait()
		f.Zero(errs)

		f.Len(f.keys("controls"), shards)
		for _, topic := range []string{name, fmt.Sprint("bystander-", round)} {
			states := map[string]bool{}
			for _, key := range f.keys("controls") {
				var paused, rate string
				_, _ = fmt.Sscan(f.client.HGet(f.ctx, key, topic).Val(), &paused, &rate) // No entry is a state too.
				states[paused+" "+rate] = true
			}
			f.Len(states, 1)
		}
		f.InDelta(round%2, f.controls()[name].PerSecond, 0)
	}
}
