package storetest

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/delayd/delayd/internal/intake/topicset"
	"github.com/delayd/delayd/internal/redisstore"
	"github.com/delayd/delayd/internal/redisstore/export"
	"github.com/delayd/delayd/internal/redisstore/record"
	"github.com/delayd/delayd/internal/redisstore/schedules"
	"github.com/delayd/delayd/internal/testing/whole"
	"github.com/delayd/delayd/message"
	"github.com/delayd/delayd/scheduler/cron"
)

func scheduleChecks() []check {
	return []check{
		{"a tick is made once, by whoever took its schedule", tickOnce},
		{"a tick passes a message that has its id, but not a remembered cancel", tickObstacles},
		{"a schedule that was taken before an edit or a delete makes no tick", staleTick},
		{"an edit, a pause and a delete withdraw the ticks that were made ahead", withdrawTicks},
		{"a schedule follows its order key from shard to shard", moveSchedule},
		{"editors that race leave one schedule", raceEditors},
		{"schedules are listed by name, in pages", listSchedules},
		{"a scope hides other topics' schedules", scopedSchedules},
		{"a scope's pages and cursors show nothing of other topics' schedules", scopedSchedulePages},
		{"a corrupt schedule can be seen, exported, replaced and deleted", corruptSchedule},
		{"schedules move with an export, and an import changes none", importSchedules},
	}
}

func (f *fixture) table() *cron.Table { return cron.New(f.View, cron.Options{}) }

func hourly(name, orderKey string) message.Schedule {
	return message.Schedule{Name: name, Cron: "@every 1h", Message: message.Message{Topic: topic, Body: []byte("tick"), OrderKey: orderKey}}
}

func (f *fixture) put(schedule message.Schedule) message.ScheduleStatus {
	status, _, err := f.table().Put(f.ctx, schedule)
	f.NoError(err)
	return status
}

func (f *fixture) getSchedule(name string) message.ScheduleStatus {
	status, err := f.table().Get(f.ctx, name)
	f.NoError(err)
	return status
}

// takeSchedule makes a schedule due, and takes it.
func (f *fixture) takeSchedule(name string) *record.Schedule {
	_, err := f.EditSchedule(f.ctx, name, func(old *record.Schedule, now time.Time) (*record.Schedule, error) {
		sc := *old
		sc.Next = now.Truncate(time.Millisecond)
		return &sc, nil
	})
	f.NoError(err)
	taken := f.takeSchedules()
	f.Len(taken, 1)
	return taken[0]
}

func (f *fixture) takeSchedules() (taken []*record.Schedule) {
	for shard := range f.Shards() {
		due, err := f.TakeSchedules(f.ctx, shard, time.Second)
		f.NoError(err)
		taken = append(taken, due.Schedules...)
	}
	return taken
}

// tickAt makes a tick, whatever its time, and leaves the schedule due again.
func (f *fixture) tickAt(sc *record.Schedule, at time.Time) {
	f.NoError(f.Tick(f.ctx, []schedules.Step{{Schedule: sc, Tick: at, Next: sc.Next}}))
}

func tickOnce(f *fixture) {
	f.open(redisstore.Options{Shards: 5})
	f.put(hourly("a:1", ""))
	taken := f.takeSchedule("a:1")
	f.Empty(f.takeSchedules(), "it is kept from others")
	f.tickAt(taken, taken.Next)

	status := f.getSchedule("a:1")
	f.Equal(fmt.Sprint("schedule:a:1:1:", taken.Next.UnixMilli()), status.LastRunID)
	made := f.get(status.LastRunID)
	f.Equal(taken.Next, made.DueAt)
	f.Equal("tick", string(made.Body))
	f.Len(f.deliverAll(f.leases(), topic), 1)

	// With no receipt left to catch it, a node that was frozen makes the tick again.
	f.NoError(f.client.Del(f.ctx, f.key("records")).Err())
	f.tickAt(taken, taken.Next)
	f.Zero(f.counts())
	f.Equal(1, f.getSchedule("a:1").Runs)
}

