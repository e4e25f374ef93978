package storetest

import (
	"bytes"
	"strconv"
	"time"

	"github.com/delayd/delayd/internal/redisstore"
	"github.com/delayd/delayd/message"
)

func revisionChecks() []check {
	return []check{
		{"a change of a revision leaves any later one alone", changeOnlyTheRevision},
		{"a revision says when it was asked for and changed", revisionStamps},
		{"a replaced revision leaves nothing behind, even if it was claimed", replaceRevision},
		{"a read mark only moves forward", readMarks},
	}
}

func (f *fixture) revisionOfX() redisstore.Revision {
	return must(f.Revision(f.ctx, message.ByID("x")))(f)
}

func relayed(ms, position int64) redisstore.Stamp {
	return redisstore.Stamp{Ms: ms, Relayed: true, Position: position}
}

func changeOnlyTheRevision(f *fixture) {
	f.add(waiting("x"))
	stale, now := f.revisionOfX(), redisstore.Request{Message: due("x")}
	current := must(f.Reschedule(f.ctx, message.ByID("x"), message.After(2*time.Hour)))(f)
	f.ErrorIs(f.CancelRevision(f.ctx, stale, relayed(1, 0)), redisstore.ErrChanged)
	f.ErrorIs(f.RescheduleRevision(f.ctx, stale, now, relayed(1, 0)), redisstore.ErrChanged)
	f.ErrorIs(errOf(f.ReplaceRevision(f.ctx, stale, now, redisstore.Stamp{})), redisstore.ErrChanged)
	f.Equal(current, f.get("x"))

	for range 2 {
		f.NoError(f.CancelRevision(f.ctx, f.revisionOfX(), relayed(1, 0)))
	}
	f.ErrorIs(f.RescheduleRevision(f.ctx, f.revisionOfX(), now, relayed(2, 0)), message.ErrTooLate)
	f.ErrorIs(errOf(f.ReplaceRevision(f.ctx, f.revisionOfX(), now, redisstore.Stamp{})), message.ErrTooLate)
}

func revisionStamps(f *fixture) {
	storedAt := f.redisTime().Add(-time.Minute).Truncate(time.Millisecond)
	request := redisstore.Request{Message: waiting("x"), CreatedAt: storedAt, Position: 7}
	request.Properties = map[string]string{redisstore.PropertyStoredMs: strconv.FormatInt(storedAt.UnixMilli(), 10)}
	f.NoError(f.SubmitRequests(f.ctx, request)[0].Err)
	f.Equal(relayed(storedAt.UnixMilli(), 7), f.revisionOfX().Created)
	f.Zero(f.revisionOfX().Changed)

	request.Due = message.After(2 * time.Hour)
	f.NoError(f.RescheduleRevision(f.ctx, f.revisionOfX(), request, relayed(5, 0)))
	f.Equal(relayed(5, 0), f.revisionOfX().Changed)
	f.True(storedAt.Add(2 * time.Hour).Equal(f.get("x").DueAt))

	isDirect := func(stamp redisstore.Stamp) {
		f.False(stamp.Relayed)
		f.WithinDuration(f.redisTime(), time.UnixMilli(stamp.Ms), 30*time.Second)
	}
	f.cancel("x", message.CancelOptions{})
	isDirect(f.revisionOfX().Changed)
	_, _, err := f.Replace(f.ctx, request.Message) // It has the property, as if a consumer had passed it on.
	f.NoError(err)
	isDirect(f.revisionOfX().Created)
	must(f.Reschedule(f.ctx, message.ByID("x"), message.After(time.Hour)))(f)
	isDirect(f.revisionOfX().Changed)
}

func replaceRevision(f *fixture) {
	first := keyed(due("x"), "key")
	first.Body, first.TTL = bytes.Repeat([]byte("large "), 1000), message.MaxDelay
	f.add(first)
	claimed := f.claim("x")
	second := redisstore.Request{Message: due("x")}
	second.Body = []byte("second")
	status := must(f.ReplaceRevision(f.ctx, f.revisionOfX(), second, relayed(5, 6)))(f)
	f.ackAll(claimed)

	f.Equal(status, f.get("x"))
	f.Equal([]string{"second", "key"}, []string{string(status.Body), status.OrderKey})
	f.Equal(relayed(5, 6), f.revisionOfX().Changed)
	f.Empty(f.keys("bodies"))
	f.Empty(f.keys("deadlines"))
	f.Equal([]string{"x"}, f.drain(f.ackAll))
}

func readMarks(f *fixture) {
	const ms, position = 1_800_000_000_000, 1 << 50
	for _, step := range []struct{ upTo, before redisstore.Stamp }{
		{relayed(ms, position), relayed(0, 0)},
		{relayed(ms, 9), relayed(ms, position)},
		{relayed(ms+1, 9), relayed(ms, position)},
		{redisstore.Stamp{}, relayed(ms+1, 9)},
	} {
		// If the script is run twice, it answers with its own mark.
		f.Contains([]redisstore.Stamp{step.before, later(step.before, step.upTo)}, must(f.MarkRead(f.ctx, "a", step.upTo))(f))
	}
	f.Equal(relayed(0, 0), must(f.MarkRead(f.ctx, "b", redisstore.Stamp{}))(f))
}

func later(a, b redisstore.Stamp) redisstore.Stamp {
	if b.Compare(a) > 0 {
		return b
	}
	return a
}
