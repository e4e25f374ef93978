package cron

import "time"

// This package counts time in seconds, in two ways. An instant is a Unix time. A reading is
// the wall-clock time that a zone shows at an instant: the instant plus the zone's offset.

const (
	// lastYear is the last that RFC 3339 can write.
	lastYear = 9999
	// endOfTime is the first instant after lastYear.
	endOfTime = 253402300800
	// never is later than any instant or reading that counts.
	never = 2 * endOfTime
)

// Spec says when a schedule runs. It comes from [Parse], and is safe for concurrent use.
type Spec struct {
	location *time.Location
	// every is zero unless the spec is @every, which uses none of the fields below.
	every   time.Duration
	pattern pattern
	// followsRealTime is set when the minute or the hour starts with a star. Such a spec
	// runs at every matching reading, so twice in an hour that a clock change repeats.
	followsRealTime bool
}

// Location returns the spec's zone.
func (s *Spec) Location() *time.Location {
	return s.location
}

// Next returns the first run strictly after the given time, in the spec's zone
// and in whole seconds. For @every that is one interval later. It returns the
// zero time if the run would be past the year 9999.
//
// A fixed time that a clock change skips runs right after the jump, and one
// that it repeats runs the first time only. A spec whose minute or hour starts
// with a star runs whenever the clock shows a match.
func (s *Spec) Next(after time.Time) time.Time {
	var run int64
	switch instant := after.Unix(); {
	case instant >= endOfTime:
		return time.Time{}
	case s.every != 0:
		run = instant + int64(s.every/time.Second)
	case s.followsRealTime:
		run = s.nextInRealTime(instant, endOfTime)
	default:
		run = s.nextFixed(instant)
	}
	next := time.Unix(run, 0).In(s.location)
	if run >= endOfTime || next.Year() > lastYear {
		return time.Time{}
	}
	return next
}

// Runs returns the next count runs after the given time, or as many as there
// are until the end of the year 9999.
func (s *Spec) Runs(after time.Time, count int) []time.Time {
	var runs []time.Time
	for range count {
		if after = s.Next(after); after.IsZero() {
			break
		}
		runs = append(runs, after)
	}
	return runs
}

// nextFixed is Next for a fixed time of day. It returns the instant at which the wall
// clock first reaches or jumps over a match that it hasn't reached before.
func (s *Spec) nextFixed(after int64) int64 {
	match := s.pattern.firstMatch(highestReading(s.location, after) + 1)
	for start := after + 1; start < endOfTime; {
		offset, end := offsetAt(s.location, start)
		if run := max(start, match-offset); run < end {
			return run
		}
		start = end
	}
	return never
}

// nextInRealTime returns the next instant at which the clock shows a match.
// It gives up once it has searched as far as limit.
func (s *Spec) nextInRealTime(after, limit int64) int64 {
	var searchedFrom, match int64 = never, never
	for start := after + 1; start < limit; {
		offset, end := offsetAt(s.location, start)
		// A distant match is found once, not again at each clock change on the way.
		if reading := start + offset; reading < searchedFrom || reading > match {
			searchedFrom, match = reading, s.pattern.firstMatch(reading)
		}
		if run := match - offset; run < end {
			return run
		}
		start = end
	}
	return never
}
