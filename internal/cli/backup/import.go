package backup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/go-json-experiment/json"

	"github.com/delayd/delayd/internal/redisstore"
	"github.com/delayd/delayd/internal/redisstore/export"
)

// Lines returns a file's next line that isn't blank, with its number, and io.EOF after the last.
type Lines func() (number int, text []byte, err error)

// FileError is a fault of the file, which no second try will mend.
type FileError struct {
	Line int
	// Detail gives the cause and the fix.
	Detail string
}

func (e *FileError) Error() string {
	return fmt.Sprintf("line %d: %s", e.Line, e.Detail)
}

const (
	adviceIntact = "use the file as delayd export wrote it"
	adviceWhole  = "copy the whole file again, or make a new export"
)

// Reader reads an export file, and checks that it is whole and unchanged as it goes.
type Reader struct {
	Header Header
	// Counts are of the entries that have been read.
	Counts Counts

	lines Lines
	// line and text are of the last line that was read.
	line int
	text []byte
}

// NewReader reads the header.
func NewReader(lines Lines) (*Reader, error) {
	r := &Reader{lines: lines}
	if err := r.advance(); errors.Is(err, io.EOF) {
		return nil, &FileError{1, "the file is empty; if it comes from delayd export, see why that failed"}
	} else if err != nil {
		return nil, err
	}
	if detail := r.readHeader(); detail != "" {
		return nil, r.fault("%s", detail)
	}
	return r, nil
}

// readHeader says what is wrong with the line as a header, if anything.
func (r *Reader) readHeader() string {
	var start struct {
		Type    string `json:"type"`
		Version int    `json:"version"`
	}
	switch err := json.Unmarshal(r.text, &start); {
	case start.Type != typeHeader:
		return "this is not the header of an export; " + adviceIntact + ": unpacked (gunzip < FILE | delayd import), in UTF-8, " +
			"with one JSON object a line (jq -c). For a file of new messages, use delayd send --file"
	case err != nil:
		return fmt.Sprintf("%v; %s", explain(err), adviceIntact)
	case start.Version > formatVersion:
		return fmt.Sprintf("the file has format %d, and this delayd reads up to %d; use a newer one", start.Version, formatVersion)
	}
	h := &r.Header
	if err := decode(r.text, h); err != nil {
		return fmt.Sprintf("%v; %s", err, adviceIntact)
	}
	if h.Version < 1 || !export.IsID(h.ExportID) || h.Shards < 1 || h.Shards > redisstore.MaxShards {
		return fmt.Sprintf("the header needs a version, shards from 1 to %d, and an export_id of up to 64 letters, digits, _ and -; %s",
			redisstore.MaxShards, adviceIntact)
	}
	return ""
}

// Next returns a valid entry, or io.EOF once the whole file has proved intact.
func (r *Reader) Next() (export.Entry, error) {
	if err := r.advance(); errors.Is(err, io.EOF) {
		return nil, r.fault("the file ends here with no trailer, so it was cut short or its export didn't finish; %s", adviceWhole)
	} else if err != nil {
		return nil, err
	}
	next := r.Counts.Total() + 1
	found, line, err := decodeLine(r.text)
	switch {
	case err != nil:
		return nil, r.badEntry(err)
	case found.Type == typeHeader:
		return nil, r.fault("another export starts here, and the one before has no trailer; import each from a file of its own")
	case found.N != next:
		return nil, r.fault("its n is %d where %d should come, so lines were removed, repeated or sorted; %s", found.N, next, adviceIntact)
	case found.Type == typeTrailer:
		return nil, r.readTrailer()
	case line == nil:
		return nil, r.badEntry(fmt.Errorf("type: %.32q is not that of any line", found.Type))
	}
	entry, err := line.entry()
	if err == nil {
		err = entry.Validate()
	}
	if err != nil {
		return nil, r.badEntry(err)
	}
	r.Counts.add(entry)
	return entry, nil
}

// decodeLine returns no line unless the type is that of an entry.
func decodeLine(text []byte) (label, entryLine, error) {
	// Nearly every line is a message, and this saves reading it twice.
	if m := (&messageLine{}); decode(text, m) == nil && m.Type == typeMessage {
		return m.label, m, nil
	}
	var found label
	if err := json.Unmarshal(text, &found); err != nil {
		return found, nil, explain(err)
	}
	line := emptyLine(found.Type)
	if line == nil {
		return found, nil, nil
	}
	return found, line, decode(text, line)
}

func (r *Reader) readTrailer() error {
	var trailer trailerLine
	if err := decode(r.text, &trailer); err != nil {
		return r.fault("%v; %s", err, adviceIntact)
	}
	if trailer.ExportID != r.Header.ExportID {
		return r.fault("the trailer's export_id is not the header's; %s", adviceIntact)
	}
	// Only the sum must agree, since a user may have given up a bad line, by making its type "damaged".
	if trailer.Counts.Total() != r.Counts.Total() {
		return r.fault("the trailer counts %d entries, and the file has %d; %s", trailer.Counts.Total(), r.Counts.Total(), adviceIntact)
	}
	if err := r.advance(); err != nil {
		return err
	}
	return r.fault("more follows the trailer; import each export from a file of its own")
}

func (r *Reader) advance() error {
	number, text, err := r.lines()
	if err == nil {
		r.line, r.text = number, text
	}
	return err
}

func (r *Reader) fault(format string, args ...any) error {
	return &FileError{r.line, fmt.Sprintf(format, args...)}
}

func (r *Reader) badEntry(cause error) error {
	if errors.Is(cause, errCutShort) {
		return r.fault("%v; %s", cause, adviceWhole)
	}
	return r.fault("%v\nThe file was changed after its export. Use an intact copy, or give this entry up: "+
		`replace the line with {"type":%q,"n":%d}`, cause, typeCorrupt, r.Counts.Total()+1)
}

// Check reads the rest of the file, and shows observe each entry.
func (r *Reader) Check(ctx context.Context, observe func(export.Entry)) error {
	for ctx.Err() == nil {
		entry, err := r.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		observe(entry)
	}
	return ctx.Err()
}

// A batch ends at either bound. Its bytes are those of its lines in the file.
const (
	batchEntries = 2048
	batchBytes   = 4 << 20
)

// Import stores the rest of the file, and shows observe what became of each
// entry. It stops at the first fault, and may then be run again from the start.
func Import(ctx context.Context, st *redisstore.Store, r *Reader, observe func(export.Entry, export.Outcome)) error {
	for importer := st.Importer(r.Header.ExportID); ; {
		batch, readErr := r.batch()
		outcomes, err := importer.Import(ctx, batch...)
		for i, outcome := range outcomes {
			observe(batch[i], outcome)
		}
		if err == nil && errors.Is(readErr, io.EOF) {
			return nil
		}
		if err := cmp.Or(err, readErr, ctx.Err()); err != nil {
			return err
		}
	}
}

// batch reads the next entries. With an error, it also returns the valid ones before it.
func (r *Reader) batch() (entries []export.Entry, err error) {
	for size := 0; len(entries) < batchEntries && size < batchBytes; size += len(r.text) {
		entry, err := r.Next()
		if err != nil {
			return entries, err
		}
		entries = append(entries, entry)
	}
	return entries, nil
}
