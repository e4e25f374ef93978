package protocol

import (
	"bytes"
	"encoding/json"
	"strconv"
	"strings"
	"unicode/utf8"
)

// A scanner walks RocketMQ's near-JSON in place. It checks only the parts that it is asked to read.
// After a fault it stays at the end and gives zeros, so a decoder need check only once.
type scanner struct {
	data   []byte
	at     int
	failed bool
}

func (s *scanner) fail() { s.at, s.failed = len(s.data), true }

// finished reports whether all of the data has been read without a fault.
func (s *scanner) finished() bool { return s.peek() == 0 && s.at == len(s.data) && !s.failed }

// peek steps over white space, and returns the next byte, or zero at the end.
func (s *scanner) peek() byte {
	for ; s.at < len(s.data); s.at++ {
		if c := s.data[s.at]; !isSpace(c) {
			return c
		}
	}
	return 0
}

func isSpace(c byte) bool { return c == ' ' || c == '\n' || c == '\t' || c == '\r' }

// skip steps over c, if that comes next.
func (s *scanner) skip(c byte) bool {
	if s.peek() != c {
		return false
	}
	s.at++
	return true
}

func (s *scanner) expect(c byte) {
	if !s.skip(c) {
		s.fail()
	}
}

// skipNull steps over a null, if one comes next.
func (s *scanner) skipNull() bool {
	if s.peek() != 'n' || !bytes.HasPrefix(s.data[s.at:], []byte("null")) {
		return false
	}
	s.at += len("null")
	return true
}

// list calls read at each item between two brackets. read must step over the item.
func (s *scanner) list(opening, closing byte, read func()) {
	if s.expect(opening); s.skip(closing) {
		return
	}
	for more := true; more && !s.failed; more = s.skip(',') {
		read()
	}
	s.expect(closing)
}

// members calls read at each value of an object, with its key, which may be a bare number. The key
// has lost its quotes, but not its escapes. read must step over the value.
func (s *scanner) members(read func(key []byte)) {
	s.list('{', '}', func() {
		key := s.scalar()
		s.expect(':')
		read(key)
	})
}

// value steps over any value.
func (s *scanner) value() {
	for depth := 0; !s.failed; {
		switch c := s.peek(); {
		case c == '{' || c == '[':
			depth++
			s.at++
		case depth > 0 && (c == '}' || c == ']'):
			depth--
			s.at++
		case depth > 0 && (c == ',' || c == ':'):
			s.at++
		default:
			s.scalar()
		}
		if depth == 0 {
			return
		}
	}
}

// scalar reads a number or a word, or what stands between a string's quotes.
func (s *scanner) scalar() []byte {
	if s.skip('"') {
		rest := s.data[s.at:] // The loop runs on locals, which stay in registers.
		for i := 0; i < len(rest); i++ {
			switch rest[i] {
			case '\\':
				i++
			case '"':
				s.at += i + 1
				return rest[:i]
			}
		}
		s.fail()
		return nil
	}
	start := s.at
	for s.at < len(s.data) && isBare(s.data[s.at]) {
		s.at++
	}
	if s.at == start {
		s.fail()
		return nil
	}
	return s.data[start:s.at]
}

func isBare(c byte) bool {
	return '0' <= c && c <= '9' || 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || c == '-' || c == '+' || c == '.'
}

func (s *scanner) integer() int32 {
	n, err := strconv.ParseInt(string(s.scalar()), 10, 32)
	if err != nil {
		s.fail()
		return 0
	}
	return int32(n)
}

func (s *scanner) text() string { return s.unescape(s.scalar()) }

// unescape returns the string that stands between two quotes. It handles the escapes that every
// send has, which are those of its properties' separators, and leaves the rest to encoding/json.
func (s *scanner) unescape(escaped []byte) string {
	if bytes.IndexByte(escaped, '\\') < 0 && utf8.Valid(escaped) {
		return string(escaped)
	}
	var text strings.Builder
	text.Grow(len(escaped))
	for rest := escaped; ; rest = rest[len("u0000"):] {
		var plain []byte
		var found bool
		plain, rest, found = bytes.Cut(rest, []byte{'\\'})
		text.Write(plain)
		if !found && utf8.Valid(escaped) {
			return text.String()
		}
		if !bytes.HasPrefix(rest, []byte("u0001")) && !bytes.HasPrefix(rest, []byte("u0002")) {
			break
		}
		text.WriteByte(rest[4] - '0')
	}
	var unusual string
	if json.Unmarshal([]byte(`"`+string(escaped)+`"`), &unusual) != nil {
		s.fail()
	}
	return unusual
}

// appendQuoted appends text as a JSON string. A byte that is not UTF-8 becomes U+FFFD.
func appendQuoted(buf []byte, text string) []byte {
	const hex = "0123456789abcdef"
	buf = append(buf, '"')
	plain := 0
	for plain < len(text) && ' ' <= text[plain] && text[plain] < utf8.RuneSelf && text[plain] != '"' && text[plain] != '\\' {
		plain++
	}
	buf = append(buf, text[:plain]...)
	for _, r := range text[plain:] {
		switch {
		case r == '"' || r == '\\':
			buf = append(buf, '\\', byte(r))
		case r < ' ':
			buf = append(buf, '\\', 'u', '0', '0', hex[r>>4], hex[r&0xf])
		default:
			buf = utf8.AppendRune(buf, r)
		}
	}
	return append(buf, '"')
}
