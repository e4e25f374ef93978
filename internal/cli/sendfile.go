package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"time"

	"github.com/delayd/delayd/internal/httpapi/wire"
	"github.com/delayd/delayd/message"
)

const (
	// batchBytes closes a batch early, to bound the memory that it takes.
	batchBytes = 8 << 20
	// linger is the longest that a line waits for others to fill its batch.
	linger = 50 * time.Millisecond
)

var errInterrupted = errors.New("interrupted")

// sendFile submits a file's lines in order, one batch at a time. It stops at the
// first failure that is no line's fault, since later lines would overtake those.
func (a *app) sendFile(ctx context.Context, node *remote, path string, defaults message.Message) error {
	if err := checkDefaults(defaults); err != nil {
		return usageError{err}
	}
	in := a.Stdin
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return fmt.Errorf("can't read --file: %w", err)
		}
		defer file.Close()
		in = file
	}
	bar := newProgress(a.Stderr, in)
	report := newFileReport(a, node.json)

	var failure, end error
	for batch, err := range batches(ctx, readEntries(bar, &defaults)) {
		// An interrupt lets the batch finish, so that every line's fate is known.
		results := submitEntries(context.WithoutCancel(ctx), node, batch)
		bar.clear()
		if failure, end = report.add(batch, results), err; failure != nil || end != nil {
			break
		}
		bar.draw(report.lastLine)
	}
	if errors.Is(end, io.EOF) {
		return report.finish(true, failure)
	}
	return report.finish(false, cmp.Or(failure, end))
}

// submitEntries returns a result for each entry, also for those that have no message.
func submitEntries(ctx context.Context, node *remote, batch []entry) []message.Result {
	messages, refusals := make([]message.Message, 0, len(batch)), make([]error, len(batch))
	for i := range batch {
		if refusals[i] = batch[i].refusal; refusals[i] == nil {
			messages = append(messages, batch[i].message)
		}
	}
	return wire.Interleave(node.SubmitBatch(ctx, messages), refusals)
}

// batches gathers entries until a batch is full or has lingered. The last batch
// comes with io.EOF, or with what ended the reading.
func batches(ctx context.Context, entries iter.Seq2[entry, error]) iter.Seq2[[]entry, error] {
	return func(yield func([]entry, error) bool) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		read, ended := make(chan entry), make(chan error, 1)
		// A read of a pipe can't be cancelled, so this may outlive the loop until its next line.
		go func() { ended <- pump(ctx, entries, read) }()
		for {
			batch, err := gather(ctx, read, ended)
			if !yield(batch, err) || err != nil {
				return
			}
		}
	}
}

func pump(ctx context.Context, entries iter.Seq2[entry, error], read chan<- entry) error {
	for e, err := range entries {
		if err != nil {
			return err
		}
		select {
		case read <- e:
		case <-ctx.Done():
			return errInterrupted
		}
	}
	return io.EOF
}

func gather(ctx context.Context, read <-chan entry, ended <-chan error) (batch []entry, err error) {
	var lingered <-chan time.Time
	for bytes := 0; len(batch) < message.MaxBatchMessages && bytes < batchBytes; {
		select {
		case e := <-read:
			if batch, bytes = append(batch, e), bytes+e.bytes; lingered == nil {
				lingered = time.After(linger)
			}
		case <-lingered:
			return batch, nil
		case err := <-ended:
			return batch, err
		case <-ctx.Done():
			return batch, errInterrupted
		}
	}
	return batch, nil
}
