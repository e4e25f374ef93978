package search

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/delayd/delayd/internal/redisstore/record"
	"github.com/delayd/delayd/message"
)

// filter is a valid query's test of a message. lua/lib/filter.lua applies most of it
// inside Redis, and matches has the last word.
type filter message.Query

// notDead is a filter's state for scheduled and delivering messages alike.
const notDead message.State = "not dead"

// filterFor returns the filter of a valid query. A message in flight is scheduled again if
// its attempt fails, so a cancel of the scheduled ones must stop it, or say that it is too late.
func filterFor(query message.Query, p purpose) *filter {
	if p == toCancel && query.State == message.Scheduled {
		query.State = notDead
	}
	return (*filter)(&query)
}

// wants reports whether a message in the state can match.
func (q *filter) wants(state message.State) bool {
	inState := cmp.Or(q.State, state) == state || q.State == notDead && state != message.Dead
	return state.Live() && inState && (q.Reason == "" || state == message.Dead)
}

func (q *filter) matches(r *record.Snapshot) bool {
	hasText := func(text string) bool { return strings.Contains(text, q.Search) }
	return q.wants(r.PublicState(r.Claimed)) &&
		cmp.Or(q.Topic, r.Topic) == r.Topic &&
		cmp.Or(q.Reason, r.Reason) == r.Reason &&
		cmp.Or(q.Tag, r.Tag) == r.Tag &&
		strings.HasPrefix(r.ID, q.IDPrefix) &&
		(q.OrderKey == nil || *q.OrderKey == r.OrderKey) &&
		(q.Key == "" || slices.Contains(r.Keys, q.Key)) &&
		(hasText(r.ID) || hasText(r.OrderKey) || hasText(r.SourceID) || slices.ContainsFunc(r.Keys, hasText)) &&
		q.due().has(r.DueMs) && q.created().has(r.CreatedMs)
}

// settings are the arguments of filter.lua.
func (q *filter) settings() []any {
	var orderKey string
	if q.OrderKey != nil {
		orderKey = "\x00" + *q.OrderKey
	}
	key, tag, reason := record.EncodeFilter(q.Key, q.Tag, q.Reason)
	due, created := q.due(), q.created()
	return []any{q.IDPrefix, orderKey, q.Search, key, tag, reason, due.fromMs, due.untilMs, created.fromMs, created.untilMs}
}

// orderKey is empty unless the filter names one, and so one shard and one key queue.
func (q *filter) orderKey() string { return *cmp.Or(q.OrderKey, new("")) }

func (q *filter) due() span     { return between(q.DueAfter, q.DueBefore) }
func (q *filter) created() span { return between(q.CreatedAfter, q.CreatedBefore) }

// span is a range of times that includes its start, but not its end.
type span struct{ fromMs, untilMs int64 }

// between takes strict bounds, of which a zero one is open.
func between(after, before time.Time) span {
	s := span{0, record.NeverMs}
	if !after.IsZero() {
		s.fromMs = after.UnixMilli() + 1
	}
	if !before.IsZero() {
		s.untilMs = record.CeilUnixMs(before)
	}
	return s
}

func (s span) has(ms int64) bool { return s.fromMs <= ms && ms < s.untilMs }
