package wire

import (
	"cmp"
	"errors"
	"io"
	"strconv"
	"time"

	"github.com/delayd/delayd/message"
)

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
