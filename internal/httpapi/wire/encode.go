package wire

import (
	"encoding/base64"
	"io"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/delayd/delayd/message"
)

// AppendMessage appends the JSON that submits m, which must be valid.
func AppendMessage(dst []byte, m *message.Message) []byte {
	dst = appendMetadata(append(dst, '{'), m)
	return append(appendBody(appendDue(dst, m.Due), m.Body), '}')
}

// AppendDue appends the JSON that reschedules a message to due, which must be valid.
func AppendDue(dst []byte, due message.Due) []byte {
	return append(appendDue(append(dst, '{'), due), '}')
}

// AppendStatus appends a message as the API returns it.
func AppendStatus(dst []byte, s *message.Status) []byte {
	return append(appendStatusFields(append(dst, '{'), s), '}')
}

// AppendResult appends the answer to one submission: a status, or {"error": problem}.
func AppendResult(dst []byte, r *message.Result) []byte {
	if r.Err != nil {
		return append(AppendProblem(append(dst, `{"error":`...), ProblemOf(r.Err)), '}')
	}
	dst = appendStatusFields(append(dst, '{'), &r.Status)
	return append(appendTrue(dst, "duplicate", r.Duplicate), '}')
}

// WriteResults writes the answer to a batch, and a newline.
func WriteResults(w io.Writer, results []message.Result) error {
	return writeList(w, `{"results":[`, results, AppendResult, []byte("]}\n"))
}

// WritePage writes a page of a listing, and a newline.
func WritePage(w io.Writer, page message.Page) error {
	return writeList(w, `{"messages":[`, page.Messages, AppendStatus, pageEnd(page.NextCursor))
}

func pageEnd(nextCursor string) []byte {
	return append(appendText([]byte("]"), "next_cursor", nextCursor), "}\n"...)
}

// writeList writes a list in pieces and never holds it whole, since JSON's escapes can make it six
// times the size of its payloads.
func writeList[T any](w io.Writer, start string, items []T, appendItem func([]byte, *T) []byte, end []byte) error {
	const pieceBytes, itemBytes = 64 << 10, 1 << 10
	buf := append(make([]byte, 0, min(len(items)*itemBytes, pieceBytes)+itemBytes), start...)
	for i := range items {
		if i > 0 {
			buf = append(buf, ',')
		}
		buf = appendItem(buf, &items[i])
		if len(buf) >= pieceBytes {
			if _, err := w.Write(buf); err != nil {
				return err
			}
			buf = buf[:0]
		}
	}
	_, err := w.Write(append(buf, end...))
	return err
}

func appendStatusFields(dst []byte, s *message.Status) []byte {
	dst = appendMetadata(dst, &s.Message)
	dst = appendText(dst, "state", string(s.State))
	if s.State == message.Cancelled && s.DeliveryID == "" {
		return dst // A remembered cancel: no message was ever accepted.
	}
	dst = appendTime(dst, "due_at", s.DueAt)
	dst = appendUnixMs(dst, "due_at_ms", s.DueAt)
	dst = appendUnixMs(dst, "created_at_ms", s.CreatedAt)
	dst = appendText(dst, "delivery_id", s.DeliveryID)
	dst = appendInt(dst, "attempts", s.Attempts)
	dst = appendText(dst, "reason", string(s.Reason))
	dst = appendText(dst, "last_error", s.LastError)
	dst = appendTime(dst, "next_attempt_at", s.NextAttemptAt)
	dst = appendTrue(dst, "maybe_sent", s.MaybeSent)
	if s.State.Live() {
		dst = appendBody(dst, s.Body)
	}
	return dst
}

func appendDue(dst []byte, due message.Due) []byte {
	if at, ok := due.Time(); ok {
		return appendText(dst, "at", at.UTC().Format(time.RFC3339Nano))
	}
	if delay, ok := due.Delay(); ok {
		return appendText(dst, "delay", delay.String())
	}
	return dst
}

func appendBody(dst, body []byte) []byte {
	if utf8.Valid(body) {
		return appendQuoted(appendName(dst, "body"), body)
	}
	dst = append(appendName(dst, "body_base64"), '"')
	return append(base64.StdEncoding.AppendEncode(dst, body), '"')
}

// appendName starts a member of the object that is open at the end of dst.
func appendName(dst []byte, name string) []byte {
	if dst[len(dst)-1] != '{' {
		dst = append(dst, ',')
	}
	return append(append(append(dst, '"'), name...), '"', ':')
}

func appendInt(dst []byte, name string, n int) []byte {
	return strconv.AppendInt(appendName(dst, name), int64(n), 10)
}

func appendStrings(dst []byte, name string, items []string) []byte {
	dst = append(appendName(dst, name), '[')
	for i, item := range items {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = appendQuoted(dst, item)
	}
	return append(dst, ']')
}

// appendText, appendTrue, appendTime and appendUnixMs leave out a zero value.
func appendText(dst []byte, name, text string) []byte {
	if text == "" {
		return dst
	}
	return appendQuoted(appendName(dst, name), text)
}

func appendTrue(dst []byte, name string, set bool) []byte {
	if !set {
		return dst
	}
	return append(appendName(dst, name), "true"...)
}

func appendTime(dst []byte, name string, t time.Time) []byte {
	if t.IsZero() {
		return dst
	}
	dst = append(appendName(dst, name), '"')
	return append(t.UTC().AppendFormat(dst, time.RFC3339Nano), '"')
}

func appendUnixMs(dst []byte, name string, t time.Time) []byte {
	if t.IsZero() {
		return dst
	}
	return strconv.AppendInt(appendName(dst, name), t.UnixMilli(), 10)
}

// appendQuoted writes U+FFFD for invalid UTF-8, which only an error's text can hold.
func appendQuoted[Text string | []byte](dst []byte, text Text) []byte {
	dst, _ = jsontext.AppendQuote(dst, text)
	return dst
}

// appendStruct uses reflection, for the answers that are small or rare. These types hold only
// strings, finite numbers and maps of them, so marshalling can't fail.
func appendStruct[T Problem | statsJSON | forecastJSON | topicControlJSON | bulkResultJSON | DeadCounts](dst []byte, v *T) []byte {
	data, _ := json.Marshal(v, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
	return append(dst, data...)
}
