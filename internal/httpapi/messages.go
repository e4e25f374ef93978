package httpapi

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strconv"

	"github.com/delayd/delayd/internal/httpapi/access"
	"github.com/delayd/delayd/internal/httpapi/wire"
	"github.com/delayd/delayd/message"
)

// ref returns the message that the URL names. An empty order_key means a message that has none, and
// an absent one means any.
func (r request) ref() (message.Ref, error) {
	ref := message.Ref{
		ID: r.PathValue("id"), Topic: r.query.Get("topic"), OrderKey: r.query.Get("order_key"), AnyKey: !r.query.Has("order_key"),
	}
	if ref.Topic == "" && r.query.Has("topic") {
		return ref, wire.Invalid("topic", "%v", wire.ErrEmptyTopic)
	}
	return ref, nil
}

func (s *server) get(ctx context.Context, w http.ResponseWriter, r request) error {
	ref, err := r.ref()
	if err != nil {
		return err
	}
	status, err := r.caller.intake.Get(ctx, ref)
	return answerStatus(w, status, err)
}

func (s *server) reschedule(ctx context.Context, w http.ResponseWriter, r request) error {
	ref, err := r.ref()
	if err != nil {
		return err
	}
	due, field, err := wire.DecodeDue(r.body.data)
	if err != nil {
		return err
	}
	status, err := r.caller.intake.Reschedule(ctx, ref, due)
	return answerStatus(w, status, field.Blame(err))
}

func (s *server) cancel(ctx context.Context, w http.ResponseWriter, r request) error {
	ref, err := r.ref()
	if err != nil {
		return err
	}
	options, err := cancelOptions(r.query)
	if err != nil {
		return err
	}
	if options.Remember != 0 && ref.Topic == "" && !r.caller.Scope().IsAll() {
		return forbidden("a remembered cancel with no topic stops its id on every topic; " +
			"give the topic, or use a token that covers every topic")
	}
	status, err := r.caller.intake.Cancel(ctx, ref, options)
	return answerStatus(w, status, err)
}

func cancelOptions(query url.Values) (options message.CancelOptions, err error) {
	if query.Has("force") {
		options.Force, err = strconv.ParseBool(query.Get("force"))
		if err != nil {
			return options, wire.Invalid("force", "%.64q is neither true nor false; write force=true", query.Get("force"))
		}
	}
	if query.Has("remember") {
		options.Remember, err = message.ParseDuration(query.Get("remember"))
		if err != nil {
			return options, wire.Invalid("remember", "%v", err)
		}
		if options.Remember == 0 {
			return options, wire.Invalid("remember", "it must be above zero; leave it out to remember nothing")
		}
	}
	return options, nil
}

func answerStatus(w http.ResponseWriter, status message.Status, err error) error {
	if err == nil {
		writeResult(w, http.StatusOK, &message.Result{Status: status})
	}
	return err
}

func (s *server) list(ctx context.Context, w http.ResponseWriter, r request) error {
	query, err := wire.DecodeFilters(r.query)
	if err != nil {
		return err
	}
	query.Cursor = r.query.Get("cursor")
	query.Limit, err = r.pageSize()
	if err != nil {
		return err
	}
	page, err := r.caller.intake.List(ctx, query)
	if err != nil {
		return err
	}
	writeHeader(w, http.StatusOK, typeJSON)
	_ = wire.WritePage(w, page) // The caller has gone.
	return nil
}

func (r request) pageSize() (int, error) {
	text := r.query.Get("limit")
	if text == "" {
		return message.DefaultPageSize, nil
	}
	limit, err := strconv.Atoi(text)
	if err != nil || limit < 1 || limit > message.MaxPageSize {
		return 0, wire.Invalid("limit", "%.64q is no page size; give a number from 1 to %d", text, message.MaxPageSize)
	}
	return limit, nil
}

// maxBulkBytes fits the longest list of the longest ids, even if JSON escapes their every byte.
const maxBulkBytes = 1 << 20

func (s *server) cancelBulk(ctx context.Context, w http.ResponseWriter, r request) error {
	cancel, err := wire.DecodeBulkCancel(r.body.data)
	if err != nil {
		return err
	}
	var result message.BulkResult
	switch {
	case cancel.Query == nil:
		result, err = r.caller.intake.CancelIDs(ctx, cancel.IDs, cancel.BulkOptions)
	case r.caller.Has(access.Read):
		result, err = r.caller.intake.CancelMatching(ctx, *cancel.Query, cancel.BulkOptions)
	default:
		// A filter is a listing and a cancel in one, so it needs the roles of both.
		return forbidden("a cancel by filter also needs the role %s, which the token lacks; use another, or add the role to it", access.Read)
	}
	switch {
	case err != nil && result.Cancelled > 0:
		// A code such as busy would tell the caller that nothing was done.
		return unavailable(fmt.Sprintf("it stopped with %d cancelled, and is safe to repeat: %v", result.Cancelled, s.problem(r.Request, err)))
	case err != nil:
		return err
	}
	for i, skipped := range result.Skipped {
		result.Skipped[i].Err = s.problem(r.Request, skipped.Err)
	}
	return answerJSON(w, wire.AppendBulkResult(nil, &result), nil)
}
