package backup

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/intake/topicset"
	"github.com/delayd/delayd/internal/redisstore"
	"github.com/delayd/delayd/internal/redisstore/export"
	"github.com/delayd/delayd/internal/testing/redistest"
	"github.com/delayd/delayd/message"
)

func linesOf(text string) Lines {
	lines, number := strings.Split(text, "\n"), 0
	return func() (int, []byte, error) {
		for number < len(lines) {
			if number++; lines[number-1] != "" {
				return number, []byte(lines[number-1]), nil
			}
		}
		return 0, nil, io.EOF
	}
}

func newStore(tb testing.TB, messages ...message.Message) *redisstore.Store {
	tb.Helper()
	st, err := redisstore.Open(tb.Context(), redistest.Memory(tb), redisstore.Options{Shards: 1})
	require.NoError(tb, err)
	for _, result := range st.Within(topicset.All()).Submit(tb.Context(), messages...) {
		require.NoError(tb, result.Err)
	}
	return st
}

func waiting(id, body string) message.Message {
	return message.Message{ID: id, Topic: "orders", Body: []byte(body), Due: message.At(time.Date(2090, 1, 2, 3, 4, 5, 0, time.UTC))}
}

func exportFile(tb testing.TB, st *redisstore.Store) string {
	tb.Helper()
	var file bytes.Buffer
	_, err := Export(tb.Context(), st, "delayd", &file, func(export.Entry) {})
	require.NoError(tb, err)
	return file.String()
}

func load(tb testing.TB, st *redisstore.Store, file string) (imported int, err error) {
	tb.Helper()
	r, err := NewReader(linesOf(file))
	if err != nil {
		return 0, err
	}
	err = Import(tb.Context(), st, r, func(_ export.Entry, outcome export.Outcome) {
		if outcome == export.Imported {
			imported++
		}
	})
	return imported, err
}

func TestBodiesComeBackByteForByte(t *testing.T) {
	everyByte := make([]byte, 256)
	for i := range everyByte {
		everyByte[i] = byte(i)
	}
	var messages []message.Message
	for i, body := range []string{
		"", string(everyByte), string(everyByte[:128]), `{"id":1970670598291982290,"x":1.0,"e":[]}`, "null",
		"\ufeff<a>\r\n\u2028\ufffd 订单", "\xed\xa0\x80", strings.Repeat("\x00", message.MaxBodyBytes),
	} {
		messages = append(messages, waiting(fmt.Sprint(i), body))
	}
	file, target := exportFile(t, newStore(t, messages...)), newStore(t)
	for line := range strings.Lines(file) {
		require.LessOrEqual(t, len(line), MaxLineBytes)
	}
	_, err := load(t, target, file)
	require.NoError(t, err)
	for _, m := range messages {
		got, err := target.Within(topicset.All()).Get(t.Context(), m.Ref())
		require.NoError(t, err)
		assert.True(t, bytes.Equal(m.Body, got.Body), m.ID)
	}
}

func TestAFileThatIsCutAnywhereIsRefused(t *testing.T) {
	file := exportFile(t, newStore(t, waiting("a", "one"), waiting("b", "two")))
	for size := range len(file) - len("\n") {
		_, _, err := read(t, file[:size])
		require.ErrorAs(t, err, new(*FileError), "cut after %d bytes", size)
	}
}

type failingWriter struct{}

var errDiskFull = errors.New("the disk is full")

func (failingWriter) Write([]byte) (int, error) { return 0, errDiskFull }

func TestAFailedWriteFailsTheExport(t *testing.T) {
	for _, body := range []string{"small", strings.Repeat("large", 100_000)} {
		_, err := Export(t.Context(), newStore(t, waiting("a", body)), "delayd", failingWriter{}, func(export.Entry) {})
		assert.Equal(t, errDiskFull, err)
	}
}

