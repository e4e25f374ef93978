package record

import (
	"crypto/rand"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/delayd/delayd/message"
)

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

	Version     int       `json:"version"`
	CreatedAt   time.Time `json:"created_at"`
	TimedAt     time.Time `json:"timed_at"`
	Paused      bool      `json:"paused,omitzero"`
	Next        time.Time `json:"next,omitzero"`
	Runs        int       `json:"runs,omitzero"`
	Recent      []Tick    `json:"recent,omitempty"`
	ReviewedTo  time.Time `json:"reviewed_to,omitzero"`
	Behind      bool      `json:"behind,omitzero"`
	LastError   string    `json:"last_error,omitempty"`
	Provisional bool      `json:"unsettled,omitzero"`
	LeavesBy    time.Time `json:"leaves_by,omitzero"`

	Unknown jsontext.Value `json:",embed"`
}

// MarshalJSON writes the schedule as it is stored.
func (sc *Schedule) MarshalJSON() ([]byte, error) {
	m := &sc.Message
	return json.Marshal(&scheduleJSON{
		Name: sc.Name, Cron: sc.Cron, Timezone: sc.Timezone, Missed: sc.Missed,
		StartAt: sc.StartAt.UTC(), EndAt: sc.EndAt.UTC(), MaxRuns: sc.MaxRuns,
		Topic: m.Topic, Body: m.Body, OrderKey: m.OrderKey, Attributes: AttributesOf(m), TTLMs: CeilMs(m.TTL),
		Version: sc.Version, CreatedAt: sc.CreatedAt.UTC(), TimedAt: sc.TimedAt.UTC(), Paused: sc.Paused,
		Next: sc.Next.UTC(), Runs: sc.Runs, Recent: sc.Recent, ReviewedTo: sc.ReviewedTo.UTC(),
		Behind: sc.Behind, LastError: sc.LastError, Provisional: sc.Provisional, LeavesBy: sc.LeavesBy.UTC(),
		Unknown: sc.Unknown,
	}, json.Deterministic(true))
}

// UnmarshalJSON is the reverse of MarshalJSON.
func (sc *Schedule) UnmarshalJSON(text []byte) error {
	var j scheduleJSON
	if err := json.Unmarshal(text, &j); err != nil {
		return err
	}
	*sc = Schedule{
		Schedule: message.Schedule{
			Name: j.Name, Cron: j.Cron, Timezone: j.Timezone, Missed: j.Missed, StartAt: j.StartAt, EndAt: j.EndAt, MaxRuns: j.MaxRuns,
			Message: message.Message{Topic: j.Topic, Body: j.Body, OrderKey: j.OrderKey, TTL: time.Duration(j.TTLMs) * time.Millisecond},
		},
		Version: j.Version, CreatedAt: j.CreatedAt, TimedAt: j.TimedAt, Paused: j.Paused, Next: j.Next, Runs: j.Runs,
		Recent: j.Recent, ReviewedTo: j.ReviewedTo, Behind: j.Behind, LastError: j.LastError,
		Provisional: j.Provisional, LeavesBy: j.LeavesBy, Unknown: j.Unknown,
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
