// Package wire is the JSON of the HTTP API, shared by the server, the Go client
// and the command line.
//
// Requests are read strictly: whatever can't be taken exactly as it was written
// is refused, with an error that names the field. Answers are read leniently,
// so that a newer server may add fields. No decoded value shares memory with
// its input.
//
// Messages and statuses come a thousand at a time, so they are written without
// reflection. Their fields are all in fields.go.
package wire

import "time"

// The waits that a node and its clients agree on.
const (
	// RetryAfter is what a node asks for with 429 and 503.
	RetryAfter = time.Second
	// DeadLetterTimeout is how long a node works on a redrive or a purge.
	DeadLetterTimeout = time.Minute
)
