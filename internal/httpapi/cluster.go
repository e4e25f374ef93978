package httpapi

import (
	"context"
	"net/http"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/delayd/delayd/internal/httpapi/wire"
	"github.com/delayd/delayd/internal/observe/overview"
	"github.com/delayd/delayd/message"
)

func (s *server) cluster(ctx context.Context, w http.ResponseWriter, r request) error {
	view, err := s.store.Overview(ctx)
	if err != nil {
		return err
	}
	text, err := json.Marshal(overview.Summarize(view), jsontext.AllowInvalidUTF8(true))
	return answerJSON(w, text, err)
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