func tickObstacles(f *fixture) {
	schedule := hourly("s", "key")
	schedule.Message.Flag = -7
	f.put(schedule)
	taken := f.takeSchedule("s")
	at := func(n int) time.Time { return taken.Next.Add(time.Duration(n-10) * time.Second) }
	id := func(version, n int) string { return fmt.Sprintf("schedule:s:%d:%d", version, at(n).UnixMilli()) }
	for n, on := range []string{"other", topic, topic} {
		m := message.Message{ID: id(1, n), Topic: on, OrderKey: "key", Body: []byte("no tick"), Due: message.After(time.Hour)}
		f.NoError(f.Submit(f.ctx, m)[0].Err)
	}
	_, err := f.Cancel(f.ctx, message.ByID(id(1, 2)), message.CancelOptions{})
	f.NoError(err)
	_, err = f.Cancel(f.ctx, message.ByID(id(1, 3)), message.CancelOptions{Remember: time.Hour})
	f.NoError(err)

	for n, sc := 0, taken; n < 4; n, sc = n+1, f.takeSchedules()[0] {
		f.tickAt(sc, at(n))
	}
	sent := f.deliverAll(f.leases(), topic)
	f.Equal(map[string][]string{"key": {id(1, 0), id(2, 1), id(1, 2)}}, idsByKey(sent))
	f.Equal(schedule.Message.Flag, sent[0].Flag)
	f.Equal(message.Counts{Scheduled: 2}, f.counts(), "the other messages still wait")
}

func staleTick(f *fixture) {
	f.put(hourly("s", ""))
	taken := f.takeSchedule("s")
	edited := hourly("s", "")
	edited.Message.Tag = "new"
	f.put(edited)
	f.tickAt(taken, taken.Next)

	taken = f.takeSchedule("s")
	_, err := f.table().Delete(f.ctx, "s")
	f.NoError(err)
	f.tickAt(taken, taken.Next)
	f.Empty(f.leftovers())
}

func withdrawTicks(f *fixture) {
	put := func(s message.Schedule) (message.ScheduleStatus, error) {
		status, _, err := f.table().Put(f.ctx, s)
		return status, err
	}
	for name, change := range map[string]func(message.Schedule) (message.ScheduleStatus, error){
		"pause":  func(s message.Schedule) (message.ScheduleStatus, error) { return f.table().Pause(f.ctx, s.Name) },
		"delete": func(s message.Schedule) (message.ScheduleStatus, error) { return f.table().Delete(f.ctx, s.Name) },
		"edit": func(s message.Schedule) (message.ScheduleStatus, error) {
			s.Message.Topic = "other"
			return put(s)
		},
		"move": func(s message.Schedule) (message.ScheduleStatus, error) {
			s.Message.OrderKey = "on another shard"
			return put(s)
		},
	} {
		f.open(redisstore.Options{Shards: 5})
		schedule := hourly("s", "key")
		schedule.Message.Body, schedule.Message.TTL = make([]byte, 5000), time.Hour
		ahead := f.put(schedule).Next
		taken := f.takeSchedule("s")
		f.tickAt(taken, taken.Next)
		f.tickAt(f.takeSchedules()[0], ahead[0])
		f.tickAt(f.takeSchedules()[0], ahead[1])
		f.Equal(3, f.counts().Scheduled)
		f.Equal(ahead, f.getSchedule("s").Next, "a tick is still to come until its time")

		status, err := change(schedule)
		f.NoError(err, name)
		f.Equal(1, status.Runs, name)
		f.Equal(message.Counts{Scheduled: 1, Due: 1}, f.counts(), name)
		if name == "edit" || name == "move" {
			f.Equal(ahead, status.Next, "the new version makes them")
		}
		f.Len(f.deliverAll(f.leases(), topic), 1)
		f.Empty(slices.Concat(f.keys("bodies"), f.keys("deadlines"), f.keys("keyed"), f.keys("topics")), name)
	}
}

func moveSchedule(f *fixture) {
	f.open(redisstore.Options{Shards: 5})
	shards := map[string]bool{}
	for i, key := range []string{"", "a", "b", "c", "d", ""} {
		f.Equal(i+1, f.put(hourly("s", key)).Version)
		shards[f.key("schedules")] = true
		taken := f.takeSchedule("s")
		f.NoError(f.Tick(f.ctx, []schedules.Step{{Schedule: taken, Tick: taken.Next}}))
		_, err := f.Get(f.ctx, message.Ref{ID: f.getSchedule("s").LastRunID, OrderKey: key})
		f.NoError(err, "a tick is in the shard of its key")
	}
	f.Greater(len(shards), 2)
}

