package wire

import (
	"errors"
	"strconv"
	"time"

	"github.com/go-json-experiment/json/jsontext"
)

// How many runs a preview has.
const (
	DefaultPreviewRuns = 5
	MaxPreviewRuns     = 1000
)

var previewFields = []string{"cron", "timezone", "after", "count"}

// Preview asks when a spec would run.
type Preview struct {
	Cron, Timezone string
	// After is zero for now.
	After time.Time
	// Count is zero for [DefaultPreviewRuns].
	Count int
}

// AppendPreview appends the request for a preview.
func AppendPreview(dst []byte, p Preview) []byte {
	dst = appendText(append(dst, '{'), "cron", p.Cron)
	dst = appendText(dst, "timezone", p.Timezone)
	dst = appendTime(dst, "after", p.After)
	if p.Count != 0 {
		dst = appendInt(dst, "count", p.Count)
	}
	return append(dst, '}')
}

// DecodePreview is the reverse of [AppendPreview].
func DecodePreview(data []byte) (p Preview, err error) {
	err = decodeObject(data, previewFields, p.set)
	return p, err
}

func (p *Preview) set(field string, v jsontext.Value) (err error) {
	switch field {
	case "cron":
		p.Cron, err = decodeString(v)
	case "timezone":
		p.Timezone, err = decodeString(v)
	case "after":
		p.After, err = decodeInstant(v)
	case "count":
		p.Count, err = decodeCount(v, MaxPreviewRuns, strconv.Itoa(DefaultPreviewRuns))
	}
	return err
}

// AppendRuns appends the answer to a preview.
func AppendRuns(dst []byte, runs []time.Time) []byte {
	return append(appendNext(append(dst, '{'), runs), '}')
}

// DecodeRuns is the reverse of [AppendRuns].
func DecodeRuns(data []byte) ([]time.Time, error) {
	var doc struct {
		Next []time.Time `json:"next"`
	}
	err := unmarshal(data, &doc)
	if err == nil && doc.Next == nil {
		err = errors.New("it has no runs")
	}
	return doc.Next, err
}

// appendNext writes a list even if there are no runs.
func appendNext(dst []byte, runs []time.Time) []byte {
	texts := make([]string, len(runs))
	for i, run := range runs {
		texts[i] = run.UTC().Format(time.RFC3339Nano)
	}
	return appendStrings(dst, "next", texts)
}
