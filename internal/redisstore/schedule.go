package redisstore

import (
	"context"
	"slices"
	"time"

	"github.com/delayd/delayd/message"
)

// Schedule is a recurring schedule and how far it has come. The store keeps it
// and makes its ticks; package cron works out when they are, and is the one to use.
type Schedule struct {
	message.Schedule
	Version   int
	CreatedAt time.Time
	// TimedAt is when its cron, time zone or start was last set.
	TimedAt time.Time
	Paused  bool
	// Next is the first tick that is no message yet, or zero if none is to come.
	Next time.Time
	Runs int
	// ReviewedTo is the time up to which its rule for missed ticks has been applied.
	ReviewedTo time.Time
	// Behind says that it has had downtime of its own: a quota held it up, or it was imported.
	Behind    bool
	LastError string

	// recent has the ticks that were made ahead of their time, after the last one before those.
	recent []tick
	// unsettled is set until it is known to be the only one with its name: see settleSchedule.
	unsettled bool
	// leavesBy is set on a copy that was stopped for a move: its successor is written by then, or never.
	leavesBy time.Time

	// These say where and how it was read.
	shard    *shard
	revision string
	readAt   time.Time
	damaged  bool
}

type tick struct {
	Version int       `json:"version"`
	At      time.Time `json:"at"`
}

func (sc *Schedule) settle() { sc.unsettled, sc.leavesBy = false, time.Time{} }

// TicksAhead reports whether a tick may become a message shortly before its time.
// A message is sent even after downtime, so a schedule that skips missed ticks must wait.
func (sc *Schedule) TicksAhead() bool { return sc.Missed != message.MissedSkip }

// LastRun returns the time and the message id of the latest tick, if there was one.
func (sc *Schedule) LastRun() (at time.Time, id string) {
	if len(sc.recent) == 0 {
		return time.Time{}, ""
	}
	last := sc.recent[len(sc.recent)-1]
	return last.At, tickID(sc.Name, last)
}

// asRead returns a copy that is without the ticks whose time hadn't come when it was read, and those ticks.
func (sc *Schedule) asRead() (past *Schedule, ahead []tick) {
	copied := *sc
	if first := slices.IndexFunc(sc.recent, func(t tick) bool { return t.At.After(sc.readAt) }); first >= 0 {
		ahead = sc.recent[first:]
		copied.recent, copied.Next, copied.Runs = slices.Clip(sc.recent[:first]), ahead[0].At, sc.Runs-len(ahead)
	}
	return &copied, ahead
}

// Schedule returns a schedule, or nil if none has the name.
func (s View) Schedule(ctx context.Context, name string) (*Schedule, error) {
	found, err := s.findSchedules(ctx, s.scripts.readSchedule, name)
	if err != nil || len(found.copies[name]) == 0 {
		return nil, err
	}
	sc, _ := found.copies[name][0].asRead()
	if !s.scope.Contains(sc.Message.Topic) {
		return nil, nil
	}
	return sc, nil
}

// place is where a schedule may be.
type place struct {
	name  string
	shard *shard
}

// foundSchedules is what the shards have under some names.
type foundSchedules struct {
	// copies has one for a name, but for the moment in which it moves. The one that counts is first.
	copies map[string][]*Schedule
	// counts has how many schedules each shard has, and now is the latest of their times.
	counts    map[*shard]int
	now       time.Time
	sizeBytes int
}

// findSchedules asks every shard, since a schedule with an order key is in that key's.
func (s *Store) findSchedules(ctx context.Context, read *script, names ...string) (foundSchedules, error) {
	var places []place
	for _, name := range names {
		if err := message.ValidateScheduleName(name); err != nil {
			return foundSchedules{}, err
		}
		for _, sh := range s.shards {
			places = append(places, place{name, sh})
		}
	}
	return s.readSchedules(ctx, read, places)
}

func (s *Store) readSchedules(ctx context.Context, read *script, places []place) (foundSchedules, error) {
	ops := make([]*op, len(places))
	for i, p := range places {
		ops[i] = &op{script: read, shard: p.shard, args: []any{p.name}}
	}
	found := foundSchedules{copies: map[string][]*Schedule{}, counts: map[*shard]int{}}
	if err := s.gatherAll(ctx, ops); err != nil {
		return found, err
	}
	for i, o := range ops {
		if found.counts[o.shard] = int(o.answer.numbers[0]); o.answer.now.After(found.now) {
			found.now = o.answer.now
		}
		for _, stored := range o.answer.texts {
			sc, err := decodeSchedule(o, places[i].name, stored)
			if err != nil {
				return found, err
			}
			found.copies[sc.Name], found.sizeBytes = append(found.copies[sc.Name], sc), found.sizeBytes+len(stored)
		}
	}
	for _, copies := range found.copies {
		slices.SortFunc(copies, compareCopies)
	}
	return found, nil
}

// compareCopies puts first the copy that counts: the newest, and of equals
// one that is settled, since its editor may have been answered.
func compareCopies(a, b *Schedule) int {
	switch {
	case a.Version != b.Version:
		return b.Version - a.Version
	case a.unsettled == b.unsettled:
		return a.shard.index - b.shard.index
	case b.unsettled:
		return -1
	}
	return 1
}
