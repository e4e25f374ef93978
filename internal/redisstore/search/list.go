package search

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/delayd/delayd/internal/redisstore/keys"
	"github.com/delayd/delayd/internal/redisstore/record"
	"github.com/delayd/delayd/internal/redisstore/script"
	"github.com/delayd/delayd/message"
)

// List returns a page of the live messages that a query selects. Package store describes their order.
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

// maxPageBytes bounds the messages of a page, after its first.
const maxPageBytes = 8 << 20

// page returns the records of a query's page, without the bodies that are stored apart, and the next page's cursor.
func (f Finder) page(ctx context.Context, query message.Query, p purpose) (matches []*record.Snapshot, cursor string, err error) {
	if err := query.Validate(); err != nil {
		return nil, "", err
	}
	// Only a listing reads the bodies that are stored apart.
	defaultLimit, bytesOf := message.MaxPageSize, record.Member.MaxRecordBytes
	if p == toList {
		defaultLimit, bytesOf = message.DefaultPageSize, record.Member.MaxBytes
	}
	query.Limit = cmp.Or(query.Limit, defaultLimit)
	pg := pager{Finder: f, filter: *filterFor(query, p), bytesOf: bytesOf, workLeft: f.engine.pageWork}
	members, cursor, err := pg.candidates(ctx, p)
	if err != nil {
		return nil, "", err
	}
	records, err := f.engine.readMembers(ctx, members)
	return slices.DeleteFunc(records, func(r *record.Snapshot) bool { return !pg.matches(r) }), cursor, err
}

// readMembers returns the records that the members still stand for, in their order.
func (e *Engine) readMembers(ctx context.Context, members []record.Member) ([]*record.Snapshot, error) {
	refs := make([]record.Ref, len(members))
	newest := make(map[record.Ref]record.Member, len(members))
	for i, m := range members {
		refs[i] = m.Ref()
		newest[m.Ref()] = max(newest[m.Ref()], m)
	}
	records, err := e.ns.ReadSkippingCorrupt(ctx, refs)
	return slices.DeleteFunc(records, func(r *record.Snapshot) bool {
		m, isFirst := newest[r.StoredRef()]
		delete(newest, r.StoredRef())
		return !isFirst || !r.Is(m)
	}), err
}

type pager struct {
	Finder
	filter
	bytesOf func(record.Member) int
	// topics has a source for each shard and topic to look in.
	topics   []source
	workLeft int
}

// candidates returns the members that passed filter.lua, until the page is full or its work is used up.
func (pg *pager) candidates(ctx context.Context, p purpose) (members []record.Member, cursor string, err error) {
	step, from, err := p.parseCursor(pg.Cursor)
	if err != nil {
		return nil, "", err
	}
	if pg.topics, err = pg.dueSets(ctx, pg.Topic); err != nil {
		return nil, "", err
	}
	if orderKey := pg.orderKey(); orderKey != "" {
		only := pg.engine.ns.Shards.Of(record.NewRef("", orderKey))
		pg.topics = slices.DeleteFunc(pg.topics, func(src source) bool { return src.shard != only })
	}
	for sizeBytes := 0; step < int(groupCount); step, from = step+1, "" {
		g := p.groups()[step]
		// One more than fits shows whether another page follows.
		positions, stoppedAt, err := pg.positions(ctx, g, from, pg.Limit-len(members)+1)
		if err != nil {
			return nil, "", err
		}
		for _, position := range positions {
			m := g.memberAt(position)
			sizeBytes += pg.bytesOf(m)
			if len(members) == pg.Limit || len(members) > 0 && sizeBytes > maxPageBytes {
				return members, p.cursor(step, from), nil
			}
			members, from = append(members, m), g.after(position)
		}
		if stoppedAt != "" {
			return members, p.cursor(step, g.after(stoppedAt)), nil
		}
	}
	return members, "", nil
}

// positions returns a group's next candidates, as [merger.merge] does.
func (pg *pager) positions(ctx context.Context, g group, from string, limit int) (positions []string, stoppedAt string, err error) {
	if g == groupClaimed {
		positions, err = pg.claimed(ctx, from)
		return positions, "", err
	}
	m := merger{engine: pg.engine, filter: pg.filter, from: from, limit: limit, workLeft: pg.workLeft}
	waitingSet := keys.Held
	if g == groupByTime {
		waitingSet = keys.Due
		m.narrowToTimes(pg.due())
		m.filter.DueAfter, m.filter.DueBefore = time.Time{}, time.Time{} // The script would read records to check them.
	} else if orderKey := pg.orderKey(); orderKey != "" {
		m.from, m.until = max(from, orderKey), orderKey+"\x01"
	}
	var sources []source
	for _, src := range pg.topics {
		if pg.wants(message.Scheduled) {
			sources = append(sources, source{src.shard, src.topic, waitingSet})
		}
		if g == groupByTime && pg.wants(message.Dead) {
			sources = append(sources, source{src.shard, src.topic, keys.Dead})
		}
	}
	positions, stoppedAt, err = m.merge(ctx, sources)
	pg.workLeft = m.workLeft
	return positions, stoppedAt, err
}

// claimed returns, sorted, the candidates after from in all claims. Those grow with
// what is in flight, not with the backlog.
func (pg *pager) claimed(ctx context.Context, from string) ([]string, error) {
	if !pg.wants(message.Delivering) {
		return nil, nil
	}
	ns := pg.engine.ns
	claims, err := ns.FromEachShard(ctx, func(pipe redis.Pipeliner, sh *keys.Shard) *redis.StringSliceCmd {
		return pipe.HVals(ctx, sh.Claims)
	})
	if err != nil {
		return nil, err
	}
	var members []record.Member
	for _, claim := range slices.Concat(claims...) {
		if topic, claimed := record.DecodeClaim(claim); cmp.Or(pg.Topic, topic) == topic && pg.scope.Contains(topic) {
			members = append(members, slices.DeleteFunc(claimed, func(m record.Member) bool { return string(m) <= from })...)
		}
	}
	var positions []string
	filterMembers := pg.engine.filterMembers.With(pg.settings())
	ask := func(m record.Member) *script.Op {
		op := ns.Shards.Of(m.Ref()).Op(filterMembers, "", string(m))
		op.SizeBytes = m.MaxRecordBytes()
		return op
	}
	err = script.RunEach(ctx, ns.Runner, members, ask, func(m record.Member, a script.Answer) {
		if a.Code == script.Done {
			positions = append(positions, string(m))
		}
	})
	slices.Sort(positions)
	return positions, err
}
