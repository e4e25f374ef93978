package cli

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"maps"
	"net/http"
	"regexp"

	"github.com/delayd/delayd/internal/httpapi/wire"
	"github.com/delayd/delayd/message"
)

// maxLineBytes leaves room for the largest body, with its every byte escaped.
const maxLineBytes = message.MaxBatchBytes

// The faults of a whole file, which would otherwise give an error for each line.
var (
	errArray     = errors.New("this is a JSON array, and --file takes one message a line; convert it with `jq -c '.[]'`")
	errPretty    = errors.New("this JSON spans several lines, and --file takes one message a line; convert it with `jq -c .`")
	errNotText   = errors.New("this is not text, or it is UTF-16 with no BOM; save it as UTF-8, and unpack it if it is compressed")
	errLineLimit = wire.Invalid("body", "the line is over the limit of %d MiB; give each message a line of its own", maxLineBytes>>20)
)

// entry is a line of a file: its message, or why it has none.
type entry struct {
	line    int
	bytes   int
	message message.Message
	refusal error
}

// readEntries yields the lines of a JSON Lines file. An error ends the file.
func readEntries(in io.Reader, defaults *message.Message) iter.Seq2[entry, error] {
	return func(yield func(entry, error) bool) {
		lines := newLineReader(in, maxLineBytes)
		head, err := readHead(lines)
		for _, l := range head {
			if !yield(decodeLine(l, defaults), nil) {
				return
			}
		}
		for err == nil {
			var l line
			if l, err = lines.next(); err == nil && !yield(decodeLine(l, defaults), nil) {
				return
			}
		}
		if !errors.Is(err, io.EOF) {
			yield(entry{}, err)
		}
	}
}

var (
	arrayStart  = regexp.MustCompile(`^\[\s*(\{|$)`)
	memberStart = regexp.MustCompile(`^(,\s*)?"`)
)

// readHead reads enough lines to tell JSON Lines from other JSON, some of whose
// inner lines could pass for messages.
func readHead(lines *lineReader) ([]line, error) {
	first, err := lines.next()
	switch {
	case err != nil:
		return nil, err
	case json.Valid(first.text):
		return []line{first}, nil
	case arrayStart.Match(first.text):
		return nil, errArray
	case bytes.IndexByte(first.text, 0) >= 0:
		return nil, errNotText
	}
	second, err := lines.next()
	switch {
	case err != nil:
		return []line{first}, err
	case bytes.HasPrefix(first.text, []byte("{")) && memberStart.Match(second.text):
		return nil, errPretty
	}
	return []line{first, second}, nil
}

func decodeLine(l line, defaults *message.Message) entry {
	e := entry{line: l.number, bytes: len(l.text)}
	switch {
	case l.cut:
		e.refusal = errLineLimit
	case arrayStart.Match(l.text):
		e.refusal = wire.NewProblem(http.StatusBadRequest, wire.CodeInvalidJSON, errArray.Error())
	default:
		var given wire.Submission
		given, e.refusal = wire.DecodeSubmission(l.text)
		if !given.HasFlag {
			given.Flag = defaults.Flag
		}
		e.message = given.Message
		fillIn(&e.message, defaults)
	}
	return e
}

// fillIn gives m the defaults that it has no value for. Properties go name by name.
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

// checkDefaults finds once the fault that would otherwise refuse every line.
func checkDefaults(defaults message.Message) error {
	fillIn(&defaults, &message.Message{Topic: "any", Due: message.After(0)})
	if err := defaults.Validate(); err != nil {
		return fmt.Errorf("the defaults for the file's lines: %w", err)
	}
	return nil
}
