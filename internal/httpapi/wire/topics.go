package wire

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"strconv"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/delayd/delayd/message"
)

type countsJSON struct {
	Scheduled  int `json:"scheduled"`
	Due        int `json:"due"`
	Delivering int `json:"delivering"`
	Dead       int `json:"dead"`
}

type statsJSON struct {
	countsJSON
	Topics      map[string]countsJSON  `json:"topics"`
	Controls    map[string]controlJSON `json:"controls,omitempty"`
	OldestDueMs map[string]int64       `json:"oldest_due_ms,omitempty"`
}

// AppendStats appends the totals, and the same counts for each topic by its name.
func AppendStats(dst []byte, stats message.Stats) []byte {
	doc := statsJSON{countsJSON(stats.Counts), map[string]countsJSON{}, map[string]controlJSON{}, map[string]int64{}}
	for topic, due := range stats.OldestDue {
		doc.OldestDueMs[topic] = due.UnixMilli()
	}
	for topic, control := range stats.Controls {
		doc.Controls[topic] = controlJSON(control)
	}
	for topic, counts := range stats.Topics {
		doc.Topics[topic] = countsJSON(counts)
	}
	return appendStruct(dst, &doc)
}

// DecodeStats is the reverse of [AppendStats].
func DecodeStats(data []byte) (message.Stats, error) {
	var doc statsJSON
	if err := unmarshal(data, &doc); err != nil {
		return message.Stats{}, err
	}
	if doc.Topics == nil {
		return message.Stats{}, errors.New("it has no topics")
	}
	stats := message.Stats{
		Counts: message.Counts(doc.countsJSON), Topics: map[string]message.Counts{},
		Controls: map[string]message.Control{}, OldestDue: map[string]time.Time{},
	}
	for topic, dueMs := range doc.OldestDueMs {
		stats.OldestDue[topic] = time.UnixMilli(dueMs).UTC()
	}
	for topic, control := range doc.Controls {
		stats.Controls[topic] = message.Control(control)
	}
	for topic, counts := range doc.Topics {
		stats.Topics[topic] = message.Counts(counts)
	}
	return stats, nil
}

// The names of the counts that answer a redrive and a purge.
const (
	Redriven = "redriven"
	Purged   = "purged"
)

// AppendCount appends an object with one count, [Redriven] or [Purged].
func AppendCount(dst []byte, name string, count int) []byte {
	return fmt.Appendf(dst, `{"%s":%d}`, name, count)
}

// DecodeCount is the reverse of [AppendCount].
func DecodeCount(data []byte, name string) (int, error) {
	var doc map[string]jsontext.Value
	if err := unmarshal(data, &doc); err != nil {
		return 0, err
	}
	count, err := strconv.Atoi(string(doc[name]))
	if err != nil {
		return 0, fmt.Errorf("it has no count named %s", name)
	}
	return count, nil
}

type forecastJSON struct {
	NowMs   int64 `json:"now_ms"`
	StartMs int64 `json:"start_ms"`
	StepMs  int64 `json:"step_ms"`
	Counts  []int `json:"counts"`
	Later   int   `json:"later"`
	Partial bool  `json:"partial"`
}

// AppendForecast appends what falls due in each step.
func AppendForecast(dst []byte, f message.Forecast) []byte {
	return appendStruct(dst, &forecastJSON{f.Now.UnixMilli(), f.Start.UnixMilli(), f.Step.Milliseconds(), f.Counts, f.Later, f.Partial})
}

// DecodeForecast is the reverse of [AppendForecast].
func DecodeForecast(data []byte) (message.Forecast, error) {
	var doc forecastJSON
	if err := unmarshal(data, &doc); err != nil {
		return message.Forecast{}, err
	}
	if doc.NowMs == 0 {
		return message.Forecast{}, errors.New("it has no now_ms")
	}
	return message.Forecast{
		Now: time.UnixMilli(doc.NowMs).UTC(), Start: time.UnixMilli(doc.StartMs).UTC(), Step: time.Duration(doc.StepMs) * time.Millisecond,
		Counts: doc.Counts, Later: doc.Later, Partial: doc.Partial,
	}, nil
}

const perSecondField = "per_second"

type controlJSON struct {
	Paused    bool    `json:"paused"`
	PerSecond float64 `json:"per_second"`
}

type topicControlJSON struct {
	Topic string `json:"topic"`
	controlJSON
}

// AppendControl appends the answer to a pause, a resume or a limit.
func AppendControl(dst []byte, topic string, control message.Control) []byte {
	return appendStruct(dst, &topicControlJSON{topic, controlJSON(control)})
}

// DecodeControl is the reverse of [AppendControl].
func DecodeControl(data []byte) (message.Control, error) {
	var doc topicControlJSON
	err := unmarshal(data, &doc)
	if err == nil && doc.Topic == "" {
		err = errors.New("it has no topic")
	}
	return message.Control(doc.controlJSON), err
}

// AppendLimit appends the request for a rate limit.
func AppendLimit(dst []byte, perSecond float64) []byte {
	dst = append(dst, `{"`+perSecondField+`":`...)
	return append(strconv.AppendFloat(dst, perSecond, 'f', -1, 64), '}')
}

// DecodeLimit is the reverse of [AppendLimit].
func DecodeLimit(data []byte) (perSecond float64, err error) {
	s := newScanner(data)
	defer s.release()
	err = readSoleField(s, perSecondField, `send {"per_second": 100}, or 0 to remove the limit`, func() (err error) {
		perSecond, err = strconv.ParseFloat(string(s.value()), 64)
		if err != nil {
			return Invalid(perSecondField, "it must be a number, with no quotes; 0 removes the limit")
		}
		return nil
	})
	return perSecond, cmp.Or(err, message.ValidateRate(perSecond))
}

// DeadCounts is a page of a topic's dead letters, counted by reason.
type DeadCounts struct {
	Reasons    map[message.Reason]int `json:"reasons"`
	NextCursor string                 `json:"next_cursor,omitempty"`
}

// AppendDeadCounts appends the counts, with a zero for each reason that they lack.
func AppendDeadCounts(dst []byte, counts DeadCounts) []byte {
	all := map[message.Reason]int{message.ReasonRefused: 0, message.ReasonExhausted: 0, message.ReasonExpired: 0, message.ReasonCorrupt: 0}
	maps.Copy(all, counts.Reasons)
	return appendStruct(dst, &DeadCounts{all, counts.NextCursor})
}

// DecodeDeadCounts is the reverse of [AppendDeadCounts].
func DecodeDeadCounts(data []byte) (counts DeadCounts, err error) {
	err = unmarshal(data, &counts)
	if err == nil && counts.Reasons == nil {
		err = errors.New("it has no reasons")
	}
	maps.DeleteFunc(counts.Reasons, func(_ message.Reason, count int) bool { return count == 0 })
	return counts, err
}
