package record

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/delayd/delayd/message"
)

// Schedule is a recurring schedule and how far it has come. Package schedules stores it and makes
// its ticks into messages. Package cron works out when they are.
type Schedule struct {
	message.Schedule `json:"-"` // See scheduleJSON.
	// Version counts the changes to the definition, from 1.
	Version   int       `json:"version"`
	CreatedAt time.Time `json:"created_at"`
	// TimedAt is when its cron, time zone or start was last set.
	TimedAt time.Time `json:"timed_at"`
	Paused  bool      `json:"paused,omitzero"`
	// Next is the first tick that is no message yet, or zero if none is to come.
	Next time.Time `json:"next,omitzero"`
	Runs int       `json:"runs,omitzero"`
	// Recent has the ticks that were made ahead of their time, preceded by the last tick before those.
	Recent []Tick `json:"recent,omitempty"`
	// ReviewedTo is the time up to which its rule for missed ticks has been applied.
	ReviewedTo time.Time `json:"reviewed_to,omitzero"`
	// Behind says that it has had downtime of its own: a quota held it up, or it was imported.
	Behind    bool   `json:"behind,omitzero"`
	LastError string `json:"last_error,omitempty"`

	// Provisional is set until this copy is known to be the only one with its name. It makes no tick meanwhile.
	Provisional bool `json:"unsettled,omitzero"`
	// LeavesBy is set on a copy that is moving to another shard. The new copy is written by then, or never.
	LeavesBy time.Time `json:"leaves_by,omitzero"`
	// Unknown holds the JSON members of a later release, which a rewrite must keep.
	Unknown jsontext.Value `json:",embed"` //nolint:staticcheck // It knows only the tags of encoding/json.
	Read    ScheduleRead   `json:"-"`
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

// A stored schedule is its revision, and then JSON. The revision starts with
// the same two bytes as a message's record, and the rest is random.
const revisionBytes = 10

// scheduleJSON is a [Schedule] in Redis and in an export.
type scheduleJSON struct {
	Name     string         `json:"name"`
	Cron     string         `json:"cron"`
	Timezone string         `json:"timezone"`
	Missed   message.Missed `json:"missed"`
	StartAt  time.Time      `json:"start_at,omitzero"`
	EndAt    time.Time      `json:"end_at,omitzero"`
	MaxRuns  int            `json:"max_runs,omitzero"`

	Topic    string `json:"topic"`
	Body     []byte `json:"body_base64,omitempty"`
	OrderKey string `json:"order_key,omitempty"`
	Attributes
	TTLMs int64 `json:"ttl_ms,omitzero"`
	progress
}

// progress is a [Schedule] without its methods, so that its own fields are written by their tags.
type progress Schedule

// MarshalJSON writes the schedule as it is stored, with its times in UTC.
func (sc *Schedule) MarshalJSON() ([]byte, error) {
	m := &sc.Message
	j := scheduleJSON{
		Name: sc.Name, Cron: sc.Cron, Timezone: sc.Timezone, Missed: sc.Missed, StartAt: sc.StartAt, EndAt: sc.EndAt, MaxRuns: sc.MaxRuns,
		Topic: m.Topic, Body: m.Body, OrderKey: m.OrderKey, Attributes: AttributesOf(m), TTLMs: CeilMs(m.TTL), progress: progress(*sc),
	}
	for _, t := range []*time.Time{&j.StartAt, &j.EndAt, &j.CreatedAt, &j.TimedAt, &j.Next, &j.ReviewedTo, &j.LeavesBy} {
		*t = t.UTC()
	}
	return json.Marshal(&j, json.Deterministic(true))
}

// UnmarshalJSON is the reverse of MarshalJSON.
func (sc *Schedule) UnmarshalJSON(text []byte) error {
	var j scheduleJSON
	if err := json.Unmarshal(text, &j); err != nil {
		return err
	}
	*sc = Schedule(j.progress)
	sc.Schedule = message.Schedule{
		Name: j.Name, Cron: j.Cron, Timezone: j.Timezone, Missed: j.Missed, StartAt: j.StartAt, EndAt: j.EndAt, MaxRuns: j.MaxRuns,
		Message: message.Message{Topic: j.Topic, Body: j.Body, OrderKey: j.OrderKey, TTL: time.Duration(j.TTLMs) * time.Millisecond},
	}
	j.CopyTo(&sc.Message)
	return nil
}

// Encode returns the schedule as it is stored, with a new revision.
func (sc *Schedule) Encode() ([]byte, error) {
	revision := [revisionBytes]byte{magic, FormatVersion}
	_, _ = rand.Read(revision[offsetVersion+1:]) // It never fails.
	text, err := sc.MarshalJSON()
	return append(revision[:], text...), err
}

// DecodeSchedule decodes what a shard had under a name at some time. A corrupt schedule is no
// error: it comes back with only its name, so that it can be seen, replaced and deleted.
func DecodeSchedule(name, raw string, shard int, readAt time.Time) (*Schedule, error) {
	if isNewer(raw) {
		return nil, fmt.Errorf("schedule %q: %w", name, ErrNewerFormat)
	}
	sc, cut := &Schedule{}, min(revisionBytes, len(raw))
	corrupt := sc.UnmarshalJSON([]byte(raw[cut:])) != nil || sc.Name != name || sc.Validate() != nil
	if corrupt {
		sc = &Schedule{LastError: "its record in redis is damaged; put the schedule again, or delete it"}
	}
	sc.Name, sc.Read = name, ScheduleRead{Shard: shard, At: readAt, Revision: raw[:cut], Corrupt: corrupt}
	return sc, nil
}
