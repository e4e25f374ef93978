// Package spill sorts more than fits in memory, through temporary files.
package spill

import (
	"fmt"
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
