// Package spill sorts more than fits in memory, through temporary files.
package spill

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
)

const (
	// fanIn is how many runs of one size are merged into one of the next. So the
	// open files grow only with the logarithm of what is sorted.
	fanIn = 32
	// itemOverheadBytes is about what an item costs beside its bytes.
	itemOverheadBytes = 64
)

// Sorter takes values in any order, and gives them back by key. Of several with
// one key, it keeps one.
type Sorter struct {
	maxBytes  int
	heldBytes int
	held      []item
	// runs has the larger ones first.
	runs []*run
}

type item struct{ key, value string }

// New returns a sorter that writes a file whenever it holds maxBytes. Close it after use.
func New(maxBytes int) *Sorter {
	return &Sorter{maxBytes: maxBytes}
}

// Add takes a value.
func (s *Sorter) Add(key, value string) error {
	s.held = append(s.held, item{key, value})
	if s.heldBytes += len(key) + len(value) + itemOverheadBytes; s.heldBytes < s.maxBytes {
		return nil
	}
	return s.spill()
}

// Drain passes on every value, in order of key, until visit fails. It may be called once.
func (s *Sorter) Drain(visit func(key, value string) error) error {
	if len(s.runs) == 0 {
		return s.drainHeld(visit)
	}
	if err := s.spill(); err != nil {
		return err
	}
	return merge(s.runs, visit)
}

// Close deletes the files.
func (s *Sorter) Close() {
	closeAll(s.runs)
	s.runs = nil
}

func (s *Sorter) drainHeld(visit func(key, value string) error) error {
	held := s.held
	s.held, s.heldBytes = nil, 0
	slices.SortFunc(held, func(a, b item) int { return strings.Compare(a.key, b.key) })
	for _, it := range slices.CompactFunc(held, func(a, b item) bool { return a.key == b.key }) {
		if err := visit(it.key, it.value); err != nil {
			return err
		}
	}
	return nil
}

func (s *Sorter) spill() error {
	next, err := writeRun(0, s.drainHeld)
	for err == nil {
		s.runs = append(s.runs, next)
		first := len(s.runs) - fanIn
		if first < 0 || s.runs[first].level != next.level {
			return nil
		}
		full := s.runs[first:]
		next, err = writeRun(next.level+1, func(write func(key, value string) error) error { return merge(full, write) })
		closeAll(full)
		s.runs = s.runs[:first]
	}
	return fmt.Errorf("can't sort in a temporary file (%w); set TMPDIR to a folder with room", err)
}

const bufferBytes = 32 << 10

// run is a file of keys and values in turn, sorted, each after its length.
type run struct {
	file *os.File
	// level is how many merges its items have been through.
	level int
}

func writeRun(level int, fill func(write func(key, value string) error) error) (*run, error) {
	file, err := os.CreateTemp("", "delayd-sort-")
	if err != nil {
		return nil, err
	}
	// With no name, it holds no payloads after a kill. Windows refuses this, and waits for closeAll.
	_ = os.Remove(file.Name())
	r, out := &run{file, level}, bufio.NewWriterSize(file, bufferBytes)
	err = fill(func(key, value string) error { return cmp.Or(writeText(out, key), writeText(out, value)) })
	if err == nil {
		err = out.Flush()
	}
	if err != nil {
		closeAll([]*run{r})
		return nil, err
	}
	return r, nil
}

func closeAll(runs []*run) {
	for _, r := range runs {
		_ = r.file.Close() // Nothing in it is needed any more.
		_ = os.Remove(r.file.Name())
	}
}

func writeText(out *bufio.Writer, text string) error {
	_, _ = out.Write(binary.AppendUvarint(out.AvailableBuffer(), uint64(len(text)))) // The next write repeats its error.
	_, err := out.WriteString(text)
	return err
}

func readText(in *bufio.Reader) (string, error) {
	length, err := binary.ReadUvarint(in)
	if err != nil {
		return "", err
	}
	text := make([]byte, length)
	_, err = io.ReadFull(in, text)
	return string(text), err
}

// head is a run's next key. Its value, which may be large, is read only in its turn.
type head struct {
	key string
	in  *bufio.Reader
}

// heads is sorted by key.
type heads []head

// advance adds the reader's next key, if it has one.
func (h heads) advance(in *bufio.Reader) (heads, error) {
	key, err := readText(in)
	if errors.Is(err, io.EOF) {
		return h, nil
	}
	at, _ := slices.BinarySearchFunc(h, key, func(other head, key string) int { return strings.Compare(other.key, key) })
	return slices.Insert(h, at, head{key, in}), err
}

func merge(runs []*run, visit func(key, value string) error) (err error) {
	var next heads
	for _, r := range runs {
		if _, err = r.file.Seek(0, io.SeekStart); err != nil {
			return err
		}
		if next, err = next.advance(bufio.NewReaderSize(r.file, bufferBytes)); err != nil {
			return err
		}
	}
	for len(next) > 0 {
		first := next[0]
		value, err := readText(first.in)
		if repeated := len(next) > 1 && next[1].key == first.key; err == nil && !repeated {
			err = visit(first.key, value)
		}
		if err == nil {
			next, err = slices.Delete(next, 0, 1).advance(first.in)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
