package redisstore

import (
	"cmp"
	"context"
	"encoding/base64"
	"slices"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/delayd/delayd/message"
)

// maxPageBytes bounds the messages of a page, after its first.
const maxPageBytes = 8 << 20

// purpose is why the messages of a query are walked through.
type purpose uint8

const (
	toList purpose = iota
	toCount
	toCancel
)

// A walk goes through these groups in turn. A cursor is a purpose, a group and
// a position in it, and holds whether or not a message is still there.
type group uint8

const (
	groupClaimed group = iota
	groupHeld
	groupTimeline
	groupCount
)

// groups are in the order of the walk. A cancel races the clock, so it starts with
// what is about to fire, and goes on to where a message that beat it has gone.
func (p purpose) groups() [groupCount]group {
	if p == toCancel {
		return [...]group{groupTimeline, groupHeld, groupClaimed}
	}
	return [...]group{groupClaimed, groupHeld, groupTimeline}
}

func (p purpose) defaultLimit() int {
	if p == toList {
		return message.DefaultPageSize
	}
	return message.MaxPageSize
}

// loadBytes is the most that is read of a message. Only a listing needs a body that is stored apart.
func (p purpose) loadBytes(m member) int {
	if p == toList {
		return m.maxBytes()
	}
	return m.maxRecordBytes()
}

func (p purpose) cursor(step int, position string) string {
	return base64.RawURLEncoding.EncodeToString(append([]byte{byte(p)*byte(groupCount) + byte(step)}, position...))
}

// parseCursor returns a place in the purpose's groups, and a position in that group.
func (p purpose) parseCursor(cursor string) (step int, position string, err error) {
	if cursor == "" {
		return 0, "", nil
	}
	if b, err := base64.RawURLEncoding.DecodeString(cursor); err == nil && len(b) > 0 && b[0]/byte(groupCount) == byte(p) {
		step, position = int(b[0]%byte(groupCount)), string(b[1:])
		if p.groups()[step] != groupTimeline || position == "" || len(position) > u48Bytes+memberPrefix {
			return step, position, nil
		}
	}
	return 0, "", &message.InvalidError{
		Field: "cursor", Detail: "it is not one that this call gave; pass next_cursor unchanged, or leave it out to start again",
	}
}

func (g group) memberAt(position string) member {
	switch g {
	case groupHeld:
		return heldMember(position)
	case groupTimeline:
		return timelineMember(position)
	default:
		return member(position)
	}
}

// past returns what follows a position, for a cursor. It is the same for a plain ref
// and a qualified one, or a caller could read in it that another topic has its id.
func (g group) past(position string) string {
	key := g.memberAt(position).ref()
	id, orderKey := key.split()
	return strings.TrimSuffix(position, string(key)) + string(qualifiedRef(id, orderKey, "\xff"))
}

// walk returns the records of a query's page, without the bodies that are stored apart, and the next page's cursor.
func (s View) walk(ctx context.Context, query message.Query, p purpose) (matches []*found, cursor string, err error) {
	if err := query.Validate(); err != nil {
		return nil, "", err
	}
	query.Limit = cmp.Or(query.Limit, p.defaultLimit())
	w := walker{store: s, filter: *filterFor(query, p), workLeft: s.options.PageWork}
	members, cursor, err := w.candidates(ctx, p)
	if err != nil {
		return nil, "", err
	}
	records, err := s.readMembers(ctx, members)
	return slices.DeleteFunc(records, func(f *found) bool { return !w.matches(f) }), cursor, err
}

// walker finds the members of one page.
type walker struct {
	filter
	store View
	// topics are those to look in, by shard.
	topics   [][]string
	workLeft int
}

// candidates returns the members that passed filter.lua, until the page is full or its work is done.
func (w *walker) candidates(ctx context.Context, p purpose) (members []member, cursor string, err error) {
	step, from, err := p.parseCursor(w.Cursor)
	if err != nil {
		return nil, "", err
	}
	if w.topics, err = w.store.topicsInScope(ctx, w.Topic); err != nil {
		return nil, "", err
	}
	for sizeBytes := 0; step < int(groupCount); step, from = step+1, "" {
		g := p.groups()[step]
		// One more than fits shows whether another page follows.
		positions, horizon, err := w.positions(ctx, g, from, w.Limit-len(members)+1)
		if err != nil {
			return nil, "", err
		}
		for _, position := range positions {
			m := g.memberAt(position)
			if sizeBytes += p.loadBytes(m); len(members) == w.Limit || len(members) > 0 && sizeBytes > maxPageBytes {
				return members, p.cursor(step, from), nil
			}
			members, from = append(members, m), g.past(position)
		}
		if horizon != "" {
			return members, p.cursor(step, g.past(horizon)), nil
		}
	}
	return members, "", nil
}

// positions returns a group's next candidates, as [merger.merge] does.
func (w *walker) positions(ctx context.Context, g group, from string, limit int) (positions []string, horizon string, err error) {
	if g == groupClaimed {
		positions, err = w.claimed(ctx, from)
		return positions, "", err
	}
	m := merger{store: w.store.Store, from: from, limit: limit, workLeft: w.workLeft}
	inLua := w.filter
	var sets []set
	switch {
	case g == groupTimeline:
		m.narrowToTimes(w.due())
		inLua.DueAfter, inLua.DueBefore = time.Time{}, time.Time{} // That would read records for what positions say.
		if w.wants(message.Scheduled) {
			sets = append(sets, setDue)
		}
		if w.wants(message.Dead) {
			sets = append(sets, setDead)
		}
	case w.wants(message.Scheduled):
		if lane := w.orderKey(); lane != "" {
			m.from, m.until = max(from, lane), lane+"\x01"
		}
		sets = append(sets, setHeld)
	}
	m.script = w.store.scripts.list.with(inLua.settings())
	sources := slices.DeleteFunc(w.store.sources(w.topics, sets...), func(src source) bool { return !w.mayBeOn(src.shard) })
	positions, horizon, err = m.merge(ctx, sources)
	w.workLeft = m.workLeft
	return positions, horizon, err
}

func (w *walker) mayBeOn(sh *shard) bool {
	return w.orderKey() == "" || sh == w.store.shardFor(w.orderKey())
}

// claimed returns, sorted, the candidates after from in all claims. Those grow with what is in flight, not with the backlog.
func (w *walker) claimed(ctx context.Context, from string) ([]string, error) {
	if !w.wants(message.Delivering) {
		return nil, nil
	}
	s := w.store
	claims, err := s.fromEachShard(ctx, func(pipe redis.Pipeliner, sh *shard) *redis.StringSliceCmd {
		return pipe.HVals(ctx, sh.claims())
	})
	if err != nil {
		return nil, err
	}
	var members []member
	for _, claim := range slices.Concat(claims...) {
		if topic, claimed := parseClaim(claim); cmp.Or(w.Topic, topic) == topic && w.store.scope.Contains(topic) {
			members = append(members, slices.DeleteFunc(claimed, func(m member) bool { return string(m) <= from })...)
		}
	}
	var positions []string
	sift := s.scripts.sift.with(w.settings())
	err = askEach(ctx, s.Store, members,
		func(m member) *op {
			return &op{script: sift, shard: s.shardOf(m.ref()), args: []any{string(m)}, sizeBytes: m.maxRecordBytes()}
		},
		func(m member, a answer) {
			if a.code == codeDone {
				positions = append(positions, string(m))
			}
		})
	slices.Sort(positions)
	return positions, err
}
