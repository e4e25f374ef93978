package intake

import (
	"context"
	"time"

	"github.com/delayd/delayd/message"
)

// Get returns a message or its receipt.
func (s *Scoped) Get(ctx context.Context, ref message.Ref) (message.Status, error) {
	if err := s.CheckTopic(ref.Topic); err != nil {
		return message.Status{}, err
	}
	return s.store.Get(ctx, ref)
}

// List returns a page of the live messages that a query selects.
func (s *Scoped) List(ctx context.Context, query message.Query) (message.Page, error) {
	if err := s.CheckTopic(query.Topic); err != nil {
		return message.Page{}, err
	}
	return s.store.List(ctx, query)
}

// Forecast counts what falls due in each step of time, on one topic or on all in scope.
func (s *Scoped) Forecast(ctx context.Context, topic string, step time.Duration, steps int) (message.Forecast, error) {
	if err := s.CheckTopic(topic); err != nil {
		return message.Forecast{}, err
	}
	return s.store.Forecast(ctx, topic, step, steps)
}

// Reschedule gives a message a new due time.
func (s *Scoped) Reschedule(ctx context.Context, ref message.Ref, due message.Due) (message.Status, error) {
	if err := s.CheckTopic(ref.Topic); err != nil {
		return message.Status{}, err
	}
	return s.store.Reschedule(ctx, ref, due)
}

// Cancel stops a message. A remembered cancel with no topic covers the topics in scope.
func (s *Scoped) Cancel(ctx context.Context, ref message.Ref, options message.CancelOptions) (message.Status, error) {
	if err := s.CheckTopic(ref.Topic); err != nil {
		return message.Status{}, err
	}
	return s.store.Cancel(ctx, ref, options)
}

// CancelExactly cancels the very message that a lookup returned, and not one that has taken its id since.
func (s *Scoped) CancelExactly(ctx context.Context, known message.Status) (message.Status, error) {
	if err := s.CheckTopic(known.Topic); err != nil {
		return message.Status{}, err
	}
	return s.store.CancelExactly(ctx, known)
}

// CancelIDs cancels the message that each id names.
func (s *Scoped) CancelIDs(ctx context.Context, ids []string, options message.BulkOptions) (message.BulkResult, error) {
	if err := s.CheckTopic(options.Topic); err != nil {
		return message.BulkResult{}, err
	}
	return s.store.CancelIDs(ctx, ids, options)
}

// CancelMatching cancels one page of the messages that a query selects.
func (s *Scoped) CancelMatching(ctx context.Context, query message.Query, options message.BulkOptions) (message.BulkResult, error) {
	if err := s.check("filter.topic", query.Topic); err != nil {
		return message.BulkResult{}, err
	}
	return s.store.CancelMatching(ctx, query, options)
}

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
