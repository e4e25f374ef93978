package redisstore

import (
	"context"
	"fmt"
	"time"

	"github.com/delayd/delayd/internal/redisstore/record"
)

const (
	// minNoteLifetime outlasts a client's retries, however briefly receipts are kept.
	minNoteLifetime = 2 * time.Minute
	// maxNoteBytes bounds a note's name and text together.
	maxNoteBytes = 1 << 10
)

// SwapNote sets a short text that all nodes share, if it is absent or equals old, and returns what it
// was before, or "". A gateway notes there what the first try of a request saw. A note lasts as long
// as a receipt, and at least two minutes. If the reply is lost and the script runs again, the call
// may find its own text. A full Redis refuses to set one, with [ErrFull].
func (s *Store) SwapNote(ctx context.Context, name, old, next string) (found string, err error) {
	if size := len(name) + len(next); size > maxNoteBytes {
		return "", fmt.Errorf("a note of %d bytes is over the limit of %d", size, maxNoteBytes)
	}
	sh := s.ns.Shards.Of(record.NewRef(name, ""))
	op := sh.Op(s.scripts.swapNote, "", old, next)
	op.Keys = []string{sh.Note(name)}
	a, err := s.ns.CoalesceOne(ctx, op)
	a.Scan(&found)
	return found, err
}
