package wire

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/delayd/delayd/message"
)

var (
	scheduleFields = []string{"cron", "message", "timezone", "missed", "start_at", "end_at", "max_runs", "name"}
	// templateFields are those of a schedule's message, which gets its id and its time from each tick.
	templateFields = slices.Concat(contentFields, metadataFields)
)

// AppendSchedule appends the JSON that puts s, which must be valid.
func AppendSchedule(dst []byte, s *message.Schedule) []byte {
	return append(appendScheduleFields(append(dst, '{'), s), '}')
}

func appendScheduleFields(dst []byte, s *message.Schedule) []byte {
	dst = appendText(dst, "name", s.Name)
	dst = appendText(dst, "cron", s.Cron)
	dst = appendText(dst, "timezone", s.Timezone)
	dst = appendText(dst, "missed", string(s.Missed))
	dst = AppendMessage(appendName(dst, "message"), &s.Message)
	dst = appendTime(dst, "start_at", s.StartAt)
	dst = appendTime(dst, "end_at", s.EndAt)
	if s.MaxRuns != 0 {
		dst = appendInt(dst, "max_runs", s.MaxRuns)
	}
	return dst
}

// DecodeSchedule is the reverse of [AppendSchedule]. It checks the form of each
// field, and leaves the rest to [message.Schedule.Validate] and the cron parser.
func DecodeSchedule(data []byte) (message.Schedule, error) {
	var d scheduleDraft
	err := decodeObject(data, scheduleFields, d.set)
	if err == nil {
		d.Message, err = decodeTemplate(d.template)
	}
	if err != nil {
		return message.Schedule{}, err
	}
	return d.Schedule, nil
}

type scheduleDraft struct {
	message.Schedule
	// template is the JSON of the message. It is read last, so that an error can name a field inside it.
	template jsontext.Value
}

func (d *scheduleDraft) set(field string, v jsontext.Value) (err error) {
	switch field {
	case "name":
		d.Name, err = decodeString(v)
	case "cron":
		d.Cron, err = decodeString(v)
	case "timezone":
		d.Timezone, err = decodeString(v)
	case "missed":
		var missed string
		missed, err = decodeString(v)
		d.Missed = message.Missed(missed)
	case "message":
		d.template = v
	case "start_at":
		d.StartAt, err = decodeInstant(v)
	case "end_at":
		d.EndAt, err = decodeInstant(v)
	case "max_runs":
		d.MaxRuns, err = decodeCount(v, math.MaxInt32, "no limit")
	}
	return err
}

func decodeTemplate(v jsontext.Value) (message.Message, error) {
	if v.Kind() != '{' {
		return message.Message{}, Invalid("message", `give what each tick sends, as an object such as {"topic": "reports", "body": "run"}`)
	}
	d, err := decodeDraft(v, templateFields)
	switch field := invalidField(err); {
	case field == "":
		return d.Message, err
	case field == "id" || field == "source_id" || slices.Contains(timeFields, field):
		return d.Message, Invalid("message."+field, "each tick gives its message an id and a due time; leave it out")
	default:
		return d.Message, blame("message."+field, err)
	}
}

// BlameScheduleField makes the refusal of a schedule's message name the field as
// the JSON has it: message.topic for topic. Any other error stays as it is.
func BlameScheduleField(err error) error {
	if field := invalidField(err); slices.Contains(messageFields, field) {
		return blame("message."+field, err)
	}
	return err
}

// decodeCount reads a number from 1 to most. It refuses 0, which could mean "none" or "the default".
// absence says, for the error, what leaving the field out means.
func decodeCount(v jsontext.Value, most int, absence string) (int, error) {
	n, err := strconv.Atoi(string(v))
	if err != nil || n < 1 || n > most {
		return 0, fmt.Errorf("it must be a whole number from 1 to %d, with no quotes; leave it out for %s", most, absence)
	}
	return n, nil
}

