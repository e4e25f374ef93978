package cli

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/delayd/delayd/internal/httpapi/wire"
	"github.com/delayd/delayd/message"
)

func writeFile(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func utf16(t *testing.T, order unicode.Endianness, bom unicode.BOMPolicy, text string) string {
	t.Helper()
	encoded, err := unicode.UTF16(order, bom).NewEncoder().String(text)
	require.NoError(t, err)
	return encoded
}

func TestAFileAsPeopleSaveItGivesTheSameMessages(t *testing.T) {
	t.Parallel()
	const clean = `{"topic":"a","body":"订单 😀","delay":"1h"}` + "\n" + `{"topic":"b","body":{"n":1.0},"delay_ms":5}` + "\n"
	want := []message.Message{
		{Topic: "a", Body: []byte("订单 😀"), Due: message.After(time.Hour)},
		{Topic: "b", Body: []byte(`{"n":1.0}`), Due: message.After(5 * time.Millisecond)},
	}
	endings := func(with string) string { return strings.ReplaceAll(clean, "\n", with) }
	for name, c := range map[string]struct {
		file       string
		secondLine int
	}{
		"clean":            {clean, 2},
		"BOM":              {"\ufeff" + clean, 2},
		"UTF-16LE":         {utf16(t, unicode.LittleEndian, unicode.UseBOM, endings("\r\n")), 2},
		"UTF-16BE":         {utf16(t, unicode.BigEndian, unicode.UseBOM, clean), 2},
		"CRLF":             {endings("\r\n"), 2},
		"CR":               {endings("\r"), 2},
		"blank lines":      {"\n" + endings(" \r\n\t\n\r\n"), 5},
		"no final newline": {strings.TrimSpace(clean), 2},
	} {
		for _, in := range []io.Reader{strings.NewReader(c.file), iotest.OneByteReader(strings.NewReader(c.file))} {
			var got []message.Message
			var lastLine int
			for e, err := range readEntries(in, &message.Message{}) {
				if errors.Is(err, io.EOF) {
					break
				}
				require.NoError(t, err, name)
				require.NoError(t, e.refusal, name)
				got, lastLine = append(got, e.message), e.line
			}
			assert.Equal(t, want, got, name)
			assert.Equal(t, c.secondLine, lastLine, name)
		}
	}
}

func TestALineThatIsTooLongIsCutAndTheNextIsWhole(t *testing.T) {
	t.Parallel()
	lines := newLineReader(strings.NewReader(strings.Repeat("x", 10_000)+"\nfits\n"), len("fits"))
	for _, want := range []line{{1, []byte("xxxx"), true}, {2, []byte("fits"), false}} {
		got, err := lines.next()
		require.NoError(t, err)
		assert.Equal(t, want, got)
		assert.Equal(t, want.tooLong, errors.Is(decodeLine(got, &message.Message{}).refusal, errLineLimit))
	}
}

func TestABadLineIsReportedByNumberAndTheRestGoOnInOrder(t *testing.T) {
	t.Parallel()
	node := startDev(t)
	file := writeFile(t, strings.Join([]string{
		`{"id":"cut off",`,
		`{"id":"z","body":"x"}`,
		``,
		`{"id":"latin-1","body":"caf` + "\xe9" + `"}`,
		`{"id":"y","body":"x"}`,
		`{"id":"z","body":"x"}`,
		`{"id":"z","body":"another"}`,
		`{"id":"typo","body":"x","dealy":"1s"}`,
		`{"id":"no body"}`,
		`{"id":"x","body":"x"}`,
	}, "\n"))
	args := []string{"send", "orders", "--file", file, "--at", "2099-01-01T00:00:00Z", "--order-key", "k"}
	stdout, stderr := node.run(t, exitFailed, args...)
	assert.Equal(t, "3 accepted, 1 duplicate, 5 refused\n", stdout)
	assert.Regexp(t, `^line 1: .*JSON.*\nline 4: body: .*UTF-8.*\nline 7: .*\nline 8: dealy.*\nline 9: body.*\ndelayd: 5 lines refused`, stderr)
	ids, _ := node.page(t, "list")
	assert.Equal(t, []string{"z", "y", "x"}, ids)

	stdout, _ = node.run(t, exitFailed, append(args, "--json")...)
	again := decode[struct {
		fileSummary
		Results []struct {
			Line        int
			Outcome, ID string
			Error       struct{ Code string }
		}
	}](t, stdout)
	assert.Equal(t, fileSummary{Duplicates: 4, Refused: 5}, again.fileSummary)
	assert.Equal(t, "{2 duplicate z {}} {7 refused  {id_conflict}}", fmt.Sprint(again.Results[1], again.Results[5]))
}

func TestFlagsBesideAFileFillInOnlyWhatALineLeavesOut(t *testing.T) {
	t.Parallel()
	node := startDev(t)
	node.reading(`{"id":"bare","body":"x"}
{"id":"full","body":"x","topic":"own","delay":"2h","order_key":"own","tag":"own","keys":["own"],"room":"own","ttl":"2s","properties":{"a":"own"},"flag":0}`,
	).ok(t, "send", "flag", "--file=-", "--delay=1h", "--order-key=flag", "--tag=flag", "--key=flag", "--room=flag", "--ttl=1s",
		"--property=a=flag", "--property=b=flag", "--flag=7")

	summary := func(m apiMessage) string {
		return fmt.Sprintln(m.Topic, m.delay(), m.OrderKey, m.Tag, m.Keys, m.Room, m.TTL, m.Properties, m.Flag)
	}
	assert.Equal(t, "flag 1h0m0s flag flag [flag] flag 1s map[a:flag b:flag] 7\n", summary(node.message(t, "get", "bare")))
	assert.Equal(t, "own 2h0m0s own own [own] own 2s map[a:own b:flag] 0\n", summary(node.message(t, "get", "full")))
}

func TestOtherKindsOfFileSendNothingAndSayHowToConvertThem(t *testing.T) {
	t.Parallel()
	const m = `{"topic":"a","body":"x","delay":"1h"}`
	sh := nobody(t)
	for _, file := range []string{
		"[" + m + "," + m + "]",
		"[\n" + m + ",\n" + m + "\n]\n",
		"{\n  \"messages\": [\n" + m + "\n]\n}\n",
		"{ \"topic\": \"a\",\n  \"delay\": \"1h\" }\n",
		"topic,body\na,x\n" + m,
		utf16(t, unicode.LittleEndian, unicode.IgnoreBOM, m+"\n"+m),
	} {
		stdout, stderr := sh.reading(file).run(t, exitFailed, "send", "--file", "-")
		assert.Contains(t, stdout, "0 accepted")
		assert.NotContains(t, stderr, "nothing answers", "it tried to send a line")
		assert.Equal(t, 1, strings.Count(stderr, jsonLinesAdvice), stderr)
		assert.LessOrEqual(t, strings.Count(stderr, "\n"), 3, stderr)
	}
}

func TestASlowPipesLinesAreSentAsTheyComeUntilAnInterrupt(t *testing.T) {
	t.Parallel()
	node := startDev(t)
	in, pipe := io.Pipe()
	defer pipe.Close()
	send := shell{node.environ, in}.start(t, "send", "orders", "--file", "-", "--delay", "0s")
	for _, id := range []string{"first", "second"} {
		fmt.Fprintf(pipe, `{"id":%q,"body":"x"}`+"\n", id)
		node.stdout.await(t, "delivered "+id)
	}
	send.interrupt()
	assert.Equal(t, exitFailed, send.wait())
	assert.Equal(t, "2 accepted, 0 duplicates, 0 refused\nnot sent: lines 3 to the end\n", send.stdout.String())
}

func TestBatchesAreBoundedInCountAndBytes(t *testing.T) {
	t.Parallel()
	sizes := func(t *testing.T, lines, lineBytes int) (sizes []int) {
		entries := func(yield func(entry, error) bool) {
			for range lines {
				if !yield(entry{sizeBytes: lineBytes}, nil) {
					return
				}
			}
			yield(entry{}, io.EOF)
		}
		for batch := range batches(t.Context(), entries) {
			sizes = append(sizes, len(batch))
		}
		return sizes
	}
	synctest.Test(t, func(t *testing.T) {
		assert.Equal(t, []int{1000, 1000, 500}, sizes(t, 2500, 100))
		assert.Equal(t, []int{2, 2, 1}, sizes(t, 5, 4<<20))
	})
}

func TestWhenTheServerGoesAwayEveryLineIsAccountedFor(t *testing.T) {
	t.Parallel()
	var stored, seen atomic.Int64
	url := serveHTTP(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		batch, err := wire.DecodeBatch(body)
		assert.NoError(t, err)
		messages := batch.Messages
		seen.Store(stored.Load() + int64(len(messages)))
		if stored.Load() >= 2 {
			panic(http.ErrAbortHandler)
		}
		results := make([]message.Result, len(messages))
		for i, m := range messages {
			results[i].Status = message.Status{Message: m, State: message.Scheduled}
		}
		stored.Add(int64(len(messages)))
		assert.NoError(t, wire.WriteResults(w, results))
	})
	file := strings.Repeat(`{"topic":"a","delay":"1h"}`+"\n", 3500)

	stdout, stderr := shell{}.reading(file).run(t, exitFailed, "send", "--file", "-", "--server", url)

	assert.Regexp(t, fmt.Sprintf(`^%d accepted, 0 duplicates, 0 refused\nunknown: lines? (%d-)?%d \(.*\)\nnot sent: lines %d to the end\n$`,
		stored.Load(), stored.Load()+1, seen.Load(), seen.Load()+1), stdout)
	assert.Contains(t, stderr, "no answer from")
}

