package cli

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// withInput calls read with a file, or with standard input if the path is "-".
func (a *app) withInput(path, what string, read func(io.Reader) error) error {
	if path == "-" {
		return read(a.Stdin)
	}
	file, err := os.Open(path)
	if err != nil {
		return fmt.Errorf("can't read %s: %w", what, err)
	}
	defer file.Close()
	return read(file)
}

// line is a line of text that isn't blank, without the space around it.
type line struct {
	number int
	text   []byte
	// tooLong is set if the line is over the limit. text is then only its start.
	tooLong bool
}

// lineReader reads lines that end in LF, CRLF or CR. Unlike a bufio.Scanner, it
// goes on after one that is too long.
type lineReader struct {
	in       *bufio.Reader
	maxBytes int
	number   int
	afterCR  bool
}

func newLineReader(in io.Reader, maxBytes int) *lineReader {
	// This drops a BOM, and decodes UTF-16 that has one. Other bytes pass as they are, so that a line
	// of invalid UTF-8 is refused later, not silently mended here.
	text := transform.NewReader(in, unicode.BOMOverride(transform.Nop))
	return &lineReader{in: bufio.NewReader(text), maxBytes: maxBytes}
}

// next returns io.EOF after the last line. It never waits for input beyond the line's end.
func (r *lineReader) next() (line, error) {
	for {
		l, err := r.read()
		l.text = bytes.TrimSpace(l.text)
		if err != nil && !errors.Is(err, io.EOF) {
			return line{}, err
		}
		if len(l.text) > 0 || l.tooLong {
			return l, nil
		}
		if err != nil {
			return line{}, err
		}
	}
}

// read returns the next line, even a blank one.
func (r *lineReader) read() (line, error) {
	r.number++
	l := line{number: r.number}
	for {
		if _, err := r.in.Peek(1); err != nil {
			return l, err
		}
		chunk, _ := r.in.Peek(r.in.Buffered()) // neither this nor Discard can fail within the buffer
		if r.afterCR && chunk[0] == '\n' {
			_, _ = r.in.Discard(1)
			chunk = chunk[1:]
		}
		end := bytes.IndexAny(chunk, "\r\n")
		r.afterCR = end >= 0 && chunk[end] == '\r'
		if end >= 0 {
			r.keep(&l, chunk[:end])
			_, _ = r.in.Discard(end + 1)
			return l, nil
		}
		r.keep(&l, chunk)
		_, _ = r.in.Discard(len(chunk))
	}
}

// keep adds as much of the text to the line as the limit allows.
func (r *lineReader) keep(l *line, text []byte) {
	room := r.maxBytes - len(l.text)
	l.tooLong = l.tooLong || len(text) > room
	l.text = append(l.text, text[:min(len(text), room)]...)
}