func raceEditors(f *fixture) {
	f.open(redisstore.Options{Shards: 5})
	var editors sync.WaitGroup
	errs := make([]error, 8)
	for i := range errs {
		other, err := whole.Open(f.ctx, f.client, redisstore.Options{Namespace: f.namespace})
		f.NoError(err)
		editors.Go(func() {
			_, _, errs[i] = cron.New(other, cron.Options{}).Put(f.ctx, hourly("s", fmt.Sprint("key", i)))
		})
	}
	editors.Wait()
	f.NoError(errors.Join(errs...))
	f.Len(f.keys("schedules"), 1)
	f.Len(f.keys("upcoming"), 1)
	f.Empty(f.keys("retake"))
}

func (f *fixture) scheduleNames(ctx context.Context, limit int) (names []string, pages int) {
	for cursor := ""; pages == 0 || cursor != ""; pages++ {
		page, err := f.table().List(ctx, limit, cursor)
		f.NoError(err)
		for _, status := range page.Schedules {
			names = append(names, status.Name)
		}
		cursor = page.NextCursor
	}
	return names, pages
}

func listSchedules(f *fixture) {
	f.open(redisstore.Options{Shards: 2})
	want := []string{"(", "+", "-", "50%", "[a", "a/b", "a{b}c", "b", "订单 7"}
	for _, name := range slices.Backward(want) {
		f.put(hourly(name, ""))
	}
	for limit, wantPages := range map[int]int{0: 1, 1: 9, 4: 3, 9: 1} {
		names, pages := f.scheduleNames(f.ctx, limit)
		f.Equal(want, names)
		f.Equal(wantPages, pages, limit)
	}
	var invalid *message.InvalidError
	_, err := f.table().List(f.ctx, 1, "not a cursor")
	f.ErrorAs(err, &invalid)
	_, err = f.table().List(f.ctx, message.MaxPageSize+1, "")
	f.ErrorAs(err, &invalid)
}

func scopedSchedules(f *fixture) {
	f.put(hourly("theirs", ""))
	ours := hourly("ours", "")
	ours.Message.Topic = "mine"
	f.put(ours)
	f.View = f.Within(topicset.Of("mine"))
	ctx, table := f.ctx, f.table()

	names, _ := f.scheduleNames(ctx, 1)
	f.Equal([]string{"ours"}, names)
	for _, call := range []func(context.Context, string) (message.ScheduleStatus, error){table.Get, table.Pause, table.Resume, table.Delete} {
		_, err := call(ctx, "theirs")
		f.ErrorIs(err, message.ErrNotFound)
	}
	_, err := table.RunNow(ctx, "theirs")
	f.ErrorIs(err, message.ErrNotFound)
	ours.Name = "theirs"
	_, _, err = table.Put(ctx, ours)
	f.ErrorIs(err, message.ErrConflict)
	f.View = f.Within(topicset.All())
	f.Equal(topic, f.getSchedule("theirs").Message.Topic)
}

