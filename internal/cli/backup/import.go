package backup

import (
	"cmp"
	"context"
	"errors"
	"io"

	"github.com/delayd/delayd/internal/redisstore"
	"github.com/delayd/delayd/internal/redisstore/export"
)

// A batch ends at either bound. Its bytes are counted as lines.
const (
	batchEntries = 2048
	batchBytes   = 4 << 20
)

// Import stores the rest of the file, and shows observe what became of each
// entry. It stops at the first fault, and may then be run again from the start.
func Import(ctx context.Context, st *redisstore.Store, r *Reader, observe func(export.Entry, export.Outcome)) error {
	for importer := st.Importer(r.Header.ExportID); ; {
		batch, readErr := r.batch()
		outcomes, err := importer.Import(ctx, batch...)
		for i, outcome := range outcomes {
			observe(batch[i], outcome)
		}
		if err == nil && errors.Is(readErr, io.EOF) {
			return nil
		}
		if err := cmp.Or(err, readErr, ctx.Err()); err != nil {
			return err
		}
	}
}

// batch also returns the valid entries before an error.
func (r *Reader) batch() (entries []export.Entry, err error) {
	for size := 0; len(entries) < batchEntries && size < batchBytes; size += len(r.text) {
		entry, err := r.Next()
		if err != nil {
			return entries, err
		}
		entries = append(entries, entry)
	}
	return entries, nil
}
