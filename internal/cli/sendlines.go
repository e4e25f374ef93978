package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"iter"
	"maps"

	"github.com/delayd/delayd/internal/httpapi/wire"
	"github.com/delayd/delayd/message"
)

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
