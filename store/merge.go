package store

import (
	"context"
	"slices"
)

// set names one of a topic's sorted sets to list.lua.
type set string

const (
	setDue  set = "due"
	setDead set = "dead"
	setHeld set = "held"
)

// source is one sorted set in Redis.
type source struct {
	shard *shard
	topic string
	set   set
}

// merge returns the first limit positions after from, across the sources. A
// position sorts as bytes, and is unique in a namespace because it ends in a ref.
// Each round asks only the sources that may still have a part in the answer.
func (s *Store) merge(ctx context.Context, sources []source, from string, limit int) ([]string, error) {
	type reader struct {
		source
		last string
	}
	readers := make([]reader, len(sources))
	for i, src := range sources {
		readers[i] = reader{src, from}
	}
	var positions []string
	deadTopics := map[string]string{}
	for len(readers) > 0 {
		// Twice a fair share mostly does it in one round. One entry may be the last one again.
		share := min(2*limit/len(readers), limit, maxScriptItems) + 2
		ops := make([]*op, len(readers))
		for i, r := range readers {
			ops[i] = &op{script: s.scripts.list, shard: r.shard, topic: r.topic, args: []any{string(r.set), r.last, share}}
		}
		if err := s.run(ctx, ops); err != nil {
			return nil, err
		}
		var unfinished []reader
		for i, r := range readers {
			page := ops[i].answer.texts
			if len(page) == share {
				unfinished = append(unfinished, reader{r.source, page[share-1]})
			}
			if r.set == setDead {
				for _, position := range page {
					deadTopics[position] = r.topic
				}
			}
			positions = append(positions, slices.DeleteFunc(page, func(p string) bool { return p <= r.last })...)
		}
		slices.Sort(positions)
		positions = positions[:min(len(positions), limit)]
		readers = slices.DeleteFunc(unfinished, func(r reader) bool {
			return len(positions) == limit && r.last >= positions[limit-1]
		})
	}
	var graves []grave
	for _, position := range positions {
		if topic, dead := deadTopics[position]; dead {
			graves = append(graves, grave{topic, position})
		}
	}
	return positions, s.mend(ctx, graves)
}

// timelineMember returns the member of a position in a due or dead set, which follows its due time.
func timelineMember(position string) member {
	return member(position[u48Bytes:])
}

func membersAt(positions []string, memberOf func(string) member) []member {
	members := make([]member, len(positions))
	for i, position := range positions {
		members[i] = memberOf(position)
	}
	return members
}

// readMembers returns the records that the members still stand for, in their order.
func (s *Store) readMembers(ctx context.Context, members []member) ([]*found, error) {
	refs := make([]ref, len(members))
	byRef := make(map[ref]member, len(members))
	for i, m := range members {
		refs[i] = m.ref()
		byRef[m.ref()] = max(byRef[m.ref()], m)
	}
	records, err := s.readSound(ctx, refs)
	return slices.DeleteFunc(records, func(f *found) bool {
		m, wanted := byRef[f.ref()]
		delete(byRef, f.ref())
		return !wanted || !f.is(m)
	}), err
}
