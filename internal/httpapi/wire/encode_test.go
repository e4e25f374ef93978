package wire_test

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/delayd/delayd/internal/httpapi/wire"
	"github.com/delayd/delayd/message"
)

// TestMain makes the properties run the same cases each time, unless -rapid.seed says otherwise.
func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	m.Run()
}

const deliveryID = "0123456789abcdef0123456789abcdef"

var dueAt = time.UnixMilli(1798761600250).UTC()

func scheduled(body string) message.Status {
	return message.Status{
		Message: message.Message{ID: "o1", Topic: "orders", Body: []byte(body), Due: message.At(dueAt)},
		State:   message.Scheduled, DueAt: dueAt, CreatedAt: dueAt.Add(-time.Minute), DeliveryID: deliveryID,
	}
}

func TestAStatusHasTheFieldsOfItsState(t *testing.T) {
	const common = `"id":"o1","topic":"orders","due_at":"2027-01-01T00:00:00.25Z","due_at_ms":1798761600250,
		"created_at_ms":1798761540250,"delivery_id":"` + deliveryID + `",`
	for want, change := range map[string]func(*message.Status){
		common + `"state":"scheduled","attempts":0,"body":"hi"`:          func(s *message.Status) { s.DueAt = s.DueAt.In(time.FixedZone("", 3600)) },
		common + `"state":"scheduled","attempts":0,"body":""`:            func(s *message.Status) { s.Body = nil },
		common + `"state":"scheduled","attempts":0,"body_base64":"/w=="`: func(s *message.Status) { s.Body = []byte{0xff} },
		common + `"state":"delivered","attempts":1`:                      func(s *message.Status) { s.State, s.Attempts = message.Delivered, 1 },
		common + `"state":"cancelled","attempts":0,"maybe_sent":true`:    func(s *message.Status) { s.State, s.MaybeSent = message.Cancelled, true },
		common + `"state":"scheduled","attempts":0,"body":"hi","last_error":"\ufffd","next_attempt_at":"2027-01-01T00:00:01.25Z"`: func(s *message.Status) {
			s.LastError, s.NextAttemptAt = "\xff", dueAt.Add(time.Second)
		},
		common + `"state":"dead","attempts":0,"body":"hi","reason":"expired","last_error":"expired: ttl"`: func(s *message.Status) {
			s.State, s.Reason, s.LastError = message.Dead, message.ReasonExpired, "expired: ttl"
		},
		`"id":"o1","state":"cancelled"`: func(s *message.Status) {
			*s = message.Status{Message: message.Message{ID: "o1"}, State: message.Cancelled}
		},
	} {
		status := scheduled("hi")
		change(&status)
		assert.JSONEq(t, "{"+want+"}", string(wire.AppendStatus(nil, &status)))
	}
}

func TestStatsHaveTotalsAndTopicsByName(t *testing.T) {
	counts := message.Counts{Scheduled: 4, Due: 3, Delivering: 2, Dead: 1}
	stats := message.Stats{
		OldestDue: map[string]time.Time{"orders": time.UnixMilli(1798761600000).UTC()},
		Counts:    counts, Topics: map[string]message.Counts{"orders": counts},
		Controls: map[string]message.Control{"mail": {Paused: true, PerSecond: 0.5}},
	}
	const fields = `"scheduled":4,"due":3,"delivering":2,"dead":1`
	data := wire.AppendStats(nil, stats)
	assert.JSONEq(t, `{`+fields+`,"topics":{"orders":{`+fields+`}},"oldest_due_ms":{"orders":1798761600000},"controls":{"mail":{"paused":true,"per_second":0.5}}}`, string(data))
	decoded, err := wire.DecodeStats(data)
	require.NoError(t, err)
	assert.Equal(t, stats, decoded)

	assert.JSONEq(t, `{"scheduled":0,"due":0,"delivering":0,"dead":0,"topics":{}}`, string(wire.AppendStats(nil, message.Stats{})))
}

func drawMessage(t *rapid.T) message.Message {
	text := rapid.String()
	m := message.Message{
		ID: "x" + text.Draw(t, "id"), Topic: text.Draw(t, "topic"), OrderKey: text.Draw(t, "order key"),
		Tag: text.Draw(t, "tag"), Room: text.Draw(t, "room"), Flag: rapid.Int32().Draw(t, "flag"),
		Body: append([]byte("x"+text.Draw(t, "text")), rapid.SliceOf(rapid.Byte()).Draw(t, "bytes")...),
		Due:  message.At(dueAt),
		TTL:  time.Duration(rapid.Int64Range(0, int64(message.MaxDelay)).Draw(t, "ttl")),
	}
	if rapid.Bool().Draw(t, "labelled") {
		m.Keys = rapid.SliceOfN(text, 1, 3).Draw(t, "keys")
		m.Properties = rapid.MapOfN(text, text, 1, 3).Draw(t, "properties")
	}
	return m
}

