package storetest

import (
	"time"

	"github.com/delayd/delayd/internal/intake/topicset"
	"github.com/delayd/delayd/message"
	"github.com/delayd/delayd/scheduler/cron"
)

func scopeChecks() []check {
	return []check{
		{"an empty scope sees and changes nothing", func(f *fixture) { outsideScope(f, topicset.Set{}, "", topic) }},
		{"a named topic outside the scope is as good as absent", func(f *fixture) { outsideScope(f, topicset.Of("other*"), topic) }},
		{"a topic that a scope leaves out is as good as absent", func(f *fixture) { outsideScope(f, topicset.All().Without(topic), topic) }},
	}
}

// outsideScope makes every call of a view that lacks the topic, naming each of the given topics in turn.
func outsideScope(f *fixture, scope topicset.Set, named ...string) {
	f.add(due("dead"))
	f.settle(f.claim("dead"), bury())
	live := f.add(waiting("live"))
	f.cancel("remembered", message.CancelOptions{Remember: time.Hour})
	f.put(hourly("hourly", ""))
	_, err := f.Limit(f.ctx, topic, 5)
	f.NoError(err)
	before, view := f.exportAll(), f.Within(scope)

	for _, name := range named {
		for _, id := range []string{"live", "dead", "remembered", "unused"} {
			target := message.Ref{ID: id, Topic: name, AnyKey: true}
			f.ErrorIs(errOf(view.Get(f.ctx, target)), message.ErrNotFound, id)
			f.ErrorIs(errOf(view.Reschedule(f.ctx, target, message.After(0))), message.ErrNotFound, id)
			f.ErrorIs(errOf(view.Cancel(f.ctx, target, message.CancelOptions{})), message.ErrNotFound, id)
			f.ErrorIs(errOf(view.Cancel(f.ctx, target, message.CancelOptions{Remember: 2 * time.Hour})), message.ErrNotFound, id)
		}
		f.Zero(must(view.CancelIDs(f.ctx, []string{"live", "remembered"}, message.BulkOptions{Topic: name}))(f).Matched)
		f.Empty(must(view.List(f.ctx, message.Query{Topic: name}))(f).Messages)
		f.Zero(must(view.Forecast(f.ctx, name, time.Minute, 1))(f).Later)
	}
	f.ErrorIs(errOf(view.CancelExactly(f.ctx, live)), message.ErrNotFound)
	f.Zero(must(view.CancelMatching(f.ctx, message.Query{Topic: topic}, message.BulkOptions{}))(f).Matched)
	stats := must(view.Stats(f.ctx))(f)
	f.Zero(stats.Counts)
	f.Empty(stats.Controls)
	dead, _, err := view.CountDead(f.ctx, topic, "")
	f.NoError(err)
	f.Empty(dead)
	f.Zero(must(view.Redrive(f.ctx, topic))(f))
	f.Zero(must(view.Purge(f.ctx, topic))(f))

	table := cron.New(view, cron.Options{})
	f.ErrorIs(errOf(table.Get(f.ctx, "hourly")), message.ErrNotFound)
	f.ErrorIs(errOf(table.Delete(f.ctx, "hourly")), message.ErrNotFound)
	f.Empty(must(table.List(f.ctx, 0, ""))(f).Schedules)

	_, _, replaceErr := view.Replace(f.ctx, waiting("live"))
	_, _, putErr := table.Put(f.ctx, hourly("new", ""))
	for _, err := range []error{
		view.Submit(f.ctx, waiting("new"))[0].Err, replaceErr, putErr,
		errOf(view.Pause(f.ctx, topic)), errOf(view.Resume(f.ctx, topic)), errOf(view.Limit(f.ctx, topic, 0)),
	} {
		f.ErrorContains(err, "not among the caller's topics")
	}
	f.Equal(before, f.exportAll())
}

func errOf[T any](_ T, err error) error { return err }

// must returns a function that gives a call's result, or fails the test with its error.
func must[T any](result T, err error) func(*fixture) T {
	return func(f *fixture) T {
		f.NoError(err)
		return result
	}
}
