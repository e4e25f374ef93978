package wire

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/delayd/delayd/message"
)

// scanner walks a JSON text in memory, without copying it. It checks only the
// grammar. Its callers check text and duplicate names, so that such a fault
// fails one message and not its batch, and so that a JSON body is left alone.
//
// After a syntax error every method does nothing, and finish reports it.
type scanner struct {
	input   bytes.Buffer
	decoder jsontext.Decoder
	err     error
}

var scanners = sync.Pool{New: func() any { return new(scanner) }}

func newScanner(data []byte) *scanner {
	s, _ := scanners.Get().(*scanner)
	s.reset(bytes.TrimPrefix(data, []byte("\ufeff")))
	return s
}

func (s *scanner) reset(data []byte) {
	s.input, s.err = *bytes.NewBuffer(data), nil
	s.decoder.Reset(&s.input, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
}

// release gives s up for reuse, without the input that it would keep alive.
func (s *scanner) release() {
	s.reset(nil)
	scanners.Put(s)
}

// finish returns the first syntax error, counting anything that is left unread.
func (s *scanner) finish() error {
	var syntax *jsontext.SyntacticError
	switch {
	case errors.As(s.err, &syntax):
		// The error's own text quotes a path, which may lead into a payload.
		return malformed("the JSON is malformed at byte %d (%v); check its quotes, commas and brackets",
			syntax.ByteOffset, syntax.Err)
	case s.err != nil:
		return malformed("there is no JSON; send an object")
	}
	end := s.decoder.InputOffset()
	if _, err := s.decoder.ReadToken(); !errors.Is(err, io.EOF) {
		return malformed("more follows the JSON that ends at byte %d; send one object", end)
	}
	return nil
}

// value reads the next value. It is nil after a syntax error.
func (s *scanner) value() (v jsontext.Value) {
	if s.err == nil {
		v, s.err = s.decoder.ReadValue()
	}
	return v
}

// enter steps into the next value if it is of the kind, '{' or '[', and else skips it.
func (s *scanner) enter(kind jsontext.Kind) bool {
	if s.err != nil || s.decoder.PeekKind() != kind {
		s.value()
		return false
	}
	_, s.err = s.decoder.ReadToken()
	return s.err == nil
}

// more reports whether the object or array goes on, and else steps out of it.
func (s *scanner) more() bool {
	if s.err != nil {
		return false
	}
	if kind := s.decoder.PeekKind(); kind != '}' && kind != ']' {
		return true
	}
	_, s.err = s.decoder.ReadToken()
	return false
}

// unquote returns the bytes of a JSON string, which may be a part of v.
func unquote(v jsontext.Value) ([]byte, error) {
	if v.Kind() != '"' {
		return nil, errors.New("it must be a string; put it in quotes")
	}
	if text := v[1 : len(v)-1]; bytes.IndexByte(text, '\\') < 0 && utf8.Valid(text) {
		return text, nil
	}
	text, err := jsontext.AppendUnquote(nil, v)
	if err != nil {
		return nil, errNotUnicode
	}
	return text, nil
}

var errNotUnicode = errors.New("it holds invalid UTF-8 or half a surrogate pair; " +
	"send valid UTF-8, and a binary payload as body_base64")

func decodeString(v jsontext.Value) (string, error) {
	text, err := unquote(v)
	return string(text), err
}

func malformed(format string, args ...any) error {
	return NewProblem(http.StatusBadRequest, CodeInvalidJSON, fmt.Sprintf(format, args...))
}

// Invalid returns a [*message.InvalidError] for a field or a query parameter.
func Invalid(field, format string, args ...any) error {
	return &message.InvalidError{Field: field, Detail: fmt.Sprintf(format, args...)}
}

func tooLarge(field, format string, args ...any) error {
	return &message.InvalidError{Field: field, Detail: fmt.Sprintf(format, args...), TooLarge: true}
}