func TestAMessageSurvivesTheWire(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := drawMessage(t)
		offset := time.Duration(rapid.Int64Range(0, int64(message.MaxDelay/2)).Draw(t, "offset"))
		m.Due = rapid.SampledFrom([]message.Due{message.After(offset), message.At(dueAt.Add(offset))}).Draw(t, "due")
		decoded, err := decodeMessage(wire.AppendMessage(nil, &m))
		require.NoError(t, err)
		require.Equal(t, m, decoded)
		due, _, err := wire.DecodeDue(wire.AppendDue(nil, m.Due))
		require.NoError(t, err)
		require.Equal(t, m.Due, due)
	})
}

func TestAResultSurvivesTheWire(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		result := message.Result{Status: scheduled(""), Duplicate: rapid.Bool().Draw(t, "duplicate")}
		result.Message = drawMessage(t)
		result.State, result.Reason, result.NextAttemptAt = message.Dead, message.ReasonRefused, dueAt.Add(time.Second)
		result.Attempts = rapid.IntMin(0).Draw(t, "attempts")
		result.LastError = rapid.String().Draw(t, "last error")
		result.MaybeSent = rapid.Bool().Draw(t, "maybe sent")
		decoded, err := wire.DecodeResult(wire.AppendResult(nil, &result))
		require.NoError(t, err)
		require.Equal(t, result, decoded)
	})
}

func TestAPageSurvivesTheWireWhateverItsLength(t *testing.T) {
	large := scheduled(strings.Repeat("x", 100<<10))
	for _, page := range []message.Page{
		{Messages: []message.Status{}},
		{Messages: []message.Status{}, NextCursor: "next"},
		{Messages: []message.Status{scheduled("a"), large, scheduled("b"), large}, NextCursor: "next"},
	} {
		var buf bytes.Buffer
		require.NoError(t, wire.WritePage(&buf, page))
		assert.Equal(t, page.NextCursor != "", strings.Contains(buf.String(), "next_cursor"))
		decoded, err := wire.DecodePage(buf.Bytes())
		require.NoError(t, err)
		assert.Equal(t, page, decoded)
	}
}

func TestErrorsKeepTheirIdentityAcrossTheWire(t *testing.T) {
	invalid := &message.InvalidError{Field: "body", Detail: "too much", TooLarge: true}
	sentinels := []error{message.ErrNotFound, message.ErrTooLate, message.ErrConflict, message.ErrAmbiguous}
	results := []message.Result{{Err: invalid}}
	for _, sentinel := range sentinels {
		results = append(results, message.Result{Err: fmt.Errorf("o1: %w", sentinel)})
	}
	var buf bytes.Buffer
	require.NoError(t, wire.WriteResults(&buf, results))
	decoded, err := wire.DecodeResults(buf.Bytes(), len(results))
	require.NoError(t, err)

	got, _ := errors.AsType[*message.InvalidError](decoded[0].Err)
	assert.Equal(t, invalid, got)
	for i, sentinel := range sentinels {
		require.ErrorIs(t, decoded[i+1].Err, sentinel)
		require.EqualError(t, decoded[i+1].Err, "o1: "+sentinel.Error())
	}
}

func TestAnswersMayGainFieldsButNotLackTheirOwn(t *testing.T) {
	_, err := wire.DecodeResult([]byte(`{"id":"o1","state":"scheduled","later":[1]}`))
	require.NoError(t, err)

	for _, text := range []string{`{}`, `null`, `<html>`} {
		data := []byte(text)
		_, resultErr := wire.DecodeResult(data)
		_, resultsErr := wire.DecodeResults(data, 1)
		_, pageErr := wire.DecodePage(data)
		_, statsErr := wire.DecodeStats(data)
		_, countErr := wire.DecodeCount(data, wire.Purged)
		assert.NotContains(t, []error{resultErr, resultsErr, pageErr, statsErr, countErr}, nil, text)
		assert.Nil(t, wire.DecodeProblem(data))
	}
}

// BenchmarkBatch takes a full batch of 256-byte payloads through each step of a submit.
func BenchmarkBatch(b *testing.B) {
	results := make([]message.Result, message.MaxBatchMessages)
	request := []byte(`{"messages":[`)
	for i := range results {
		results[i].Status = scheduled(strings.Repeat("x", 256))
		results[i].ID, results[i].Due = message.NewID(), message.After(time.Minute)
		request = append(wire.AppendMessage(request, &results[i].Message), ',')
	}
	request = append(request[:len(request)-1], "]}"...)
	var answer bytes.Buffer
	require.NoError(b, wire.WriteResults(&answer, results))

	run := func(name string, step func() error) {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				require.NoError(b, step())
			}
			b.ReportMetric(float64(b.N*len(results))/b.Elapsed().Seconds(), "messages/s")
		})
	}
	run("DecodeRequest", func() error {
		_, err := wire.DecodeBatch(request)
		return err
	})
	run("EncodeAnswer", func() error { return wire.WriteResults(io.Discard, results) })
	run("DecodeAnswer", func() error {
		_, err := wire.DecodeResults(answer.Bytes(), len(results))
		return err
	})
}