func TestWithNoServerNoLineIsUnknown(t *testing.T) {
	t.Parallel()
	stdout, stderr := nobody(t).reading(strings.Repeat(`{"topic":"a","delay":"1h"}`+"\n", 1500)).run(t, exitFailed, "send", "--file", "-")
	assert.Equal(t, "0 accepted, 0 duplicates, 0 refused\nnot sent: lines 1 to the end\n", stdout)
	assert.Contains(t, stderr, "`delayd dev`")
}

func TestLineNumbersAreWrittenAsRanges(t *testing.T) {
	t.Parallel()
	assert.Equal(t, "line 4", lineRanges([]int{4}, 0))
	assert.Equal(t, "lines 1, 3-5, 8-9", lineRanges([]int{1, 3, 4, 5, 8, 9}, 0))
	assert.Equal(t, "lines 1, 3 to the end", lineRanges([]int{1, 3, 4}, 5))
}

func TestTheProgressBarFollowsTheFileAndNeedsATerminal(t *testing.T) {
	t.Parallel()
	file, err := os.Open(writeFile(t, "12345678"))
	require.NoError(t, err)
	defer file.Close()
	var screen strings.Builder
	bar := newProgress(&screen, file)
	_, err = io.ReadFull(bar, make([]byte, 4))
	require.NoError(t, err)
	bar.draw(2)
	assert.Empty(t, screen.String())

	bar.terminal = &screen
	bar.draw(2)
	assert.Regexp(t, `^\[={15} {15}\]  50%  2 lines$`, screen.String())
}

func TestAFileWithCorrectedTimesFailsAndSaysWhy(t *testing.T) {
	t.Parallel()
	node := startDev(t)
	const file = `{"id":"a","body":"x"}` + "\n" + `{"id":"b","body":"x"}`
	node.reading(file).ok(t, "send", "orders", "--file=-", "--delay=1h")
	assert.Equal(t, "0 accepted, 2 duplicates, 0 refused\n", node.reading(file).ok(t, "send", "orders", "--file=-", "--delay=1h"))

	stdout, stderr := node.reading(file).run(t, exitFailed, "send", "orders", "--file=-", "--delay=72h")
	assert.Equal(t, "0 accepted, 0 duplicates, 2 refused\n", stdout)
	assert.Regexp(t, "(?s)^line 1: id conflict.*2 lines in conflict.*delayd reschedule", stderr)
	assert.Equal(t, time.Hour, node.message(t, "get", "a").delay())
}
