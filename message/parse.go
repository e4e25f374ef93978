package message

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
)

const day = 24 * time.Hour

// Each of these errors continues a sentence that starts with the input.
var (
	errNotDuration = errors.New("is not a duration; write it like 1500ms, 90s, 1h30m, 7d or PT15M")
	errBareNumber  = errors.New("has no unit: seconds or milliseconds? Add one, as in 90s or 1500ms")
	errNegative    = errors.New("is negative; use 0s or more")
	errTooLong     = errors.New("is more than 100 years; check its unit")
	errCalendar    = errors.New("counts months or years, which have no fixed length; use days, as in 30d or P30D")
	errCapitalM    = errors.New("could mean minutes or months; write m for minutes, or count days, as in 30d")
)

// ParseDuration reads a duration from zero to [MaxDelay]. It takes Go's form
// with d for 24 hours ("1500ms", "1h30m", "7d"), and ISO 8601's ("PT15M",
// "P1D"). Letter case is free, except for an M that could mean months.
//
// It refuses months and years, which have no fixed length, and a number with
// no unit, unless that is "0".
func ParseDuration(s string) (time.Duration, error) {
	d, err := parseDuration(strings.TrimPrefix(s, "+"))
	if err != nil {
		return 0, fmt.Errorf("%.64q %w", s, err)
	}
	return d, nil
}

func parseDuration(s string) (time.Duration, error) {
	switch {
	case s == "0":
		return 0, nil
	case s == "":
		return 0, errNotDuration
	case s[0] == '-':
		return 0, errNegative
	case s[0] == 'P' || s[0] == 'p':
		return parseISODuration(s[1:])
	case strings.Trim(s, numberRunes) == "":
		return 0, errBareNumber
	}
	var total, previous time.Duration
	for s != "" {
		number, name, rest := cutTerm(s)
		// A capital M is minutes only after hours or before seconds. Elsewhere it could be months.
		if name == "M" && previous != time.Hour && !startsWithSeconds(rest) {
			return 0, errCapitalM
		}
		unit, err := goUnit(name)
		if err != nil {
			return 0, err
		}
		total, err = addTerm(total, number, unit)
		if err != nil {
			return 0, err
		}
		s, previous = rest, unit
	}
	return total, nil
}

const numberRunes = "0123456789."

// cutTerm splits the first number and its unit from s.
func cutTerm(s string) (number, unit, rest string) {
	rest = strings.TrimLeft(s, numberRunes)
	number = s[:len(s)-len(rest)]
	if end := strings.IndexAny(rest, numberRunes); end >= 0 {
		return number, rest[:end], rest[end:]
	}
	return number, rest, ""
}

func startsWithSeconds(s string) bool {
	_, unit, _ := cutTerm(s)
	return unit == "s" || unit == "S"
}

func goUnit(name string) (time.Duration, error) {
	switch strings.ToLower(name) {
	case "ns":
		return time.Nanosecond, nil
	case "us", "\u00b5s", "\u03bcs": // The micro sign, and the Greek mu.
		return time.Microsecond, nil
	case "ms":
		return time.Millisecond, nil
	case "s":
		return time.Second, nil
	case "m":
		return time.Minute, nil
	case "h":
		return time.Hour, nil
	case "d":
		return day, nil
	case "mo", "mon", "month", "months", "y", "yr", "year", "years":
		return 0, errCalendar
	}
	return 0, errNotDuration
}

// parseISODuration reads what follows the P.
func parseISODuration(s string) (time.Duration, error) {
	s = strings.ReplaceAll(strings.ToUpper(s), ",", ".")
	date, clock, hasClock := strings.Cut(s, "T")
	if s == "" || hasClock && clock == "" {
		return 0, errNotDuration
	}
	total, err := addISOTerms(0, date, "YMWD", []time.Duration{0, 0, 7 * day, day})
	if err != nil {
		return 0, err
	}
	return addISOTerms(total, clock, "HMS", []time.Duration{time.Hour, time.Minute, time.Second})
}

// addISOTerms adds terms that come in the order of letters, each at most once.
// A unit of zero has no fixed length, but some libraries always write "0Y0M".
func addISOTerms(total time.Duration, s, letters string, units []time.Duration) (time.Duration, error) {
	for s != "" {
		number, letter, rest := cutTerm(s)
		i := strings.Index(letters, letter)
		if len(letter) != 1 || i < 0 {
			return 0, errNotDuration
		}
		var err error
		switch {
		case units[i] != 0:
			total, err = addTerm(total, number, units[i])
		case number != "0":
			err = errCalendar
		}
		if err != nil {
			return 0, err
		}
		s, letters, units = rest, letters[i+1:], units[i+1:]
	}
	return total, nil
}

// addTerm adds number units to total. It checks against MaxDelay before it
// multiplies, so nothing overflows.
func addTerm(total time.Duration, number string, unit time.Duration) (time.Duration, error) {
	whole, fraction, _ := strings.Cut(number, ".")
	if whole == "" && fraction == "" || strings.Contains(fraction, ".") {
		return 0, errNotDuration
	}
	if whole != "" {
		n, err := strconv.ParseInt(whole, 10, 64)
		if err != nil || n > int64(MaxDelay/unit) {
			return 0, errTooLong
		}
		total += time.Duration(n) * unit
	}
	if fraction != "" {
		part, _ := strconv.ParseFloat(number[len(whole):], 64) // A point and digits always parse.
		total += time.Duration(math.Round(part * float64(unit)))
	}
	if total > MaxDelay {
		return 0, errTooLong
	}
	return total, nil
}

// ParseTime reads an RFC 3339 time, such as "2030-01-02T09:00:00+08:00". A
// space may stand for the T, and letter case is free. It refuses a time with no
// offset, whose instant would depend on the zone of whoever reads it.
func ParseTime(s string) (time.Time, error) {
	text := strings.Replace(strings.ToUpper(s), " ", "T", 1)
	if t, err := time.Parse(time.RFC3339, text); err == nil {
		return t, nil
	}
	const example = "2030-01-02T09:00:00+08:00"
	for _, layout := range []string{"2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly} {
		if _, err := time.Parse(layout, text); err == nil {
			return time.Time{}, fmt.Errorf("%.64q has no offset, so its time zone is unknown; "+
				"end it with Z for UTC or with an offset, as in %s", s, example)
		}
	}
	return time.Time{}, fmt.Errorf("%.64q is not a valid RFC 3339 time; write it like %s", s, example)
}
