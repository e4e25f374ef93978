package redisstore

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/delayd/delayd/message"
)

// A stored schedule is its revision, and then JSON. The revision is the magic
// byte and the version of a message's record, and random bytes.
const revisionBytes = 10

// scheduleJSON is storage format, in Redis and in an export.
type scheduleJSON struct {
	Name     string         `json:"name"`
	Cron     string         `json:"cron"`
	Timezone string         `json:"timezone"`
	Missed   message.Missed `json:"missed"`
	StartAt  time.Time      `json:"start_at,omitzero"`
	EndAt    time.Time      `json:"end_at,omitzero"`
	MaxRuns  int            `json:"max_runs,omitzero"`

	Topic      string            `json:"topic"`
	Body       []byte            `json:"body_base64,omitempty"`
	OrderKey   string            `json:"order_key,omitempty"`
	Tag        string            `json:"tag,omitempty"`
	Keys       []string          `json:"keys,omitempty"`
	Properties map[string]string `json:"properties,omitempty"`
	Flag       int32             `json:"flag,omitzero"`
	Room       string            `json:"room,omitempty"`
	TTLMs      int64             `json:"ttl_ms,omitzero"`

	Version    int       `json:"version"`
	CreatedAt  time.Time `json:"created_at"`
	TimedAt    time.Time `json:"timed_at"`
	Paused     bool      `json:"paused,omitzero"`
	Next       time.Time `json:"next,omitzero"`
	Runs       int       `json:"runs,omitzero"`
	Recent     []tick    `json:"recent,omitempty"`
	ReviewedTo time.Time `json:"reviewed_to,omitzero"`
	Behind     bool      `json:"behind,omitzero"`
	LastError  string    `json:"last_error,omitempty"`
	Unsettled  bool      `json:"unsettled,omitzero"`
	LeavesBy   time.Time `json:"leaves_by,omitzero"`
}

// MarshalJSON writes the schedule as it is stored.
func (sc *Schedule) MarshalJSON() ([]byte, error) {
	m := &sc.Message
	return json.Marshal(&scheduleJSON{
		Name: sc.Name, Cron: sc.Cron, Timezone: sc.Timezone, Missed: sc.Missed,
		StartAt: sc.StartAt.UTC(), EndAt: sc.EndAt.UTC(), MaxRuns: sc.MaxRuns,
		Topic: m.Topic, Body: m.Body, OrderKey: m.OrderKey, Tag: m.Tag, Keys: m.Keys, Properties: m.Properties,
		Flag: m.Flag, Room: m.Room, TTLMs: ceilMs(m.TTL),
		Version: sc.Version, CreatedAt: sc.CreatedAt.UTC(), TimedAt: sc.TimedAt.UTC(), Paused: sc.Paused,
		Next: sc.Next.UTC(), Runs: sc.Runs, Recent: sc.recent, ReviewedTo: sc.ReviewedTo.UTC(),
		Behind: sc.Behind, LastError: sc.LastError, Unsettled: sc.unsettled, LeavesBy: sc.leavesBy.UTC(),
	}, json.Deterministic(true))
}

// UnmarshalJSON is the reverse of MarshalJSON. It refuses an unknown field, rather than lose what it says.
func (sc *Schedule) UnmarshalJSON(text []byte) error {
	var j scheduleJSON
	if err := json.Unmarshal(text, &j, json.RejectUnknownMembers(true)); err != nil {
		return err
	}
	*sc = Schedule{
		Schedule: message.Schedule{
			Name: j.Name, Cron: j.Cron, Timezone: j.Timezone, Missed: j.Missed, StartAt: j.StartAt, EndAt: j.EndAt, MaxRuns: j.MaxRuns,
			Message: message.Message{
				Topic: j.Topic, Body: j.Body, OrderKey: j.OrderKey, Tag: j.Tag, Keys: j.Keys, Properties: j.Properties,
				Flag: j.Flag, Room: j.Room, TTL: time.Duration(j.TTLMs) * time.Millisecond,
			},
		},
		Version: j.Version, CreatedAt: j.CreatedAt, TimedAt: j.TimedAt, Paused: j.Paused, Next: j.Next, Runs: j.Runs,
		recent: j.Recent, ReviewedTo: j.ReviewedTo, Behind: j.Behind, LastError: j.LastError,
		unsettled: j.Unsettled, leavesBy: j.LeavesBy,
	}
	return nil
}

// Validate implements [Entry].
func (sc *Schedule) Validate() error {
	if sc.Version < 1 || sc.Runs < 0 {
		return errors.New("version and runs: they count from 1 and from 0")
	}
	return cmp.Or(sc.Schedule.Validate(), checkTime("timed_at", sc.TimedAt, true), checkTime("next", sc.Next, false))
}

func (sc *Schedule) encode() ([]byte, error) {
	revision := [revisionBytes]byte{recordMagic, formatVersion}
	_, _ = rand.Read(revision[offsetVersion+1:]) // It never fails.
	text, err := sc.MarshalJSON()
	return append(revision[:], text...), err
}

// decodeSchedule reads what an op has fetched. A damaged schedule comes back
// with only its name, so that it can be seen, replaced and deleted.
func decodeSchedule(o *op, name, stored string) (*Schedule, error) {
	if isNewer(stored) {
		return nil, fmt.Errorf("schedule %q: %w", name, ErrNewerFormat)
	}
	sc, cut := &Schedule{}, min(revisionBytes, len(stored))
	if sc.UnmarshalJSON([]byte(stored[cut:])) != nil || sc.Name != name || sc.Validate() != nil {
		sc = &Schedule{damaged: true, LastError: "its record in redis is damaged; put the schedule again, or delete it"}
	}
	sc.Name, sc.shard, sc.revision, sc.readAt = name, o.shard, stored[:cut], o.answer.now
	return sc, nil
}
