package redisstore

import (
	"context"

	"github.com/delayd/delayd/message"
)

// List returns a page of the live messages that a query selects. Those being
// delivered come first, then those that wait for a retry or behind their order
// key, and then the rest by due time. A message that moves between pages may be
// missed or seen twice. A page's work grows with the number of topics, never
// with the backlog, so one may be empty without being the last.
func (s View) List(ctx context.Context, query message.Query) (message.Page, error) {
	if query.Topic == "" {
		if err := s.beginWide(ctx); err != nil {
			return message.Page{}, err
		}
		defer s.endWide()
	}
	matches, cursor, err := s.walk(ctx, query, toList)
	if err != nil {
		return message.Page{}, err
	}
	records := make([]*record, len(matches))
	for i, f := range matches {
		records[i] = &f.record
	}
	if err := s.loadBodies(ctx, records); err != nil {
		return message.Page{}, err
	}
	page := message.Page{Messages: make([]message.Status, 0, len(matches)), NextCursor: cursor}
	for _, f := range matches {
		// A message without its body has moved on since it was read, unless it died of that.
		if !f.lacksBody() || f.state == stateDead {
			page.Messages = append(page.Messages, f.status(f.claimed))
		}
	}
	return page, nil
}
