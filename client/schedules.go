package client

import (
	"context"
	"net/http"
	"net/url"
	"time"

	"github.com/delayd/delayd/internal/httpapi/wire"
	"github.com/delayd/delayd/message"
)

// PutSchedule creates or replaces the schedule with s's name, and reports whether
// there was none. The same definition again changes nothing, so a program can
// put its schedules each time it starts.
func (c *Client) PutSchedule(ctx context.Context, s message.Schedule) (status message.ScheduleStatus, created bool, err error) {
	if err := s.Validate(); err != nil {
		return status, false, wire.BlameScheduleField(err)
	}
	r := request{method: http.MethodPut, path: schedulePath(s.Name), body: wire.AppendSchedule(nil, &s), repeatable: true}
	status, err = call(ctx, c, &r, wire.DecodeScheduleStatus)
	return status, r.created && err == nil, err
}

// GetSchedule returns a schedule, with its coming runs.
func (c *Client) GetSchedule(ctx context.Context, name string) (message.ScheduleStatus, error) {
	return c.callSchedule(ctx, name, request{method: http.MethodGet, repeatable: true})
}

// PauseSchedule stops a schedule's ticks.
func (c *Client) PauseSchedule(ctx context.Context, name string) (message.ScheduleStatus, error) {
	return c.callSchedule(ctx, name, request{method: http.MethodPost, path: "/pause", repeatable: true})
}

// ResumeSchedule undoes [Client.PauseSchedule].
func (c *Client) ResumeSchedule(ctx context.Context, name string) (message.ScheduleStatus, error) {
	return c.callSchedule(ctx, name, request{method: http.MethodPost, path: "/resume", repeatable: true})
}

// DeleteSchedule removes a schedule, and returns it as it was. It is not repeated
// after an unknown outcome, since the repeat would say that there never was one.
func (c *Client) DeleteSchedule(ctx context.Context, name string) (message.ScheduleStatus, error) {
	return c.callSchedule(ctx, name, request{method: http.MethodDelete})
}

// callSchedule sends r, whose path is below the schedule's own, and reads a status.
func (c *Client) callSchedule(ctx context.Context, name string, r request) (status message.ScheduleStatus, err error) {
	if err := message.ValidateScheduleName(name); err != nil {
		return status, err
	}
	r.path = schedulePath(name) + r.path
	return call(ctx, c, &r, wire.DecodeScheduleStatus)
}

// RunSchedule sends a schedule's message once more, due now, and returns that message.
// It is not repeated after an unknown outcome, since each call makes another.
func (c *Client) RunSchedule(ctx context.Context, name string) (message.Status, error) {
	if err := message.ValidateScheduleName(name); err != nil {
		return message.Status{}, err
	}
	result, err := call(ctx, c, &request{method: http.MethodPost, path: schedulePath(name) + "/run"}, wire.DecodeResult)
	return result.Status, err
}

// ListSchedules returns up to limit schedules by name, or the default number if
// that is zero. cursor is empty, or the NextCursor of the page before.
func (c *Client) ListSchedules(ctx context.Context, limit int, cursor string) (message.SchedulePage, error) {
	path := withQuery("/v1/schedules", pageQuery(limit, cursor))
	return call(ctx, c, &request{method: http.MethodGet, path: path, repeatable: true}, wire.DecodeSchedulePage)
}

// PreviewSchedule returns the first count runs of a cron spec after a time, and
// stores nothing. Zero values mean UTC, now, and five runs.
func (c *Client) PreviewSchedule(ctx context.Context, cron, timezone string, after time.Time, count int) ([]time.Time, error) {
	body := wire.AppendPreview(nil, wire.Preview{Cron: cron, Timezone: timezone, After: after, Count: count})
	r := request{method: http.MethodPost, path: "/v1/schedules/preview", body: body, repeatable: true, changesNothing: true}
	return call(ctx, c, &r, wire.DecodeRuns)
}

func schedulePath(name string) string {
	return "/v1/schedules/" + url.PathEscape(name)
}
