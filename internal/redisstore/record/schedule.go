package record

import (
	"cmp"
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/delayd/delayd/message"
)

// Schedule is a recurring schedule and how far it has come. Package schedules stores it and makes
// its ticks into messages. Package cron works out when they are.
type Schedule struct {
	message.Schedule
	// Version counts the changes to the definition, from 1.
	Version   int
	CreatedAt time.Time
	// TimedAt is when its cron, time zone or start was last set.
	TimedAt time.Time
	Paused  bool
	// Next is the first tick that is no message yet, or zero if none is to come.
	Next time.Time
	Runs int
	// Recent has the ticks that were made ahead of their time, after the last one before those.
	Recent []Tick
	// ReviewedTo is the time up to which its rule for missed ticks has been applied.
	ReviewedTo time.Time
	// Behind says that it has had downtime of its own: a quota held it up, or it was imported.
	Behind    bool
	LastError string

	// Provisional is set until this copy is known to be the only one with its name. It makes no tick meanwhile.
	Provisional bool
	// LeavesBy is set on a copy that is moving to another shard. The new copy is written by then, or never.
	LeavesBy time.Time
	// Unknown holds the JSON members of a later release, which a rewrite must keep.
	Unknown jsontext.Value
	// Read is not stored.
	Read ScheduleRead
}

// ScheduleRead says where and when a schedule was read.
type ScheduleRead struct {
	Shard int
	At    time.Time
	// Revision is new with every write. A script changes the schedule only if it still has this one.
	Revision string
	// Corrupt is set if only the name could be read.
	Corrupt bool
}

// Tick is one run of a schedule.
type Tick struct {
	Version int       `json:"version"`
	At      time.Time `json:"at"`
}

// Validate says why the schedule can't be stored.
func (sc *Schedule) Validate() error {
	if sc.Version < 1 || sc.Runs < 0 {
		return errors.New("version and runs: they count from 1 and from 0")
	}
	return cmp.Or(sc.Schedule.Validate(), CheckTime("timed_at", sc.TimedAt, true), CheckTime("next", sc.Next, false))
}

// Confirm marks the schedule as the only copy with its name.
func (sc *Schedule) Confirm() { sc.Provisional, sc.LeavesBy = false, time.Time{} }

// TicksAhead reports whether a tick may become a message shortly before its time. A message
// is sent even after downtime, so a schedule that skips missed ticks must wait for the time itself.
func (sc *Schedule) TicksAhead() bool { return sc.Missed != message.MissedSkip }

// LastRun returns the time and the message id of the latest tick, if there was one.
func (sc *Schedule) LastRun() (at time.Time, id string) {
	if len(sc.Recent) == 0 {
		return time.Time{}, ""
	}
	last := sc.Recent[len(sc.Recent)-1]
	return last.At, last.ID(sc.Name)
}

const tickPrefix = "schedule:"

// ID returns the id of the tick's message.
func (t Tick) ID(schedule string) string {
	return tickPrefix + schedule + ":" + strconv.Itoa(t.Version) + ":" + strconv.FormatInt(t.At.UnixMilli(), 10)
}

// ScheduleOfTick returns the schedule's name in an id that [Tick.ID] could have made, or else "".
func ScheduleOfTick(id string) string {
	name, isTick := strings.CutPrefix(id, tickPrefix)
	for numbers := 0; isTick && numbers < 2; numbers++ {
		name, isTick = strings.CutSuffix(strings.TrimRight(name, "0123456789"), ":")
	}
	if !isTick {
		return ""
	}
	return name
}
