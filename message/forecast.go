package message

import "time"

// Span is how far ahead a [Forecast] looks.
type Span string

// The spans.
const (
	// NextHour has 60 steps of a minute.
	NextHour Span = "hour"
	// NextDay has 96 steps of 15 minutes.
	NextDay Span = "day"
	// NextMonth has 120 steps of 6 hours.
	NextMonth Span = "month"
)

// Forecast says how many waiting messages fall due in each step of time. It leaves out the overdue.
type Forecast struct {
	// Now is by Redis's clock. Start is the last multiple of Step, since 1970, that is not after it.
	Now, Start time.Time
	Step       time.Duration
	Counts     []int
	// Later counts those beyond the last step.
	Later int
	// Partial is set if counting stopped at its limit of work, so that the counts are too low.
	Partial bool
}
