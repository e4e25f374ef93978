package storetest

import (
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/delayd/delayd/internal/redisstore"
	"github.com/delayd/delayd/internal/testing/whole"
	"github.com/delayd/delayd/message"
)

func quotaChecks() []check {
	return []check{
		{"a topic at its quota refuses only what would add to it", waitingQuota},
		{"calls that add nothing take no room from those that do", quotaUnderDebounce},
		{"concurrent submits don't pass a quota", quotaUnderRush},
		{"a quota counts what other nodes have stored", sharedQuota},
		{"a topic's longest delay holds for every way to set a time", delayQuota},
		{"the number of topics is bounded", topicBound},
	}
}

func withQuota(quota redisstore.Quota) redisstore.Options {
	return redisstore.Options{Shards: 4, Quota: func(name string) redisstore.Quota { return map[string]redisstore.Quota{topic: quota}[name] }}
}

func on(name string, m message.Message) message.Message {
	m.Topic = name
	return m
}

func waitingQuota(f *fixture) {
	f.open(withQuota(redisstore.Quota{MaxWaiting: 3}))
	f.add(waiting("a"), waiting("b"))
	results := f.Submit(f.ctx, waiting("a"), waiting("c"), waiting("d"), waiting("b"), on("other", waiting("e")))
	f.True(results[0].Duplicate)
	f.NoError(results[1].Err, "the duplicate took no room")
	f.ErrorIs(results[2].Err, message.ErrQuota)
	f.True(results[3].Duplicate, "a retry learns that it was accepted")
	f.NoError(results[4].Err)

	_, _, err := f.Replace(f.ctx, waiting("a"))
	f.NoError(err)
	_, _, err = f.Replace(f.ctx, waiting("d"))
	f.ErrorIs(err, message.ErrQuota)
	f.Equal(4, f.counts().Scheduled)

	f.cancel("a", message.CancelOptions{})
	f.add(waiting("d"))
}

func quotaUnderDebounce(f *fixture) {
	f.open(withQuota(redisstore.Quota{MaxWaiting: 8}))
	known := []message.Message{waiting("a"), waiting("b"), waiting("c"), waiting("d")}
	f.add(known...)
	var group errgroup.Group
	for _, m := range known {
		group.Go(func() error { return f.Submit(f.ctx, known...)[0].Err })
		group.Go(func() error {
			_, _, err := f.Replace(f.ctx, m)
			return err
		})
		group.Go(func() error { return f.Submit(f.ctx, waiting("new "+m.ID))[0].Err })
	}
	f.NoError(group.Wait())
}

func quotaUnderRush(f *fixture) {
	f.open(withQuota(redisstore.Quota{MaxWaiting: 5}))
	var group errgroup.Group
	for _, m := range many(20, "") {
		group.Go(func() error { return f.Submit(f.ctx, m)[0].Err })
	}
	f.ErrorIs(group.Wait(), message.ErrQuota)
	f.Equal(5, f.counts().Scheduled)
}

func sharedQuota(f *fixture) {
	f.open(withQuota(redisstore.Quota{MaxWaiting: 3}))
	f.add(waiting("a"))
	other, err := whole.Open(f.ctx, f.client, redisstore.Options{Namespace: f.namespace})
	f.NoError(err)
	f.NoError(other.Submit(f.ctx, waiting("b"), waiting("c"))[1].Err)
	f.wait(time.Second)
	f.ErrorIs(f.Submit(f.ctx, waiting("d"))[0].Err, message.ErrQuota)
}

func delayQuota(f *fixture) {
	f.open(withQuota(redisstore.Quota{MaxDelay: time.Hour}))
	f.add(waiting("x"))
	for _, tooFar := range []message.Due{message.After(time.Hour + time.Millisecond), message.At(f.Now().Add(2 * time.Hour))} {
		m := message.Message{ID: "y", Topic: topic, Due: tooFar}
		_, _, replaceErr := f.Replace(f.ctx, m)
		_, rescheduleErr := f.Reschedule(f.ctx, message.ByID("x"), tooFar)
		for _, err := range []error{f.Submit(f.ctx, m)[0].Err, replaceErr, rescheduleErr} {
			var invalid *message.InvalidError
			f.ErrorAs(err, &invalid)
			f.Contains(invalid.Detail, "max-delay")
		}
		f.add(message.Message{Topic: "other", Due: tooFar})
	}
}

func topicBound(f *fixture) {
	f.open(redisstore.Options{Shards: 4, MaxTopics: 2})
	f.add(on("one", waiting("a")), on("two", waiting("b")))
	f.ErrorIs(f.Submit(f.ctx, on("three", waiting("c")))[0].Err, message.ErrQuota)

	other, err := whole.Open(f.ctx, f.client, redisstore.Options{Namespace: f.namespace, MaxTopics: 2})
	f.NoError(err)
	f.ErrorIs(other.Submit(f.ctx, on("three", waiting("c")))[0].Err, message.ErrQuota)
	f.NoError(other.Submit(f.ctx, on("two", waiting("d")))[0].Err)

	f.cancel("a", message.CancelOptions{})
	f.wait(time.Second)
	f.add(on("three", waiting("c")))
}
