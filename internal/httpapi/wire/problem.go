package wire

import (
	"errors"
	"net/http"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/delayd/delayd/message"
)

// The codes of problems. Callers branch on them, so they never change.
const (
	CodeInvalidJSON      = "invalid_json"
	CodeInvalidField     = "invalid_field"
	CodeUnauthorized     = "unauthorized"
	CodeForbidden        = "forbidden"
	CodeCrossOrigin      = "cross_origin"
	CodeNotFound         = "not_found"
	CodeUnknownRoute     = "unknown_route"
	CodeMethodNotAllowed = "method_not_allowed"
	CodeConflict         = "id_conflict"
	CodeAmbiguous        = "ambiguous_id"
	CodeTooLate          = "too_late"
	CodeTooLarge         = "too_large"
	CodeTooSlow          = "too_slow"
	CodeBusy             = "busy"
	CodeQuota            = "quota_exceeded"
	CodeCorrupt          = "corrupt"
	CodeInternal         = "internal"
	CodeStoreFull        = "store_full"
	CodeUnavailable      = "unavailable"
)

// Problem is an RFC 9457 problem document. As an error, it wraps the error of
// package message that it stands for, if there is one.
type Problem struct { //nolint:errname // It is the RFC's name.
	Type   string `json:"type"`
	Title  string `json:"title"`
	Status int    `json:"status"`
	Code   string `json:"code"`
	Detail string `json:"detail"`
	// Field names the field or query parameter at fault, if one is.
	Field string `json:"field,omitempty"`
}

// NewProblem returns a problem whose type and title follow from its HTTP status.
func NewProblem(status int, code, detail string) *Problem {
	return &Problem{Type: "about:blank", Title: http.StatusText(status), Status: status, Code: code, Detail: detail}
}

// sentinels pairs the errors of package message with the problems that carry them over HTTP.
var sentinels = []struct {
	err    error
	status int
	code   string
}{
	{message.ErrNotFound, http.StatusNotFound, CodeNotFound},
	{message.ErrTooLate, http.StatusConflict, CodeTooLate},
	{message.ErrConflict, http.StatusConflict, CodeConflict},
	{message.ErrAmbiguous, http.StatusConflict, CodeAmbiguous},
	{message.ErrQuota, http.StatusTooManyRequests, CodeQuota},
}

// ProblemOf returns the problem that err wraps, or the one for an error of
// package message. Any other error is a problem with [CodeInternal].
func ProblemOf(err error) *Problem {
	if problem, ok := errors.AsType[*Problem](err); ok {
		return problem
	}
	if invalid, ok := errors.AsType[*message.InvalidError](err); ok {
		problem := NewProblem(http.StatusBadRequest, CodeInvalidField, invalid.Error())
		if invalid.TooLarge {
			problem = NewProblem(http.StatusRequestEntityTooLarge, CodeTooLarge, invalid.Error())
		}
		problem.Field = invalid.Field
		return problem
	}
	for _, sentinel := range sentinels {
		if errors.Is(err, sentinel.err) {
			return NewProblem(sentinel.status, sentinel.code, err.Error())
		}
	}
	return NewProblem(http.StatusInternalServerError, CodeInternal, err.Error())
}

func (p *Problem) Error() string {
	return p.Detail
}

// Unwrap is the reverse of [ProblemOf].
func (p *Problem) Unwrap() error {
	if p.Field != "" {
		detail := strings.TrimPrefix(p.Detail, p.Field+": ")
		return &message.InvalidError{Field: p.Field, Detail: detail, TooLarge: p.Code == CodeTooLarge}
	}
	for _, sentinel := range sentinels {
		if p.Code == sentinel.code {
			return sentinel.err
		}
	}
	return nil
}

// AppendProblem appends p's JSON to dst.
func AppendProblem(dst []byte, p *Problem) []byte {
	return appendStruct(dst, p)
}

// DecodeProblem returns nil unless data is one of delayd's problems.
func DecodeProblem(data []byte) *Problem {
	var p Problem
	if json.Unmarshal(data, &p) == nil && p.Code != "" && p.Detail != "" {
		return &p
	}
	return nil
}
