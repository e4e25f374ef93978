package search

import (
	"context"

	"github.com/delayd/delayd/internal/redisstore/record"
	"github.com/delayd/delayd/message"
)

// List returns a page of the live messages that a query selects. Those being
// delivered come first, then those that wait for a retry or behind their order
// key, and then the rest by due time. A message that moves between pages may be
// missed or seen twice. A page's work grows with the number of topics, never
// with the backlog, so one may be empty without being the last.
func (f Finder) List(ctx context.Context, query message.Query) (message.Page, error) {
	done, err := f.engine.awaitTurn(ctx, query.Topic)
	if err != nil {
		return message.Page{}, err
	}
	defer done()
	matches, cursor, err := f.page(ctx, query, toList)
	if err != nil {
		return message.Page{}, err
	}
	records := make([]*record.Record, len(matches))
	for i, r := range matches {
		records[i] = &r.Record
	}
	if err := f.engine.ns.LoadBodies(ctx, records...); err != nil {
		return message.Page{}, err
	}
	page := message.Page{Messages: make([]message.Status, 0, len(matches)), NextCursor: cursor}
	for _, r := range matches {
		// A message without its body has moved on since it was read, unless it died of that.
		if !r.LacksBody() || r.State == record.Dead {
			page.Messages = append(page.Messages, r.Status(r.Claimed))
		}
	}
	return page, nil
}

// PageToCancel is List for a cancel by filter. It starts with what is about to be
// sent, and counts a message in flight as scheduled.
func (f Finder) PageToCancel(ctx context.Context, query message.Query) (matches []*record.Snapshot, cursor string, err error) {
	return f.page(ctx, query, toCancel)
}

// MatchesToCancel reports whether [Finder.PageToCancel] would select a record for a valid query.
func MatchesToCancel(query message.Query, r *record.Snapshot) bool {
	return filterFor(query, toCancel).matches(r)
}
