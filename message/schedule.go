package message

import "time"

// The limits on schedules.
const (
	// MaxScheduleNameBytes leaves room for the rest of a tick's id.
	MaxScheduleNameBytes = 80
	// MaxScheduleBodyBytes is lower than a message's limit, because every tick rewrites its schedule.
	MaxScheduleBodyBytes = 64 << 10
	MaxSchedules         = 1_000_000
	// MaxCatchUp is the most missed ticks that [MissedAll] makes up for: the latest ones.
	MaxCatchUp = 1000
)

// Missed says what becomes of the ticks that fell into downtime. A tick is one time at which a schedule runs.
type Missed string

// The ways to treat missed ticks.
const (
	// MissedSkip drops them.
	MissedSkip Missed = "skip"
	// MissedOnce fires the latest. It is the default.
	MissedOnce Missed = "once"
	// MissedAll fires each, up to [MaxCatchUp].
	MissedAll Missed = "all"
)

// Schedule sends a message again and again. Name, Cron and Message.Topic are required.
type Schedule struct {
	Name string
	// Cron has five fields, or six with seconds first, or is one of @yearly,
	// @monthly, @weekly, @daily, @hourly and "@every 90s".
	Cron string
	// Timezone is an IANA name, such as Europe/Berlin. It defaults to UTC.
	Timezone string
	Missed   Missed
	// Message is what each tick sends. The tick gives it its ID and Due, so it must have neither,
	// nor a SourceID.
	Message Message
	// No tick is before StartAt or after EndAt, where they are set. @every counts from StartAt.
	StartAt, EndAt time.Time
	// MaxRuns, unless zero, ends the schedule after that many ticks.
	MaxRuns int
}

// ScheduleState is where a schedule stands.
type ScheduleState string

// The states of a schedule.
const (
	ScheduleActive ScheduleState = "active"
	SchedulePaused ScheduleState = "paused"
	// ScheduleFinished has reached its end or its number of runs. It stays until it is deleted.
	ScheduleFinished ScheduleState = "finished"
	// ScheduleDamaged has a record that can't be read, so only its name is known. Put it again, or delete it.
	ScheduleDamaged ScheduleState = "damaged"
)

// ScheduleStatus is a stored schedule and how far it has come.
type ScheduleStatus struct {
	Schedule
	State ScheduleState
	// Version counts the edits, from 1. It is part of each tick's id.
	Version   int
	CreatedAt time.Time
	// Runs counts the ticks that became messages. LastRunAt and LastRunID are the latest one's.
	Runs      int
	LastRunAt time.Time
	LastRunID string
	// LastError says why ticks are held up, while they are.
	LastError string
	// Next has the coming ticks, five at most.
	Next []time.Time
}

// SchedulePage is part of a listing by name. It may be short or empty without being the last.
type SchedulePage struct {
	Schedules []ScheduleStatus
	// NextCursor is empty on the last page.
	NextCursor string
}

// ValidateScheduleName returns an [*InvalidError] unless a schedule could have this name.
func ValidateScheduleName(name string) error {
	switch name {
	case "":
		return invalid("name", "it is empty; name the schedule")
	case ".", "..", "/":
		return invalid("name", "a URL can't carry %q; use another name", name)
	}
	return validateText("name", name, MaxScheduleNameBytes)
}

// Validate returns an [*InvalidError] for the first field that delayd can't
// accept. Cron and Timezone are left to the package that reads them.
func (s *Schedule) Validate() error {
	if err := ValidateScheduleName(s.Name); err != nil {
		return err
	}
	switch {
	case s.Missed != "" && s.Missed != MissedSkip && s.Missed != MissedOnce && s.Missed != MissedAll:
		return invalid("missed", "%.64q is unknown; use skip, once or all", s.Missed)
	case s.MaxRuns < 0:
		return invalid("max_runs", "%d is negative; leave it out for no limit", s.MaxRuns)
	case !s.EndAt.IsZero() && s.EndAt.Before(s.StartAt):
		return invalid("end_at", "it is before start_at; swap them")
	case s.Message.ID != "":
		return invalid("id", "each tick gets an id of its own; leave it out")
	case s.Message.SourceID != "":
		return invalid("source_id", "consumers would see one message id on every tick; leave it out")
	case s.Message.Due != Due{}:
		return invalid("delay", "each tick is due at its own time; leave out delay, delay_ms, at and at_ms")
	case len(s.Message.Body) > MaxScheduleBodyBytes:
		return tooLarge("body", len(s.Message.Body), MaxScheduleBodyBytes, "bytes", "store a schedule's payload elsewhere and send a reference")
	}
	if err := validateInstant("start_at", s.StartAt); !s.StartAt.IsZero() && err != nil {
		return err
	}
	if err := validateInstant("end_at", s.EndAt); !s.EndAt.IsZero() && err != nil {
		return err
	}
	tick := s.Message
	tick.Due = After(0)
	return tick.Validate()
}