func scopedSchedulePages(f *fixture) {
	pagesOf := func(limit int) (pages []string) {
		for cursor := ""; len(pages) == 0 || cursor != ""; {
			// Any node can go on from another's cursor.
			node, err := whole.Open(f.ctx, f.client, redisstore.Options{Namespace: f.namespace})
			f.NoError(err)
			page, err := cron.New(node.Within(topicset.Of("mine")), cron.Options{}).List(f.ctx, limit, cursor)
			f.NoError(err)
			cursor = page.NextCursor
			position, err := base64.RawURLEncoding.DecodeString(cursor)
			f.NoError(err)
			f.NotContains(string(position), "secret")
			pages = append(pages, fmt.Sprint(len(page.Schedules), " ", cursor))
			f.Less(len(pages), 10, "the pages end")
		}
		return pages
	}
	for _, name := range []string{"b", "d", "f"} {
		ours := hourly(name, "")
		ours.Message.Topic = "mine"
		f.put(ours)
	}
	alone := [][]string{pagesOf(1), pagesOf(2), pagesOf(3)}
	for _, name := range []string{"a secret", "c secret", "e secret", "g secret"} {
		f.put(hourly(name, ""))
	}
	beside := [][]string{pagesOf(1), pagesOf(2), pagesOf(3)}
	f.Equal(alone, beside)

	for i := range 200 { // These are more than one call reads.
		theirs := hourly(fmt.Sprint("c secret ", i), "")
		theirs.Message.Body = make([]byte, message.MaxScheduleBodyBytes)
		f.put(theirs)
	}
	f.Greater(len(pagesOf(100)), 1)
	f.View = f.Within(topicset.Of("mine"))
	names, _ := f.scheduleNames(f.ctx, 100)
	f.Equal([]string{"b", "d", "f"}, names)
	var invalid *message.InvalidError
	_, err := cron.New(f.Within(topicset.Of("mine")), cron.Options{}).List(f.ctx, 1, base64.RawURLEncoding.EncodeToString(make([]byte, 108)))
	f.ErrorAs(err, &invalid)
}

func corruptSchedule(f *fixture) {
	for _, name := range []string{"deleted", "junk", "replaced", "sound"} {
		f.put(hourly(name, ""))
		f.NoError(f.client.ZAdd(f.ctx, f.key("upcoming"), redis.Z{Score: 1, Member: name}).Err())
	}
	f.NoError(f.client.HSet(f.ctx, f.key("schedules"), "junk", "x", "replaced", strings.Repeat("x", 20)).Err())
	f.NoError(f.client.HDel(f.ctx, f.key("schedules"), "deleted").Err())

	due, err := f.TakeSchedules(f.ctx, 0, time.Second)
	f.ErrorContains(err, `schedule "junk": its record in redis is damaged`)
	f.Len(due.Schedules, 1)
	f.Contains(f.getSchedule("junk").LastError, "damaged")
	f.Contains(f.exportAll(), export.Entry(&export.Corrupt{Schedule: "junk"}))
	f.Len(f.put(hourly("replaced", "")).Next, 5)
	for _, name := range []string{"junk", "replaced", "sound"} {
		_, err = f.table().Delete(f.ctx, name)
		f.NoError(err)
	}
	f.Empty(f.leftovers())
}

func importSchedules(f *fixture) {
	f.open(redisstore.Options{Shards: 2})
	names := []string{"edited", "keyed", "paused", "ticked"}
	for _, name := range names {
		f.put(hourly(name, map[string]string{"keyed": "key"}[name]))
	}
	_, err := f.table().Pause(f.ctx, "paused")
	f.NoError(err)
	next := f.getSchedule("ticked").Next
	f.NoError(f.Tick(f.ctx, []schedules.Step{{Schedule: f.takeSchedule("ticked"), Tick: next[0], Next: next[1]}}))
	before, err := f.table().List(f.ctx, 0, "")
	f.NoError(err)

	entries := f.exportAll()
	f.moveTo(redisstore.Options{Shards: 7}, entries)
	after, err := f.table().List(f.ctx, 0, "")
	f.NoError(err)
	f.Equal(before, after)
	f.Equal(1, f.counts().Scheduled)
	_, err = f.table().Delete(f.ctx, "ticked")
	f.NoError(err)
	f.Zero(f.counts(), "its tick has moved with it, and is withdrawn")

	f.put(hourly("edited", "another key"))
	f.Equal(map[export.Outcome]int{export.AlreadyThere: 5}, f.restore("move", entries))
	f.Equal(2, f.getSchedule("edited").Version)
	left, _ := f.scheduleNames(f.ctx, 0)
	f.Equal(names[:3], left)

	f.open(redisstore.Options{Shards: 3})
	f.wait(2 * time.Millisecond)
	f.put(hourly("keyed", ""))
	f.Equal(map[export.Outcome]int{export.Imported: 4, export.LeftOut: 1}, f.restore("move", entries))
	f.Empty(f.getSchedule("keyed").Message.OrderKey)
}
