package wire

import (
	"errors"
	"time"

	"github.com/delayd/delayd/message"
)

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
