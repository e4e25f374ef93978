package backup

import (
	"bufio"
	"bytes"
	"context"
	"io"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/delayd/delayd/internal/redisstore"
	"github.com/delayd/delayd/internal/redisstore/export"
	"github.com/delayd/delayd/message"
)

// Export writes the store, whose namespace has the given name, and shows each
// entry to observe. Only a whole export ends with a trailer.
func Export(ctx context.Context, st *redisstore.Store, namespace string, out io.Writer, observe func(export.Entry)) (Counts, error) {
	w, err := newWriter(out, Header{
		Type: typeHeader, Version: formatVersion, ExportID: message.NewID(),
		Namespace: namespace, Shards: st.Shards(), StartedAt: st.Now().UTC().Truncate(time.Millisecond),
	})
	if err != nil {
		return Counts{}, err
	}
	err = st.Export(ctx, func(entry export.Entry) error {
		observe(entry)
		return w.add(entry)
	})
	if err != nil {
		return Counts{}, err
	}
	return w.counts, w.finish()
}

type writer struct {
	out      *bufio.Writer
	exportID string
	counts   Counts
	// encoder writes a line to buffer, so that an error of the output comes back as it is.
	encoder *jsontext.Encoder
	buffer  bytes.Buffer
}

func newWriter(out io.Writer, header Header) (*writer, error) {
	const bufferBytes = 64 << 10
	w := &writer{out: bufio.NewWriterSize(out, bufferBytes), exportID: header.ExportID}
	// Of what is written as text, only a corrupt entry's id can be invalid UTF-8.
	w.encoder = jsontext.NewEncoder(&w.buffer, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
	return w, w.write(&header)
}

func (w *writer) add(entry export.Entry) error {
	w.counts.add(entry)
	return w.write(lineOf(entry, w.counts.Total()))
}

func (w *writer) finish() error {
	if err := w.write(&trailerLine{label{typeTrailer, w.counts.Total() + 1}, w.exportID, w.counts}); err != nil {
		return err
	}
	return w.out.Flush()
}

func (w *writer) write(line any) error {
	if err := json.MarshalEncode(w.encoder, line); err != nil {
		return err
	}
	_, err := w.buffer.WriteTo(w.out)
	return err
}
