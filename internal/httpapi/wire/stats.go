package wire

import (
	"errors"
	"fmt"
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
