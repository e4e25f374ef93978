package httpapi

import (
	"cmp"
	"context"
	"errors"
	"net/http"

	"github.com/delayd/delayd/internal/httpapi/wire"
	"github.com/delayd/delayd/internal/observe/tracecontext"
	"github.com/delayd/delayd/message"
)

func (s *server) submit(ctx context.Context, w http.ResponseWriter, r request) error {
	m, err := wire.DecodeSubmission(r.body.take())
	if err != nil {
		return err
	}
	tracecontext.FromHeader(r.Header).AddTo(&m.Message)
	result := &r.caller.intake.Submit(ctx, m.Message)[0]
	if result.Err != nil {
		return m.TimeField.Blame(result.Err)
	}
	writeResult(w, createdOrOK(!result.Duplicate), result)
	return nil
}

func (s *server) submitBatch(ctx context.Context, w http.ResponseWriter, r request) error {
	// On its way to Redis a message takes about 1 KiB beside its text, which can be as short as 32 bytes.
	// The request's trace context, which each message gets a copy of, can take as much again.
	trace, messageBytes := tracecontext.FromHeader(r.Header), 1<<10
	if trace.Parent != "" {
		messageBytes *= 2
	}
	if err := r.body.hold(int64(min(len(r.body.data)/32, message.MaxBatchMessages) * messageBytes)); err != nil {
		return err
	}
	batch, err := wire.DecodeBatch(r.body.take())
	if err != nil {
		return err
	}
	for i := range batch.Messages {
		trace.AddTo(&batch.Messages[i])
	}
	results := batch.Results(r.caller.intake.Submit(ctx, batch.Messages...))
	s.errorsToProblems(r.Request, results)
	if failure := commonFailure(results); failure != nil {
		return failure
	}
	writeHeader(w, http.StatusOK, typeJSON)
	_ = wire.WriteResults(w, results) // The caller has gone.
	return nil
}

func (s *server) errorsToProblems(r *http.Request, results []message.Result) {
	var cause error
	var problem *wire.Problem
	for i := range results {
		if err := results[i].Err; err != nil {
			// Neighbours often share one error, which is then logged once.
			if !errors.Is(err, cause) {
				cause, problem = err, s.problem(r, err)
			}
			results[i].Err = problem
		}
	}
}

// commonFailure returns the 429 or 5xx that every result has, if there is one.
// A 200 would hide such an outage from proxies and from callers' retries.
func commonFailure(results []message.Result) (failure *wire.Problem) {
	for i := range results {
		problem, failed := errors.AsType[*wire.Problem](results[i].Err)
		if !failed || callersFault(problem) || failure != nil && failure.Code != problem.Code {
			return nil
		}
		failure = problem
	}
	return failure
}

func (s *server) replace(ctx context.Context, w http.ResponseWriter, r request) error {
	m, err := wire.DecodeSubmission(r.body.take())
	if err != nil {
		return err
	}
	ref, err := r.refToReplace(&m)
	if err != nil {
		return err
	}
	// A PUT that names no order key keeps that of the old message, which must then be loaded.
	if !m.HasOrderKey && ref.AnyKey {
		if err := r.caller.loads.await(ctx, messageLoadBytes); err != nil {
			return err
		}
		defer r.caller.loads.release(messageLoadBytes)
	}
	if !m.HasOrderKey {
		m.OrderKey, err = r.orderKeyOf(ctx, ref)
		if err != nil {
			return err
		}
	}
	m.ID, m.Topic = ref.ID, ref.Topic
	tracecontext.FromHeader(r.Header).AddTo(&m.Message)
	status, created, err := r.caller.intake.Replace(ctx, m.Message)
	if err != nil {
		return m.TimeField.Blame(err)
	}
	writeResult(w, createdOrOK(created), &message.Result{Status: status})
	return nil
}

// refToReplace names the message that a PUT replaces, which is always on the topic of the new one.
func (r request) refToReplace(m *wire.Submission) (message.Ref, error) {
	ref, err := r.ref()
	switch {
	case err != nil:
		return ref, err
	case m.ID != "" && m.ID != ref.ID:
		return ref, wire.Invalid("id", "the body has %.128q but the URL has %.128q; leave it out of the body", m.ID, ref.ID)
	case m.Topic != "" && ref.Topic != "" && m.Topic != ref.Topic:
		return ref, wire.Invalid("topic", "the body has %.128q but the URL has %.128q; a message can't change its topic, "+
			"so cancel it and submit another", m.Topic, ref.Topic)
	case m.HasOrderKey && !ref.AnyKey && m.OrderKey != ref.OrderKey:
		return ref, wire.Invalid("order_key", "the body has %.128q but the URL has %.128q; give it once", m.OrderKey, ref.OrderKey)
	}
	ref.Topic = cmp.Or(ref.Topic, m.Topic)
	return ref, message.ValidateTopic(ref.Topic)
}

// orderKeyOf returns the key that ref gives, else that of the live message that it names, else none.
func (r request) orderKeyOf(ctx context.Context, ref message.Ref) (string, error) {
	if !ref.AnyKey {
		return ref.OrderKey, nil
	}
	status, err := r.caller.intake.Get(ctx, ref)
	if errors.Is(err, message.ErrNotFound) || err == nil && !status.State.Live() {
		return "", nil
	}
	return status.OrderKey, err
}

func createdOrOK(created bool) int {
	if created {
		return http.StatusCreated
	}
	return http.StatusOK
}
