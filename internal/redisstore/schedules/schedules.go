// Package schedules stores recurring schedules, and makes their ticks into messages.
// Package cron, which works out when the ticks are, is the one to use.
//
// A schedule is in the shard that its ticks go to, so one script stores a tick and moves the
// schedule past it. That shard depends on the order key, so a name alone can be in any shard.
package schedules

import (
	"context"
	"slices"
	"time"

	"github.com/delayd/delayd/internal/intake/topicset"
	"github.com/delayd/delayd/internal/redisstore/keys"
	"github.com/delayd/delayd/internal/redisstore/namespace"
	"github.com/delayd/delayd/internal/redisstore/quota"
	"github.com/delayd/delayd/internal/redisstore/record"
	"github.com/delayd/delayd/internal/redisstore/script"
	"github.com/delayd/delayd/message"
)

// maxSchedulesRead is how many one script reads, not knowing their size.
const maxSchedulesRead = 32

// Config is what a [Table] needs of the rest of the store.
type Config struct {
	Namespace *namespace.Client
	Quotas    *quota.Tracker
	// Check refuses a message that a submit would refuse.
	Check func(*message.Message) error
	// Accepted is told of each tick that is stored.
	Accepted func(topic string, count int)
}

// Table is all of a namespace's schedules. It is safe for concurrent use.
type Table struct {
	config Config
	ns     *namespace.Client

	read, readDurably, list, edit, take, tick *script.Script
}

// New returns a namespace's table.
func New(config Config) *Table {
	load := func(name string, maxItems int) *script.Script {
		return config.Namespace.LoadWithKeys("schedules/"+name, (*keys.Shard).ForSchedules, maxItems)
	}
	read := load("read", maxSchedulesRead)
	return &Table{
		config: config, ns: config.Namespace, read: read, readDurably: read.Durably(), list: load("list", 1),
		edit: load("edit", script.MaxItems).Durably(), take: load("take", 1), tick: load("tick", script.MaxItems),
	}
}

// Editor reads and changes the schedules whose topics are in one scope.
type Editor struct {
	table *Table
	scope topicset.Set
}

// Within returns the editor for a scope.
func (t *Table) Within(scope topicset.Set) Editor { return Editor{t, scope} }

// Schedule returns a schedule, or nil if none in the scope has the name.
func (e Editor) Schedule(ctx context.Context, name string) (*record.Schedule, error) {
	found, err := e.table.find(ctx, e.table.read, name)
	if err != nil || len(found.copies[name]) == 0 || !e.scope.Contains(found.copies[name][0].Message.Topic) {
		return nil, err
	}
	sc, _ := splitFutureTicks(found.copies[name][0])
	return sc, nil
}

// Named returns those of the named schedules that exist, of every topic.
func (t *Table) Named(ctx context.Context, names []string) (map[string]*record.Schedule, error) {
	named := map[string]*record.Schedule{}
	for chunk := range slices.Chunk(names, maxSchedulesRead) {
		found, err := t.find(ctx, t.read, chunk...)
		if err != nil {
			return nil, err
		}
		for name, copies := range found.copies {
			named[name] = copies[0]
		}
	}
	return named, nil
}

// splitFutureTicks returns the ticks that were stored ahead and whose time hadn't come when the
// schedule was read, and a copy of the schedule as it would be without them, which is what users see.
func splitFutureTicks(sc *record.Schedule) (past *record.Schedule, future []record.Tick) {
	copied := *sc
	if first := slices.IndexFunc(sc.Recent, func(t record.Tick) bool { return t.At.After(sc.Read.At) }); first >= 0 {
		future = sc.Recent[first:]
		copied.Recent, copied.Next, copied.Runs = slices.Clip(sc.Recent[:first]), future[0].At, sc.Runs-len(future)
	}
	return &copied, future
}

type location struct {
	name  string
	shard int
}

// lookup is what the shards have under some names.
type lookup struct {
	// copies has one schedule for each name, or more while it moves between shards. The one that counts is first.
	copies map[string][]*record.Schedule
	// counts has how many schedules each shard has in all, and now is the latest of their clocks.
	counts    map[int]int
	now       time.Time
	sizeBytes int
}

// find asks every shard for the names.
func (t *Table) find(ctx context.Context, read *script.Script, names ...string) (lookup, error) {
	var locations []location
	for _, name := range names {
		if err := message.ValidateScheduleName(name); err != nil {
			return lookup{}, err
		}
		for shard := range t.ns.Shards {
			locations = append(locations, location{name, shard})
		}
	}
	return t.readAt(ctx, read, locations)
}

func (t *Table) readAt(ctx context.Context, read *script.Script, locations []location) (lookup, error) {
	ops := make([]*script.Op, len(locations))
	for i, at := range locations {
		ops[i] = t.ns.Shards[at.shard].Op(read, "", at.name)
	}
	found := lookup{copies: map[string][]*record.Schedule{}, counts: map[int]int{}}
	if err := t.ns.CoalesceAll(ctx, ops); err != nil {
		return found, err
	}
	for i, at := range locations {
		var count int
		var noneOrOne []string
		a := ops[i].Answer
		a.Scan(&count, &noneOrOne)
		found.counts[at.shard] = count
		if a.Now.After(found.now) {
			found.now = a.Now
		}
		for _, raw := range noneOrOne {
			sc, err := record.DecodeSchedule(at.name, raw, at.shard, a.Now)
			if err != nil {
				return found, err
			}
			found.copies[at.name] = append(found.copies[at.name], sc)
			found.sizeBytes += len(raw)
		}
	}
	for _, copies := range found.copies {
		slices.SortFunc(copies, compareCopies)
	}
	return found, nil
}

// compareCopies puts first the copy that counts: the newest, and of equals
// one that is confirmed, since its editor may have been answered.
func compareCopies(a, b *record.Schedule) int {
	switch {
	case a.Version != b.Version:
		return b.Version - a.Version
	case a.Provisional == b.Provisional:
		return a.Read.Shard - b.Read.Shard
	case b.Provisional:
		return -1
	}
	return 1
}
