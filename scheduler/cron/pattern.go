package cron

import (
	"fmt"
	"math"
	"math/bits"
	"time"

	robfig "github.com/robfig/cron/v3"
)

// bothDaysBit, in either day field, makes robfig/cron require that both match, and not either.
const bothDaysBit = 1 << 63

var sixFieldParser = robfig.NewParser(robfig.Second | robfig.Minute | robfig.Hour | robfig.Dom | robfig.Month | robfig.Dow)

// pattern is the wall-clock times that a spec's fields match, as readings (see spec.go). It
// knows no zone. The library robfig/cron finds the days, and this type the time of day.
type pattern struct {
	// dates matches all of each matching day. It is only ever asked about UTC,
	// because the library skips and doubles runs where clocks change.
	dates *robfig.SpecSchedule
	// These have a bit for each value. The library would try the values one by one.
	hours, minutes, seconds uint64
}

// parsePattern gives the library only checked, numeric ranges. Left to itself it
// panics on some input, takes some nonsense, and knows no weekday 7.
func parsePattern(texts fieldTexts) (pattern, error) {
	numeric := make([]byte, 0, 128)
	for i, text := range texts {
		var err error
		if numeric, err = fields[i].appendNumeric(numeric, text); err != nil {
			return pattern{}, err
		}
		numeric = append(numeric, ' ')
	}
	schedule, err := sixFieldParser.Parse(string(numeric))
	dates, ok := schedule.(*robfig.SpecSchedule)
	if !ok {
		return pattern{}, fmt.Errorf("read the fields: %w", err)
	}
	p := pattern{dates: dates, hours: dates.Hour, minutes: dates.Minute, seconds: dates.Second}
	dates.Hour, dates.Minute, dates.Second, dates.Location = math.MaxUint64, math.MaxUint64, math.MaxUint64, time.UTC
	if startsWithStar(texts[dayField]) || startsWithStar(texts[weekdayField]) {
		dates.Dow |= bothDaysBit
		// Each date falls on each weekday in some year, so only the months' lengths matter.
		if day := firstValue(dates.Dom, 0); day > longestMonth(dates.Month) {
			return pattern{}, fmt.Errorf("it can never fire, because none of its months has a day %d; use an earlier day or another month", day)
		}
	}
	return p, nil
}

// longestMonth returns the most days that any of a set of months can have.
func longestMonth(months uint64) int {
	const shortMonths = 1<<time.February | 1<<time.April | 1<<time.June | 1<<time.September | 1<<time.November
	switch {
	case months == 1<<time.February:
		return 29
	case months&^shortMonths == 0:
		return 30
	}
	return 31
}

// narrowsByBothDays reports whether each of the two day fields rules out days.
func (p *pattern) narrowsByBothDays() bool {
	return p.dates.Dow&bothDaysBit != 0 &&
		bits.OnesCount64(p.dates.Dow&^bothDaysBit) < daysPerWeek &&
		bits.OnesCount64(p.dates.Dom) < fields[dayField].max
}

// firstMatch returns the first matching reading from the given one on, or never.
func (p *pattern) firstMatch(from int64) int64 {
	for {
		if from = p.firstOnMatchingDay(from); from == never {
			return never
		}
		hour, minute, second := time.Unix(from, 0).UTC().Clock()
		midnight := from - secondOfDay(hour, minute, second)
		if at := p.firstTimeOfDay(hour, minute, second); at < secondsPerDay {
			return midnight + at
		}
		from = midnight + secondsPerDay
	}
}

// firstOnMatchingDay returns the reading itself if its day matches, or else the start of the next that does.
func (p *pattern) firstOnMatchingDay(from int64) int64 {
	// The library gives up after five years, but 29 February can be eight years
	// away, and forty if it must be a Sunday.
	const librarySearchYears = 5
	for t := time.Unix(from-1, 0).UTC(); t.Year() <= lastYear; t = t.AddDate(librarySearchYears, 0, 0) {
		if match := p.dates.Next(t); !match.IsZero() {
			return match.Unix()
		}
	}
	return never
}

// firstTimeOfDay returns the first matching second of a day from the given time on.
// If the day has none left, the result is past its end.
func (p *pattern) firstTimeOfDay(hour, minute, second int) int64 {
	if firstValue(p.hours, hour) == hour {
		if next := firstValue(p.seconds, second); next != noValue && firstValue(p.minutes, minute) == minute {
			return secondOfDay(hour, minute, next)
		}
		if next := firstValue(p.minutes, minute+1); next != noValue {
			return secondOfDay(hour, next, firstValue(p.seconds, 0))
		}
	}
	return secondOfDay(firstValue(p.hours, hour+1), firstValue(p.minutes, 0), firstValue(p.seconds, 0))
}

const noValue = 64

// firstValue returns the lowest value in a set from the given one on, or noValue.
func firstValue(set uint64, from int) int {
	return bits.TrailingZeros64(set >> from << from)
}

func secondOfDay(hour, minute, second int) int64 {
	return int64((hour*60+minute)*60 + second)
}
