package search

import (
	"context"
	"slices"
	"strings"

	"github.com/delayd/delayd/internal/redisstore/keys"
	"github.com/delayd/delayd/internal/redisstore/record"
	"github.com/delayd/delayd/internal/redisstore/script"
)

const (
	// maxListedSets is how many sets one script reads, each of which can take a binary search.
	maxListedSets = 64
	// maxScriptEntries is how many entries of those sets it looks at.
	maxScriptEntries = 512
	// maxRoundEntries bounds a pipeline, whose scripts Redis may run with nobody else's between them.
	maxRoundEntries = 2048
	// The first freeRounds ask every set. They don't count as work, or else a page
	// of thousands of topics would get nowhere.
	freeRounds = 2
)

// merger reads many sorted sets as if they were one, and returns the first positions (see [group])
// that pass a filter. It goes in rounds, each of which reads a little more of the sets.
type merger struct {
	engine *Engine
	filter filter
	// It looks for limit positions, after from and before until, which is empty for no end.
	limit       int
	from, until string
	// workLeft is how many more entries it may read.
	workLeft int

	positions []string
	// deadTopics has the topic of each position that came from a set of dead letters.
	deadTopics map[string]string
	// perSet is how many entries this round reads of each set.
	perSet int
	// read counts the entries read so far, and passed those of them that passed the filter.
	read, passed int
}

// reader is a source, and the last position read from it in this round and in the one before.
// last is empty once the set has ended.
type reader struct {
	source
	previous, last string
}

// narrowToTimes keeps a merger of due and dead sets within some due times.
func (m *merger) narrowToTimes(due span) {
	if due.fromMs > 0 {
		m.from = max(m.from, string(append(record.AppendU48(nil, due.fromMs), make([]byte, record.MemberPrefixBytes)...)))
	}
	if due.untilMs < record.NeverMs {
		m.until = string(record.AppendU48(nil, due.untilMs))
	}
}

// merge returns the positions, sorted. If its work runs out before it has them
// all, stoppedAt is the position up to which it has missed none.
func (m *merger) merge(ctx context.Context, sources []source) (positions []string, stoppedAt string, err error) {
	m.deadTopics = map[string]string{}
	readers := make([]*reader, len(sources))
	for i, src := range sources {
		readers[i] = &reader{src, m.from, m.from}
	}
	list := m.engine.list.With(m.filter.settings())
	ask := func(r *reader) *script.Op {
		sizeBytes := m.perSet * (script.MaxBytes / maxScriptEntries)
		op := r.shard.Op(list, "", string(r.set), r.last, m.perSet, sizeBytes)
		op.Keys, op.SizeBytes = []string{r.key()}, sizeBytes
		return op
	}
	for round := 0; len(readers) > 0; round++ {
		reached := slices.MinFunc(readers, func(a, b *reader) int { return strings.Compare(a.last, b.last) }).last
		if round >= freeRounds && m.workLeft <= 0 {
			stoppedAt = reached
			m.positions = slices.DeleteFunc(m.positions, func(position string) bool { return position > stoppedAt })
			break
		}
		// A set that is far ahead of the others waits, since the next page would read that part again.
		behind := slices.DeleteFunc(slices.Clone(readers), func(r *reader) bool { return r.previous > reached })
		// A read may start with the last entry of the one before, so it takes two at least.
		m.perSet = min(m.roundSize(round, reached)/len(behind)+2, maxScriptEntries)
		if err := script.RunEach(ctx, m.engine.ns.Runner, behind, ask, m.receive); err != nil {
			return nil, "", err
		}
		if round >= freeRounds {
			m.workLeft -= m.perSet * len(behind)
		}
		readers = slices.DeleteFunc(readers, func(r *reader) bool { return r.last == "" || m.isPastTheEnd(r.last) })
	}
	dead := slices.DeleteFunc(slices.Clone(m.positions), func(position string) bool { return m.deadTopics[position] == "" })
	return m.positions, stoppedAt, m.engine.repair(ctx, dead, m.deadTopics)
}

// roundSize guesses how many more entries hold the positions that are missing,
// since what a page reads beyond them, the next one reads again.
func (m *merger) roundSize(round int, reached string) int {
	if round == 0 {
		return 2 * m.limit // With no filter, twice a page mostly does it in one round.
	}
	certain, _ := slices.BinarySearch(m.positions, reached)
	guess := (m.limit - certain) * m.read / max(m.passed, 1)
	// The matches may thin out, so the rounds grow in any case.
	least := 64 * round
	return min(max(guess, least), maxRoundEntries, max(m.engine.pageWork, m.limit))
}

func (m *merger) receive(r *reader, a script.Answer) {
	var last string
	var passed []string
	a.Scan(&last, &passed)
	for _, position := range passed {
		if position <= r.last || m.isPastTheEnd(position) {
			continue
		}
		at, _ := slices.BinarySearch(m.positions, position)
		m.positions = slices.Insert(m.positions, at, position)[:min(len(m.positions)+1, m.limit)]
		if r.set == keys.Dead {
			m.deadTopics[position] = r.topic
		}
	}
	r.previous, r.last = r.last, last
	if last != "" {
		m.read, m.passed = m.read+m.perSet, m.passed+len(passed)
	}
}

func (m *merger) isPastTheEnd(position string) bool {
	return m.until != "" && position >= m.until || len(m.positions) == m.limit && position >= m.positions[m.limit-1]
}
