// Package backup writes a namespace as JSON Lines, and reads it back.
// docs/reference/storage-format.md describes the file.
//
// The file is a stored format: every later release must read what this one
// writes. So it has types of its own, and shares none with the HTTP API.
package backup

import (
	"errors"
	"fmt"
	"time"

	"github.com/delayd/delayd/internal/redisstore/export"
	"github.com/delayd/delayd/internal/redisstore/record"
	"github.com/delayd/delayd/message"
	"github.com/delayd/delayd/scheduler/cron"
)

const formatVersion = 2

// MaxLineBytes leaves room for the largest message, with its every byte escaped.
const MaxLineBytes = 32 << 20

// The types of a line.
const (
	typeHeader   = "delayd-export"
	typeControl  = "topic"
	typeLayout   = "layout"
	typeMessage  = "message"
	typeCancel   = "cancel"
	typeSchedule = "schedule"
	typeCorrupt  = "damaged"
	typeTrailer  = "end"
)

// Header is a file's first line.
type Header struct {
	Type      string    `json:"type"`
	Version   int       `json:"version"`
	ExportID  string    `json:"export_id"`
	Namespace string    `json:"namespace"`
	Shards    int       `json:"shards"`
	StartedAt time.Time `json:"started_at"`
}

// Counts say how many entries there are of each kind.
type Counts struct {
	Scheduled int `json:"scheduled"`
	Dead      int `json:"dead"`
	Receipts  int `json:"receipts"`
	Cancels   int `json:"cancels"`
	Topics    int `json:"topics"`
	Layouts   int `json:"layouts"`
	Schedules int `json:"schedules"`
	Damaged   int `json:"damaged"`
}

// Total is the number of entries.
func (c Counts) Total() int {
	return c.Scheduled + c.Dead + c.Receipts + c.Cancels + c.Topics + c.Layouts + c.Schedules + c.Damaged
}

func (c *Counts) add(entry export.Entry) {
	switch e := entry.(type) {
	case *export.Message:
		switch e.State {
		case message.Scheduled:
			c.Scheduled++
		case message.Dead:
			c.Dead++
		default:
			c.Receipts++
		}
	case *export.Cancel:
		c.Cancels++
	case *export.Control:
		c.Topics++
	case *export.Layout:
		c.Layouts++
	case *record.Schedule:
		c.Schedules++
	case *export.Corrupt:
		c.Damaged++
	}
}

// label starts every line after the header. N counts them from 1, so that one
// that is missing or out of place is noticed before an import's checkpoint passes it.
type label struct {
	Type string `json:"type"`
	N    int    `json:"n"`
}

type trailerLine struct {
	label
	ExportID string `json:"export_id"`
	Counts   Counts `json:"counts"`
}

// entryLine is any line between the header and the trailer.
type entryLine interface {
	entry() (export.Entry, error)
}

// lineOf converts an entry into the nth line after the header.
func lineOf(entry export.Entry, n int) entryLine {
	switch e := entry.(type) {
	case *export.Message:
		return messageLineOf(e, n)
	case *export.Control:
		return &controlLine{label{typeControl, n}, e.Topic, e.Paused, e.PerSecond}
	case *export.Layout:
		return &layoutLine{label{typeLayout, n}, e.Name, payloadOf(e.Layout)}
	case *export.Cancel:
		return &cancelLine{label{typeCancel, n}, e.ID, e.Topic, e.Until}
	case *record.Schedule:
		return &scheduleLine{label{typeSchedule, n}, e}
	case *export.Corrupt:
		return &corruptLine{label{typeCorrupt, n}, e.ID, e.OrderKey, e.Schedule, e.Record}
	}
	panic(fmt.Sprintf("backup: no line holds a %T", entry))
}

// emptyLine returns nil for an unknown type.
func emptyLine(lineType string) entryLine {
	switch lineType {
	case typeMessage:
		return &messageLine{}
	case typeControl:
		return &controlLine{}
	case typeLayout:
		return &layoutLine{}
	case typeCancel:
		return &cancelLine{}
	case typeSchedule:
		return &scheduleLine{}
	case typeCorrupt:
		return &corruptLine{}
	}
	return nil
}

type controlLine struct {
	label
	Topic     string  `json:"topic"`
	Paused    bool    `json:"paused,omitzero"`
	PerSecond float64 `json:"per_second,omitzero"`
}

func (l *controlLine) entry() (export.Entry, error) {
	if !l.Paused && l.PerSecond == 0 {
		return nil, errors.New("per_second: it is missing, and the topic isn't paused either")
	}
	return &export.Control{Topic: l.Topic, Control: message.Control{Paused: l.Paused, PerSecond: l.PerSecond}}, nil
}

type layoutLine struct {
	label
	Name string `json:"name"`
	payload
}

func (l *layoutLine) entry() (export.Entry, error) {
	layout, err := l.bytes()
	return &export.Layout{Name: l.Name, Layout: layout}, err
}

type cancelLine struct {
	label
	ID    string    `json:"id"`
	Topic string    `json:"topic,omitempty"`
	Until time.Time `json:"until"`
}

func (l *cancelLine) entry() (export.Entry, error) {
	return &export.Cancel{ID: l.ID, Topic: l.Topic, Until: l.Until.UTC()}, nil
}

// scheduleLine has a schedule in the JSON that Redis holds, which is a stored format too.
type scheduleLine struct {
	label
	Schedule *record.Schedule `json:"schedule"`
}

func (l *scheduleLine) entry() (export.Entry, error) {
	if l.Schedule == nil {
		return nil, errors.New("schedule: it is missing")
	}
	// A misspelt "paused" or "max_runs" must not pass for the field of a later release.
	if len(l.Schedule.Unknown) > 0 {
		return nil, fmt.Errorf("schedule: %.100s is no field; correct it, or use the release that wrote it", l.Schedule.Unknown)
	}
	_, err := cron.Parse(l.Schedule.Cron, l.Schedule.Timezone)
	return l.Schedule, err
}

type corruptLine struct {
	label
	ID       string `json:"id,omitempty"`
	OrderKey string `json:"order_key,omitempty"`
	Schedule string `json:"schedule,omitempty"`
	Record   []byte `json:"record_base64,omitempty"`
}

func (l *corruptLine) entry() (export.Entry, error) {
	return &export.Corrupt{ID: l.ID, OrderKey: l.OrderKey, Schedule: l.Schedule, Record: l.Record}, nil
}
