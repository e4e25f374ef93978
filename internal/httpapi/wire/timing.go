package wire

import "time"

// The waits that a node and its clients agree on.
const (
	// RetryAfter is what a node asks for with 429 and 503.
	RetryAfter = time.Second
	// DeadLetterTimeout is how long a node works on a redrive or a purge.
	DeadLetterTimeout = time.Minute
)