// AppendScheduleStatus appends a schedule as the API returns it, with its defaults spelt out.
func AppendScheduleStatus(dst []byte, s *message.ScheduleStatus) []byte {
	dst = append(dst, '{')
	if s.State == message.ScheduleDamaged {
		dst = appendText(dst, "name", s.Name)
	} else {
		schedule := s.Schedule
		schedule.Timezone, schedule.Missed = cmp.Or(s.Timezone, "UTC"), cmp.Or(s.Missed, message.MissedOnce)
		dst = appendScheduleFields(dst, &schedule)
	}
	dst = appendText(dst, "state", string(s.State))
	dst = strconv.AppendBool(appendName(dst, "paused"), s.State == message.SchedulePaused)
	dst = appendInt(dst, "version", s.Version)
	dst = appendInt(dst, "runs", s.Runs)
	dst = appendTime(dst, "created_at", s.CreatedAt)
	dst = appendTime(dst, "last_run_at", s.LastRunAt)
	dst = appendText(dst, "last_run_id", s.LastRunID)
	dst = appendText(dst, "last_error", s.LastError)
	return append(appendNext(dst, s.Next), '}')
}

// WriteSchedulePage writes a page of a listing, and a newline.
func WriteSchedulePage(w io.Writer, page message.SchedulePage) error {
	return writeList(w, `{"schedules":[`, page.Schedules, AppendScheduleStatus, pageEnd(page.NextCursor))
}

// scheduleJSON is for reading what [AppendScheduleStatus] writes.
type scheduleJSON struct {
	Name      string                `json:"name"`
	Cron      string                `json:"cron"`
	Timezone  string                `json:"timezone"`
	Missed    message.Missed        `json:"missed"`
	Message   messageJSON           `json:"message"`
	StartAt   time.Time             `json:"start_at"`
	EndAt     time.Time             `json:"end_at"`
	MaxRuns   int                   `json:"max_runs"`
	State     message.ScheduleState `json:"state"`
	Version   int                   `json:"version"`
	Runs      int                   `json:"runs"`
	CreatedAt time.Time             `json:"created_at"`
	LastRunAt time.Time             `json:"last_run_at"`
	LastRunID string                `json:"last_run_id"`
	LastError string                `json:"last_error"`
	Next      []time.Time           `json:"next"`
}

func (j *scheduleJSON) status() (message.ScheduleStatus, error) {
	if j.Name == "" || j.State == "" {
		return message.ScheduleStatus{}, errors.New("a schedule in it has no name or no state")
	}
	m, err := j.Message.message()
	return message.ScheduleStatus{
		Schedule: message.Schedule{
			Name: j.Name, Cron: j.Cron, Timezone: j.Timezone, Missed: j.Missed,
			Message: m, StartAt: j.StartAt, EndAt: j.EndAt, MaxRuns: j.MaxRuns,
		},
		State: j.State, Version: j.Version, CreatedAt: j.CreatedAt, Runs: j.Runs,
		LastRunAt: j.LastRunAt, LastRunID: j.LastRunID, LastError: j.LastError, Next: j.Next,
	}, err
}

// DecodeScheduleStatus is the reverse of [AppendScheduleStatus].
func DecodeScheduleStatus(data []byte) (message.ScheduleStatus, error) {
	var doc scheduleJSON
	if err := unmarshal(data, &doc); err != nil {
		return message.ScheduleStatus{}, err
	}
	return doc.status()
}

// DecodeSchedulePage is the reverse of [WriteSchedulePage].
func DecodeSchedulePage(data []byte) (page message.SchedulePage, err error) {
	var doc struct {
		Schedules  []scheduleJSON `json:"schedules"`
		NextCursor string         `json:"next_cursor"`
	}
	if err := unmarshal(data, &doc); err != nil {
		return page, err
	}
	page.Schedules, err = convertList("schedules", doc.Schedules, (*scheduleJSON).status)
	page.NextCursor = doc.NextCursor
	return page, err
}
