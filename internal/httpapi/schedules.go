package httpapi

import (
	"cmp"
	"context"
	"net/http"

	"github.com/delayd/delayd/internal/httpapi/wire"
	"github.com/delayd/delayd/internal/intake"
	"github.com/delayd/delayd/message"
	"github.com/delayd/delayd/scheduler/cron"
)

func (s *server) putSchedule(ctx context.Context, w http.ResponseWriter, r request) error {
	schedule, err := wire.DecodeSchedule(r.body.data)
	if err != nil {
		return err
	}
	name := r.PathValue("name")
	if schedule.Name != "" && schedule.Name != name {
		return wire.Invalid("name", "the body has %.128q but the URL has %.128q; leave it out of the body", schedule.Name, name)
	}
	schedule.Name = name
	status, created, err := r.caller.intake.PutSchedule(ctx, schedule)
	if err != nil {
		return wire.BlameScheduleField(err)
	}
	write(w, createdOrOK(created), typeJSON, wire.AppendScheduleStatus(nil, &status))
	return nil
}

// onSchedule serves a call that needs only a schedule's name.
func onSchedule(call func(intake.Schedules, context.Context, string) (message.ScheduleStatus, error)) serveFunc {
	return func(ctx context.Context, w http.ResponseWriter, r request) error {
		status, err := call(r.caller.intake.Schedules(), ctx, r.PathValue("name"))
		return answerJSON(w, wire.AppendScheduleStatus(nil, &status), err)
	}
}

func (s *server) runSchedule(ctx context.Context, w http.ResponseWriter, r request) error {
	status, err := r.caller.intake.Schedules().RunNow(ctx, r.PathValue("name"))
	return answerStatus(w, status, wire.BlameScheduleField(err))
}

func (s *server) listSchedules(ctx context.Context, w http.ResponseWriter, r request) error {
	limit, err := r.pageSize()
	if err != nil {
		return err
	}
	page, err := r.caller.intake.Schedules().List(ctx, limit, r.query.Get("cursor"))
	if err != nil {
		return err
	}
	writeHeader(w, http.StatusOK, typeJSON)
	_ = wire.WriteSchedulePage(w, page) // The caller has gone.
	return nil
}

// preview answers when a cron spec would run, and stores nothing.
func (s *server) preview(_ context.Context, w http.ResponseWriter, r request) error {
	preview, err := wire.DecodePreview(r.body.data)
	if err != nil {
		return err
	}
	spec, err := cron.Parse(preview.Cron, preview.Timezone)
	if err != nil {
		return err
	}
	if preview.After.IsZero() {
		preview.After = s.store.Now()
	}
	runs := spec.Runs(preview.After, cmp.Or(preview.Count, wire.DefaultPreviewRuns))
	return answerJSON(w, wire.AppendRuns(nil, runs), nil)
}
