package cron

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/delayd/delayd/message"
)

const (
	// maxSpecBytes has room to list every value of every field.
	maxSpecBytes = 1024

	fieldsAdvice = `write minute, hour, day of month, month and day of week, as in "30 9 * * mon-fri", with seconds first if you need them`
)

// Parse reads a spec in an IANA zone, or in UTC if timezone is empty. A spec has
// five fields, or six with seconds first, or is one of @yearly, @monthly,
// @weekly, @daily, @hourly and "@every 90s".
//
// It refuses a spec that can never fire, and one that means something else in
// Quartz. The error is a [*message.InvalidError] for the field "cron" or "timezone".
func Parse(spec, timezone string) (*Spec, error) {
	location, err := parseZone(timezone)
	if err != nil {
		return nil, err
	}
	parsed, err := parseSpec(spec, location)
	if err != nil {
		return nil, &message.InvalidError{Field: "cron", Detail: err.Error()}
	}
	return parsed, nil
}

func parseSpec(spec string, location *time.Location) (*Spec, error) {
	if len(spec) > maxSpecBytes {
		return nil, fmt.Errorf("%d bytes is over the limit of %d; use ranges and steps in place of lists", len(spec), maxSpecBytes)
	}
	words := strings.Fields(spec)
	switch {
	case len(words) == 0:
		return nil, errors.New("it is empty; " + fieldsAdvice)
	case strings.Contains(strings.ToUpper(words[0]), "TZ="):
		return nil, fmt.Errorf("%.64q can't be part of the spec; leave it out, and give the zone as timezone", words[0])
	case words[0][0] == '@':
		return parseShorthand(words[0], words[1:], location)
	case len(words) == fieldCount-1:
		return parseFields(fieldTexts{"0", words[0], words[1], words[2], words[3], words[4]}, location)
	case len(words) == fieldCount:
		if err := cmp.Or(checkNoYear(fieldTexts(words)), checkQuartzWeekdays(fieldTexts(words))); err != nil {
			return nil, err
		}
		return parseFields(fieldTexts(words), location)
	case len(words) == fieldCount+1 && quartzYear.MatchString(words[fieldCount]):
		return nil, quartzYearError(fieldTexts(words), words[fieldCount])
	}
	return nil, fmt.Errorf("it needs 5 or 6 fields with spaces between them, and has %d; %s", len(words), fieldsAdvice)
}

var shorthands = map[string]fieldTexts{
	"@yearly":   {"0", "0", "0", "1", "1", "*"},
	"@annually": {"0", "0", "0", "1", "1", "*"},
	"@monthly":  {"0", "0", "0", "1", "*", "*"},
	"@weekly":   {"0", "0", "0", "*", "*", "0"},
	"@daily":    {"0", "0", "0", "*", "*", "*"},
	"@midnight": {"0", "0", "0", "*", "*", "*"},
	"@hourly":   {"0", "0", "*", "*", "*", "*"},
}

func parseShorthand(word string, rest []string, location *time.Location) (*Spec, error) {
	name := strings.ToLower(word)
	texts, known := shorthands[name]
	switch {
	case name == "@every":
		return parseEvery(strings.Join(rest, " "), location)
	case name == "@reboot":
		return nil, errors.New("@reboot has no meaning for a schedule that all nodes share; submit a message when your program starts")
	case !known:
		return nil, fmt.Errorf(`%.64q is unknown; use @yearly, @monthly, @weekly, @daily, @hourly or "@every 90s"`, word)
	case len(rest) > 0:
		return nil, fmt.Errorf("%s takes nothing after it; for another time, %s", name, fieldsAdvice)
	}
	return parseFields(texts, location)
}

func parseEvery(interval string, location *time.Location) (*Spec, error) {
	if interval == "" {
		return nil, errors.New(`@every needs an interval, as in "@every 90s"`)
	}
	every, err := message.ParseDuration(interval)
	switch {
	case interval[0] == '-', err == nil && every < time.Second:
		return nil, fmt.Errorf("the interval %.64q is under a second; use 1s or more", interval)
	case err != nil:
		return nil, fmt.Errorf("the interval %w", err)
	case every%time.Second != 0:
		below := every.Truncate(time.Second)
		return nil, fmt.Errorf("the interval %.64q is not in whole seconds; use %s or %s", interval, below, below+time.Second)
	}
	return &Spec{location: location, every: every}, nil
}

func parseFields(texts fieldTexts, location *time.Location) (*Spec, error) {
	p, err := parsePattern(texts)
	if err != nil {
		return nil, err
	}
	spec := &Spec{
		location:        location,
		pattern:         p,
		followsRealTime: startsWithStar(texts[minuteField]) || startsWithStar(texts[hourField]),
	}
	if spec.matchesOnlySkippedTimes() {
		return nil, fmt.Errorf("it can never fire, because the clocks of %s skip every time that it matches; use another hour", location)
	}
	return spec, nil
}

// matchesOnlySkippedTimes reports whether every match falls in an hour that daylight saving skips.
func (s *Spec) matchesOnlySkippedTimes() bool {
	// By 2100 each zone has one rule for all years, and fifty years have every kind of calendar.
	const year2100, year2150 = 4102444800, 5680281600
	// Clocks change on days like the second Sunday of March, and it takes both day fields to name only those.
	return s.followsRealTime && s.pattern.narrowsByBothDays() && s.nextInRealTime(year2100, year2150) == never
}