func TestABadFileNamesTheLineTheCauseAndTheFix(t *testing.T) {
	file := exportFile(t, newStore(t, waiting("a", "one"), waiting("b", "two")))
	lines := slices.Collect(strings.Lines(file))
	change := func(old, replacement string) string {
		require.Contains(t, file, old)
		return strings.Replace(file, old, replacement, 1)
	}
	for _, c := range []struct{ file, want string }{
		{"", "line 1: the file is empty"},
		{"\x1f\x8b\x08", "line 1: .*gunzip"},
		{"[" + lines[0], "line 1: this is not the header.*jq"},
		{"{\n" + `"type":1}`, "line 1: this is not the header.*jq"},
		{`{"topic":"t","delay":"1s"}`, "line 1: .*delayd send --file"},
		{"id,topic\n", "line 1: this is not the header"},
		{change(`"version":2`, `"version":3,"later":true`), "line 1: the file has format 3.*use a newer one"},
		{change(`"export_id":"`, `"export_id":"a:`), "line 1: .*export_id"},
		{change(`"version":2`, `"version":2.0`), `line 1: "version" must be a whole number`},
		{change(lines[1], ""), "line 2: its n is 2 where 1 should come"},
		{change(lines[1], lines[1]+"\n"+lines[1]), "line 4: its n is 1 where 2 should come"},
		{change(lines[3], ""), "line 3: .*no trailer.*copy the whole file"},
		{change(lines[3], file), "line 4: another export starts here"},
		{file + file, "line 5: more follows the trailer"},
		{change(`"scheduled":2`, `"scheduled":3`), "line 4: the trailer counts 3 entries, and the file has 2"},
		{change(`"n":3,"export_id":"`, `"n":3,"export_id":"x`), "line 4: .*not the header's"},
		{change(`"one"`, `"One"`), `(?s)line 2: .*checksum.*replace the line with {"type":"damaged","n":1}`},
		{change(`"id":"b"`, `"id":"c"`), "line 3: .*checksum"},
		{change(`"one"`, "\"\xff\""), "line 2: the JSON is malformed at byte"},
		{change(`"one"`, `"one","body_base64":"AA=="`), "line 2: body: body_base64 is given too"},
		{change(`"body"`, `"Body"`), `line 2: "Body" is no field`},
		{change(`"message"`, `"reminder"`), `line 2: type: "reminder"`},
		{change(`"state":"scheduled"`, `"state":"delivering"`), `line 2: state: "delivering" is none of`},
		{change(`"state":"scheduled"`, `"state":"dead"`), "line 2: ended_at: it is missing"},
		{change("2090-01-02", "2030-01-02"), "line 2: due_at: .*the same time"},
		{change("05Z", "05"), `line 2: "due_at" must be an RFC 3339 time with an offset`},
		{change(`"n":1`, `"n":"1"`), `line 2: "n" must be a whole number`},
		{change(`"delivery_id":"`, `"delivery_id":"0`), "line 2: delivery_id: it must be 32 hex digits"},
		{change(`"topic":"orders"`, `"topic":"a b"`), "line 2: topic: "},
		{change(`"body"`, `"unknown_base64":"CgF4","body"`), "line 2: unknown_base64"}, // It is a second body.
		{change(lines[1], `{"type":"topic","n":1,"topic":"t","per_second":null}`+"\n"), "line 2: per_second: it is missing"},
		{change(lines[1], `{"type":"schedule","n":1,"schedule":{"name":"s","cron":"@daily","pasued":true}}`+"\n"), `line 2: schedule: .*"pasued".* is no field`},
		{change(lines[1], "7\n"), "line 2: the line is not a JSON object"},
	} {
		_, _, err := read(t, c.file)
		require.ErrorAs(t, err, new(*FileError), c.want)
		assert.Regexp(t, c.want, err.Error())
	}
}

func TestAnImportThatMetAGapMissesNothingOfTheWholeFile(t *testing.T) {
	file, target := exportFile(t, newStore(t, waiting("a", "one"), waiting("b", "two"), waiting("c", "three"))), newStore(t)
	lines := slices.Collect(strings.Lines(file))
	imported, err := load(t, target, strings.Replace(file, lines[2], "", 1))
	require.Error(t, err)
	require.Equal(t, 1, imported)

	imported, err = load(t, target, file)
	require.NoError(t, err)
	assert.Equal(t, 2, imported)
}

func TestABadLineCanBeGivenUp(t *testing.T) {
	file := exportFile(t, newStore(t, waiting("a", "one"), waiting("b", "two")))
	lines := slices.Collect(strings.Lines(file))
	imported, err := load(t, newStore(t), strings.Replace(file, lines[1], `{"type":"damaged","n":1}`+"\n", 1))
	require.NoError(t, err)
	assert.Equal(t, 1, imported)
}
