package intake

import (
	"context"

	"github.com/delayd/delayd/message"
)

// PutSchedule creates or edits a schedule. Its message is checked and gets its defaults now, so its
// ticks don't pass through the intake again.
func (s *Scoped) PutSchedule(ctx context.Context, schedule message.Schedule) (status message.ScheduleStatus, created bool, err error) {
	if err := s.check("message.topic", schedule.Message.Topic); err != nil {
		return status, false, err
	}
	s.setDefaults(&schedule.Message)
	return s.schedules.Put(ctx, schedule)
}

// Schedules are the calls of a cron.Table that name no topic, and so need no check.
type Schedules interface {
	Get(ctx context.Context, name string) (message.ScheduleStatus, error)
	List(ctx context.Context, limit int, cursor string) (message.SchedulePage, error)
	Pause(ctx context.Context, name string) (message.ScheduleStatus, error)
	Resume(ctx context.Context, name string) (message.ScheduleStatus, error)
	Delete(ctx context.Context, name string) (message.ScheduleStatus, error)
	RunNow(ctx context.Context, name string) (message.Status, error)
}

// Schedules returns the schedules whose topics are in scope. Any other is not found.
func (s *Scoped) Schedules() Schedules {
	return s.schedules
}
