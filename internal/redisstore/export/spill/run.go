package spill

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"errors"
	"io"
	"os"
	"slices"
	"strings"
)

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
