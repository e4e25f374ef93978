package storetest

import (
	"strings"
	"time"

	"github.com/delayd/delayd/internal/intake/topicset"
	"github.com/delayd/delayd/internal/redisstore"
	"github.com/delayd/delayd/internal/testing/messagetest"
	"github.com/delayd/delayd/message"
)

func fieldChecks() []check {
	return []check{
		{"every field is stored, exported, imported and delivered", everyFieldTravels},
		{"every field of a schedule reaches its ticks", everyFieldTicks},
		{"a submit that differs in any field but the room, source id or queue is no duplicate", everyFieldIsCompared},
		{"what only a broker forbids is carried whole, and can be searched for", unusualText},
		{"a schedule keeps a later release's field until it is defined anew", laterScheduleField},
		{"an exact cancel leaves alone a later message with the id", cancelExactly},
	}
}

func everyFieldTravels(f *fixture) {
	m := messagetest.Full()
	m.Topic, m.TTL, m.Due = topic, message.MaxDelay, past(0)
	f.Empty(messagetest.Diff(m, f.add(m).Message))
	f.moveTo(redisstore.Options{Shards: 1}, f.exportAll())
	f.settle(f.claim(m.ID), release())
	f.settle(f.claim(m.ID), retry(0))
	f.wait(2 * time.Millisecond)
	f.Empty(messagetest.Diff(m, f.claim(m.ID).Messages[0].Message))
}

func everyFieldTicks(f *fixture) {
	schedule := hourly("full", "")
	schedule.Message = messagetest.FullTick()
	f.put(schedule)
	taken := f.takeSchedule("full")
	f.tickAt(taken, taken.Next)
	f.Equal([]string{"ID", "Due"}, messagetest.Diff(schedule.Message, f.get(f.getSchedule("full").LastRunID).Message))
}

func everyFieldIsCompared(f *fixture) {
	m := messagetest.Full()
	f.add(m)
	for _, field := range messagetest.Fields() {
		switch result := f.Submit(f.ctx, messagetest.Vary(m, field))[0]; field {
		case "ID", "Topic", "OrderKey": // They name another message.
			f.NoError(result.Err, field)
			f.False(result.Duplicate, field)
		case "Room", "SourceID", "Queue":
			f.True(result.Duplicate, field)
		default:
			f.ErrorIs(result.Err, message.ErrConflict, field)
		}
	}
}

func unusualText(f *fixture) {
	m := message.Message{
		ID: "odd", Topic: "orders.created", Due: past(0), Tag: " a || b ", Keys: []string{"two words"},
		Properties: map[string]string{"empty": "", "\x01\x02": "\x00\x01\x02", "UNIQ_KEY": "x", "DELAY": "3"},
	}
	f.add(m)
	f.True(f.Submit(f.ctx, m)[0].Duplicate)
	f.moveTo(redisstore.Options{Shards: 1}, f.exportAll())
	for _, query := range []message.Query{{Topic: m.Topic}, {Tag: m.Tag}, {Key: "two words"}, {Search: "o w"}} {
		f.Equal([]string{m.ID}, f.listIDs(query), query)
	}
	f.Empty(messagetest.Diff(m, f.deliverAll([]*redisstore.Lease{f.lease}, m.Topic)[0].Message))

	// The dot in a pattern stands only for itself.
	must(f.Within(topicset.Of("orders.*")).Cancel(f.ctx, message.ByID("late"), message.CancelOptions{Remember: time.Hour}))(f)
	m.ID = "late"
	f.Equal(message.Cancelled, f.Submit(f.ctx, m)[0].State)
	m.Topic = "orders-created"
	f.add(m)

	schedule := hourly("odd", "")
	m.ID, m.Due = "", message.Due{}
	schedule.Message = m
	f.put(schedule)
	f.Empty(messagetest.Diff(m, f.getSchedule("odd").Message))
}

func laterScheduleField(f *fixture) {
	const later = `"later":{"a":[1]}`
	stored := func() string { return f.client.HGet(f.ctx, f.key("schedules"), "s").Val() }
	f.put(hourly("s", ""))
	f.NoError(f.client.HSet(f.ctx, f.key("schedules"), "s", strings.TrimSuffix(stored(), "}")+","+later+"}").Err())

	f.Empty(f.getSchedule("s").LastError)
	must(f.table().Pause(f.ctx, "s"))(f)
	must(f.table().Resume(f.ctx, "s"))(f)
	taken := f.takeSchedule("s")
	f.tickAt(taken, taken.Next)
	f.moveTo(redisstore.Options{Shards: 1}, f.exportAll())
	f.Equal(1, f.getSchedule("s").Runs)
	f.Contains(stored(), later)

	f.put(hourly("s", "key"))
	f.NotContains(stored(), later)
}

func cancelExactly(f *fixture) {
	first := f.add(waiting("x"))
	second, _, err := f.Replace(f.ctx, waiting("x"))
	f.NoError(err)
	f.ErrorIs(errOf(f.CancelExactly(f.ctx, first)), message.ErrNotFound)
	f.ErrorIs(errOf(f.CancelExactly(f.ctx, message.Status{Message: first.Message})), message.ErrNotFound)
	f.Equal(message.Scheduled, f.get("x").State)
	for range 2 {
		f.Equal(message.Cancelled, must(f.CancelExactly(f.ctx, second))(f).State)
	}
}
