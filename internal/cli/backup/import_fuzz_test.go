package backup

import (
	"bytes"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/redisstore/export"
	"github.com/delayd/delayd/internal/testing/fuzztest"
)

const (
	fuzzHeader  = `{"type":"delayd-export","version":1,"export_id":"E","namespace":"n","shards":1,"started_at":"2000-01-01T00:00:00Z"}`
	fuzzTrailer = `{"type":"end","n":2,"export_id":"E","counts":{"dead":1}}`
)

// sampleLines returns the frozen export's entries, each numbered as the first.
func sampleLines(f *testing.F) []string {
	f.Helper()
	sample, err := os.ReadFile("../../testing/storetest/testdata/format1/export.jsonl")
	require.NoError(f, err)
	lines := strings.Split(regexp.MustCompile(`"n":\d+`).ReplaceAllString(string(sample), `"n":1`), "\n")
	return lines[1 : len(lines)-2]
}

func read(t *testing.T, file string) (header Header, entries []export.Entry, err error) {
	r, err := NewReader(linesOf(file))
	if err != nil {
		return header, nil, err
	}
	err = r.Check(t.Context(), func(entry export.Entry) { entries = append(entries, entry) })
	return r.Header, entries, err
}

func write(t *testing.T, header Header, entries []export.Entry) string {
	var file bytes.Buffer
	w, err := newWriter(&file, header)
	require.NoError(t, err)
	for _, entry := range entries {
		require.NoError(t, w.add(entry))
	}
	require.NoError(t, w.finish())
	return file.String()
}

func FuzzReadFile(f *testing.F) {
	for _, line := range sampleLines(f) {
		f.Add(fuzzHeader + "\n" + line + "\n" + fuzzTrailer)
	}
	f.Fuzz(func(t *testing.T, file string) {
		var header Header
		var entries []export.Entry
		var err error
		fuzztest.RequireBounded(t, len(file), func() { header, entries, err = read(t, file) })
		if err != nil {
			var fault *FileError
			require.ErrorAs(t, err, &fault)
			require.True(t, fault.Line >= 1 && fault.Line <= 1+strings.Count(file, "\n"), fault)
			require.Less(t, len(fault.Detail), 3000, "it must not quote a payload")
			return
		}
		written := write(t, header, entries)
		header, entries, err = read(t, written)
		require.NoError(t, err, written)
		require.Equal(t, written, write(t, header, entries))
	})
}

// FuzzImportLine holds that whatever the reader accepts can be stored, and then exported as a sound entry.
func FuzzImportLine(f *testing.F) {
	for _, line := range sampleLines(f) {
		f.Add(line)
	}
	f.Fuzz(func(t *testing.T, line string) {
		file := fuzzHeader + "\n" + line + "\n" + fuzzTrailer
		_, given, err := read(t, file)
		if err != nil {
			return
		}
		st := newStore(t)
		_, err = load(t, st, file)
		require.NoError(t, err)
		_, entries, err := read(t, exportFile(t, st))
		require.NoError(t, err)
		if want, ok := given[0].(*export.Message); ok {
			require.Len(t, entries, 1)
			got, ok := entries[0].(*export.Message)
			require.True(t, ok, "it came back as a %T", entries[0])
			require.Equal(t, essentials(want), essentials(got))
		}
	})
}

func essentials(m *export.Message) string {
	return fmt.Sprintf("%q %q %q %s %s %q %s %d %t %x",
		m.ID, m.OrderKey, m.Topic, m.State, m.DueAt, m.Body, strings.ToUpper(m.DeliveryID), m.Attempts, m.MaybeSent, m.Unknown)
}
