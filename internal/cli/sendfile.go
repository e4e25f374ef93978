package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"maps"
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

// maxLineBytes leaves room for the largest body, with its every byte escaped.
const maxLineBytes = message.MaxBatchBytes

const jsonLinesAdvice = "--file takes JSON Lines in UTF-8, one message a line; " +
	"convert a JSON array with `jq -c '.[]'`, and indented JSON with `jq -c .`"

var (
	errNotJSONLines = errors.New("the file's first two lines are not JSON objects, so nothing was sent\n" + jsonLinesAdvice)
	errLineLimit    = wire.Invalid("body", "the line is over the limit of %d MiB; give each message a line of its own", maxLineBytes>>20)
)

// entry is a line of the file that "send --file" reads: its message, or why it has none.
type entry struct {
	line      int
	sizeBytes int
	message   message.Message
	refusal   error
}

// readEntries yields the lines of a JSON Lines file. Its last yield is an error: io.EOF if all was read.
// It gives up on a file that starts with two malformed lines, rather than refuse each of a million.
func readEntries(in io.Reader, defaults *message.Message) iter.Seq2[entry, error] {
	return func(yield func(entry, error) bool) {
		lines := newLineReader(in, maxLineBytes)
		for read, malformed := 1, 0; ; read++ {
			l, err := lines.next()
			if err != nil {
				yield(entry{}, err)
				return
			}
			e := decodeLine(l, defaults)
			if isMalformed(e.refusal) {
				malformed++
			}
			if read == 2 && malformed == 2 {
				err = errNotJSONLines
			}
			if !yield(e, err) || err != nil {
				return
			}
		}
	}
}

// isMalformed reports whether a line was refused because it is no JSON object.
func isMalformed(err error) bool {
	return err != nil && wire.ProblemOf(err).Code == wire.CodeInvalidJSON
}

func decodeLine(l line, defaults *message.Message) entry {
	if l.tooLong {
		return entry{line: l.number, sizeBytes: len(l.text), refusal: errLineLimit}
	}
	given, err := wire.DecodeSubmission(l.text)
	if !given.HasFlag {
		given.Flag = defaults.Flag
	}
	fillIn(&given.Message, defaults)
	return entry{line: l.number, sizeBytes: len(l.text), message: given.Message, refusal: err}
}

// fillIn gives m the defaults that it has no value for. Properties are merged by name.
func fillIn(m, defaults *message.Message) {
	m.Topic = cmp.Or(m.Topic, defaults.Topic)
	m.Due = cmp.Or(m.Due, defaults.Due)
	m.OrderKey = cmp.Or(m.OrderKey, defaults.OrderKey)
	m.Tag = cmp.Or(m.Tag, defaults.Tag)
	m.Room = cmp.Or(m.Room, defaults.Room)
	m.TTL = cmp.Or(m.TTL, defaults.TTL)
	if len(m.Keys) == 0 {
		m.Keys = defaults.Keys
	}
	if len(defaults.Properties) > 0 {
		properties := maps.Clone(defaults.Properties)
		maps.Copy(properties, m.Properties)
		m.Properties = properties
	}
}

// checkDefaults reports a bad flag once, which would otherwise be reported for every line.
func checkDefaults(defaults message.Message) error {
	fillIn(&defaults, &message.Message{Topic: "any", Due: message.After(0)})
	if err := defaults.Validate(); err != nil {
		return fmt.Errorf("the defaults for the file's lines: %w", err)
	}
	return nil
}
