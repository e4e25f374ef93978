package connect

import (
	"errors"
	"fmt"
	"strings"

	"github.com/redis/go-redis/v9"
)

var (
	// ErrUnavailable means that Redis didn't answer, or didn't make a write as durable as was asked.
	// The change may or may not have been made.
	ErrUnavailable = errors.New("redis is unavailable")
	// ErrFull means that Redis is at its memory limit, and stored nothing.
	ErrFull = errors.New("redis is full; wait for due messages to drain, or raise its maxmemory")
)

// Classify turns an error of go-redis into [ErrFull], into [ErrUnavailable] if a retry may help, or
// else into a plain error.
func Classify(err error) error {
	var reply redis.Error
	switch {
	case err == nil || errors.Is(err, ErrUnavailable):
		return err
	// Redis 6.2 wraps this in a script error, where redis.IsOOMError misses it.
	case strings.Contains(err.Error(), "OOM command not allowed"):
		return ErrFull
	case errors.As(err, &reply) && !isTransient(err):
		return fmt.Errorf("redis: %w", err)
	}
	return fmt.Errorf("%w: %w", ErrUnavailable, err)
}

// isTransient reports whether an error reply comes from a state that Redis will leave, such as
// loading, failing over or moving a slot.
func isTransient(err error) bool {
	code, _, _ := strings.Cut(err.Error(), " ")
	switch code {
	case "LOADING", "READONLY", "MASTERDOWN", "CLUSTERDOWN", "TRYAGAIN", "MOVED", "ASK", "NOREPLICAS", "BUSY", "MISCONF":
		return true
	}
	// Kvrocks says these while its disk is full, and at its own size limit.
	if strings.HasPrefix(err.Error(), "ERR IO error") || strings.Contains(err.Error(), "reached max-db-size") {
		return true
	}
	// Some versions put a prefix before an error from inside a script.
	return strings.Contains(err.Error(), "-READONLY") || redis.IsMaxClientsError(err)
}
