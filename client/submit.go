package client

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/delayd/delayd/internal/httpapi/wire"
	"github.com/delayd/delayd/message"
)

// Submit schedules a message. If m has no id, it gets one before the first try,
// so that no retry can schedule it twice. The result has that id even when the
// call fails: submit it again with the id, or look it up. The error is also the
// result's Err.
//
// An id belongs to its topic and order key. While it is live there, the same
// message again is a duplicate, and any other fails with [message.ErrConflict]:
// use [Client.Replace] to change it.
//
// Duplicate is set only if the message was known before this call, and not when a
// retry finds what an earlier try stored. For an id that the caller chose, the
// two are told apart by the message's CreatedAt, which works as far as this
// machine's clock agrees with Redis's.
func (c *Client) Submit(ctx context.Context, m message.Message) (message.Result, error) {
	var result message.Result
	s := newSubmission(&m, &result, time.Now())
	if result.Err != nil {
		return result, result.Err
	}
	r := request{method: http.MethodPost, path: "/v1/messages", body: wire.AppendMessage(nil, &result.Message), repeatable: true}
	answer, err := call(ctx, c, &r, wire.DecodeResult)
	s.maybeApplied, result.Err = r.maybeApplied, err
	if err == nil {
		s.accept(&answer)
	}
	return result, result.Err
}

// SubmitBatch is [Client.Submit] for any number of messages, and returns their
// results in the same order. One bad message doesn't stop the rest, and only
// those that need it are tried again.
//
// The messages go in as few requests as the limits allow, one after another. If
// a request fails as a whole, the later ones are not sent, and their messages
// get its error.
func (c *Client) SubmitBatch(ctx context.Context, messages []message.Message) []message.Result {
	results := make([]message.Result, len(messages))
	waiting := make([]*submission, 0, len(messages))
	start := time.Now()
	for i := range messages {
		if s := newSubmission(&messages[i], &results[i], start); results[i].Err == nil {
			waiting = append(waiting, s)
		}
	}
	for len(waiting) > 0 {
		body, count := encodeBatch(waiting)
		failure := c.sendWithRetries(ctx, waiting[:count], body)
		waiting = waiting[count:]
		if failure != nil {
			unsent := *failure
			unsent.MaybeApplied, unsent.cause = false, fmt.Errorf("not sent, after: %w", failure.cause)
			failAll(waiting, &unsent)
			break
		}
	}
	return results
}

// sendWithRetries sends body, the JSON of the batch, and gives every submission a result. It
// returns the last try's error, if that failed as a whole.
func (c *Client) sendWithRetries(ctx context.Context, batch []*submission, body []byte) *Error {
	for tries := 1; ; tries++ {
		var answers []message.Result
		failure := c.try(ctx, &request{
			method: http.MethodPost, path: "/v1/messages/batch", body: body,
			decode: func(body []byte) (err error) {
				answers, err = wire.DecodeResults(body, len(batch))
				return err
			},
		})
		if failure != nil {
			again := waitToRetry(ctx, tries, failure)
			failure = withContextError(ctx, failure)
			failAll(batch, failure)
			if !again {
				return failure
			}
			continue
		}
		batch, failure = recordAnswers(batch, answers)
		if failure == nil || !waitToRetry(ctx, tries, failure) {
			return nil
		}
		body, _ = encodeBatch(batch)
	}
}

// recordAnswers puts the answers in the results. It returns the submissions that are worth another
// try, and the error of one of them.
func recordAnswers(batch []*submission, answers []message.Result) (again []*submission, cause *Error) {
	for i, s := range batch {
		problem, failed := errors.AsType[*wire.Problem](answers[i].Err)
		if !failed {
			s.accept(&answers[i])
			continue
		}
		failure := statusError(problem.Status, problem.Code, problem)
		if failure.Retryable {
			// A result in a batch has no Retry-After header, so use the wait that a node would ask for.
			failure.RetryAfter = wire.RetryAfter
			again, cause = append(again, s), failure
		}
		s.fail(failure)
	}
	return again, cause
}

// encodeBatch encodes as many of the submissions as one request may carry.
// Any valid message fits alone.
func encodeBatch(submissions []*submission) (body []byte, count int) {
	const end = "]}"
	submissions = submissions[:min(len(submissions), message.MaxBatchMessages)]
	guess := 0
	for _, s := range submissions {
		guess += len(s.result.Body) + 128
	}
	body = append(make([]byte, 0, min(guess, message.MaxBatchBytes)), `{"messages":[`...)
	for _, s := range submissions {
		before := len(body)
		body = wire.AppendMessage(body, &s.result.Message)
		if len(body)+len(end) > message.MaxBatchBytes {
			body = body[:before]
			break
		}
		body, count = append(body, ','), count+1
	}
	return append(body[:len(body)-1], end...), count
}

// submission follows one message through its tries. Until it is accepted, its
// result holds the message to send.
type submission struct {
	result *message.Result
	start  time.Time
	// freshID is set when the id was made for this call.
	freshID bool
	// maybeApplied is set once a try that failed may have stored the message.
	maybeApplied bool
}

// newSubmission puts m in result, with an id, and with an error if it is invalid.
func newSubmission(m *message.Message, result *message.Result, start time.Time) *submission {
	result.Message = *m
	if m.ID == "" {
		result.ID = message.NewID()
	}
	result.Err = result.Validate()
	return &submission{result: result, start: start, freshID: m.ID == ""}
}

// accept records a success. A duplicate of what an earlier try of this very call stored is no
// duplicate to the caller.
func (s *submission) accept(answer *message.Result) {
	*s.result = *answer
	if s.freshID || (s.maybeApplied && answer.CreatedAt.UnixMilli() >= s.start.UnixMilli()) {
		s.result.Duplicate = false
	}
}

func (s *submission) fail(failure *Error) {
	s.maybeApplied = s.maybeApplied || failure.MaybeApplied
	s.result.Err = failure.afterTries(s.maybeApplied)
}

func failAll(submissions []*submission, failure *Error) {
	for _, s := range submissions {
		s.fail(failure)
	}
}
