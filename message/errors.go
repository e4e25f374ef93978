package message

import (
	"errors"
	"fmt"
)

// The errors of a call that names a message. Test for them with [errors.Is].
var (
	// ErrNotFound means that no message or receipt has the id, or no schedule the name.
	ErrNotFound = errors.New("not found")
	// ErrTooLate means that the message is being sent, was sent, or may have been.
	ErrTooLate = errors.New("too late")
	// ErrConflict means that a live message has the id, with another payload or time.
	ErrConflict = errors.New("id conflict")
	// ErrAmbiguous means that several topics or order keys have a live message with the id.
	ErrAmbiguous = errors.New("ambiguous id")
	// ErrQuota means that a topic or the namespace is at its quota, for now. Nothing was stored.
	ErrQuota = errors.New("quota exceeded")
)

// InvalidError is input that can never be accepted, so a retry can't help.
type InvalidError struct {
	// Field is the name of the field in the HTTP API.
	Field string
	// Detail gives the cause and the fix.
	Detail string
	// TooLarge is set when the input is past a limit on size.
	TooLarge bool
}

func (e *InvalidError) Error() string {
	return e.Field + ": " + e.Detail
}

func invalid(field, format string, args ...any) error {
	return &InvalidError{Field: field, Detail: fmt.Sprintf(format, args...)}
}

func tooLarge(field string, size, limit int, unit, fix string) error {
	detail := fmt.Sprintf("%d %s is over the limit of %d; %s", size, unit, limit, fix)
	return &InvalidError{Field: field, Detail: detail, TooLarge: true}
}
