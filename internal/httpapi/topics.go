package httpapi

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/delayd/delayd/internal/httpapi/wire"
	"github.com/delayd/delayd/message"
)

func (s *server) stats(ctx context.Context, w http.ResponseWriter, r request) error {
	stats, err := r.caller.intake.Stats(ctx)
	return answerJSON(w, wire.AppendStats(nil, stats), err)
}

func (s *server) pause(ctx context.Context, w http.ResponseWriter, r request) error {
	control, err := s.store.Pause(ctx, r.PathValue("topic"))
	return answerJSON(w, wire.AppendControl(nil, r.PathValue("topic"), control), err)
}

func (s *server) resume(ctx context.Context, w http.ResponseWriter, r request) error {
	control, err := s.store.Resume(ctx, r.PathValue("topic"))
	return answerJSON(w, wire.AppendControl(nil, r.PathValue("topic"), control), err)
}

func (s *server) limit(ctx context.Context, w http.ResponseWriter, r request) error {
	perSecond, err := wire.DecodeLimit(r.body.data)
	if err != nil {
		return err
	}
	control, err := s.store.Limit(ctx, r.PathValue("topic"), perSecond)
	return answerJSON(w, wire.AppendControl(nil, r.PathValue("topic"), control), err)
}

func (s *server) countDead(ctx context.Context, w http.ResponseWriter, r request) error {
	counts, cursor, err := r.caller.intake.CountDead(ctx, r.PathValue("topic"), r.query.Get("cursor"))
	return answerJSON(w, wire.AppendDeadCounts(nil, wire.DeadCounts{Reasons: counts, NextCursor: cursor}), err)
}

// reasons returns the query's list of dead letters' reasons. It keeps an empty one, which the store
// refuses: dropping it would widen the call to every dead letter.
func (r request) reasons() (reasons []message.Reason) {
	if r.query.Has("reason") {
		for name := range strings.SplitSeq(r.query.Get("reason"), ",") {
			reasons = append(reasons, message.Reason(name))
		}
	}
	return reasons
}

func (s *server) redrive(ctx context.Context, w http.ResponseWriter, r request) error {
	count, err := r.caller.intake.Redrive(ctx, r.PathValue("topic"), r.reasons()...)
	return s.answerCount(w, r, wire.Redriven, count, err)
}

func (s *server) purge(ctx context.Context, w http.ResponseWriter, r request) error {
	count, err := r.caller.intake.Purge(ctx, r.PathValue("topic"), r.reasons()...)
	return s.answerCount(w, r, wire.Purged, count, err)
}

func (s *server) answerCount(w http.ResponseWriter, r request, name string, count int, err error) error {
	if err != nil && count > 0 {
		// A code such as busy or store_full would tell the caller that nothing was done.
		return unavailable(fmt.Sprintf("it stopped with %d %s: %v", count, name, s.problem(r.Request, err)))
	}
	return answerJSON(w, wire.AppendCount(nil, name, count), err)
}

func (s *server) forecast(ctx context.Context, w http.ResponseWriter, r request) error {
	step, steps, err := parseSpan(message.Span(r.query.Get("span")))
	if err != nil {
		return err
	}
	forecast, err := r.caller.intake.Forecast(ctx, r.query.Get("topic"), step, steps)
	return answerJSON(w, wire.AppendForecast(nil, forecast), err)
}

func parseSpan(span message.Span) (step time.Duration, steps int, err error) {
	switch span {
	case message.NextHour, "":
		return time.Minute, 60, nil
	case message.NextDay:
		return 15 * time.Minute, 96, nil
	case message.NextMonth:
		return 6 * time.Hour, 120, nil
	}
	return 0, 0, wire.Invalid("span", "%.32q is unknown; use hour, day or month", span)
}
