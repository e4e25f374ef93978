package cli

import (
	"cmp"
	"context"
	"errors"
	"io"
	"iter"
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

// sendFile submits a file's lines in order, one batch at a time. It stops at the first failure that
// is no line's fault, such as a node that is down, since later lines would overtake the failed ones.
func (a *app) sendFile(ctx context.Context, node *remote, in io.Reader, defaults message.Message) error {
	bar := newProgress(a.Stderr, in)
	report := newFileReport(a, node.json)

	var failure, end error
	for batch, err := range batches(ctx, readEntries(bar, &defaults)) {
		// An interrupt lets the batch finish, so that what became of every line is known.
		results := submitEntries(context.WithoutCancel(ctx), node, batch)
		bar.clear()
		failure, end = report.add(batch, results), err
		if failure != nil || end != nil {
			break
		}
		bar.draw(report.lastLine)
	}
	if errors.Is(end, io.EOF) {
		return report.finish(true, failure)
	}
	return report.finish(false, cmp.Or(failure, end))
}

// submitEntries returns a result for each entry. That of a refused one is its refusal.
func submitEntries(ctx context.Context, node *remote, batch []entry) []message.Result {
	messages, refusals := make([]message.Message, 0, len(batch)), make([]error, len(batch))
	for i := range batch {
		refusals[i] = batch[i].refusal
		if refusals[i] == nil {
			messages = append(messages, batch[i].message)
		}
	}
	return wire.Interleave(node.SubmitBatch(ctx, messages), refusals)
}

// batches groups entries. The last batch comes with the error that ended them, such as io.EOF.
func batches(ctx context.Context, entries iter.Seq2[entry, error]) iter.Seq2[[]entry, error] {
	return func(yield func([]entry, error) bool) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		read, ended := make(chan entry), make(chan error, 1)
		// A read of a pipe can't be cancelled, so this may outlive the loop until its next line.
		go func() {
			for e, err := range entries {
				if err != nil {
					ended <- err
					return
				}
				select {
				case read <- e:
				case <-ctx.Done():
					return
				}
			}
		}()
		for {
			batch, err := fillBatch(ctx, read, ended)
			if !yield(batch, err) || err != nil {
				return
			}
		}
	}
}

// fillBatch takes entries until the batch is full, or its first has waited for linger.
func fillBatch(ctx context.Context, read <-chan entry, ended <-chan error) (batch []entry, err error) {
	var lingered <-chan time.Time
	for size := 0; len(batch) < message.MaxBatchMessages && size < batchBytes; {
		select {
		case e := <-read:
			batch, size = append(batch, e), size+e.sizeBytes
			if lingered == nil {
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
