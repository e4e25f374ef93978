// Package partial lets this module's own handlers tell consumerdelay how far they got with a batch.
package partial

// Error is a handler's failure at one message. Those before it are done, and are not repeated.
type Error struct {
	Done int
	// Hopeless says that no retry of that message can succeed.
	Hopeless bool
	Err      error
}

func (e *Error) Error() string { return e.Err.Error() }
func (e *Error) Unwrap() error { return e.Err }
