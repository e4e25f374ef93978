package cron

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// The fields of a spec, in order.
const (
	secondField = iota
	minuteField
	hourField
	dayField
	monthField
	weekdayField
	fieldCount
)

// daysPerWeek is also Sunday's second number.
const daysPerWeek = 7

// fieldTexts is a spec's fields as they were written.
type fieldTexts [fieldCount]string

// field is the values that one field of a spec takes.
type field struct {
	name     string
	min, max int
	// names stand for the values from min on, in full or by their first three letters.
	names []string
}

var fields = [fieldCount]field{
	secondField: {name: "second", max: 59},
	minuteField: {name: "minute", max: 59},
	hourField:   {name: "hour", max: 23},
	dayField:    {name: "day of month", min: 1, max: 31},
	monthField: {name: "month", min: 1, max: 12, names: []string{
		"january", "february", "march", "april", "may", "june",
		"july", "august", "september", "october", "november", "december",
	}},
	weekdayField: {name: "day of week", max: daysPerWeek, names: []string{
		"sunday", "monday", "tuesday", "wednesday", "thursday", "friday", "saturday",
	}},
}

// term is one item of a field's list: every step-th value from first to last.
type term struct {
	first, last, step int
}

func isStar(text string) bool {
	return text == "*" || text == "?"
}

// startsWithStar is classic cron's test for an unrestricted field. By it, 1,* is restricted.
func startsWithStar(text string) bool {
	return isStar(text[:1])
}

func (f *field) isWeekday() bool {
	return f == &fields[weekdayField]
}

// appendNumeric checks a field's text, and appends it as the numeric ranges that robfig/cron reads safely.
func (f *field) appendNumeric(numeric []byte, text string) ([]byte, error) {
	for item := range strings.SplitSeq(text, ",") {
		t, err := f.parseTerm(item)
		if err != nil {
			return nil, fmt.Errorf("the %s is %.64q: %w", f.name, text, err)
		}
		if f.isWeekday() && t.last == daysPerWeek {
			// robfig/cron's only Sunday is 0.
			if (t.last-t.first)%t.step == 0 {
				numeric = append(numeric, "0,"...)
			}
			t.last--
		}
		numeric = append(t.appendTo(numeric), ',')
	}
	return numeric[:len(numeric)-1], nil
}

func (t term) appendTo(text []byte) []byte {
	text = strconv.AppendInt(text, int64(t.first), 10)
	text = strconv.AppendInt(append(text, '-'), int64(t.last), 10)
	return strconv.AppendInt(append(text, '/'), int64(t.step), 10)
}

func (f *field) parseTerm(item string) (term, error) {
	if item == "" {
		return term{}, errors.New("its list has an empty item; remove the extra comma, and put no space after one")
	}
	span, step, hasStep := strings.Cut(item, "/")
	first, last, err := f.parseSpan(span, hasStep)
	if err != nil {
		if advice := f.quartzAdvice(item); advice != "" {
			return term{}, errors.New(advice)
		}
		return term{}, err
	}
	t := term{first: first, last: last, step: 1}
	if hasStep {
		t.step, err = f.parseStep(step)
	}
	return t, err
}

// parseSpan reads a star, a range or a value. With a step, a value runs on to the field's end.
func (f *field) parseSpan(span string, hasStep bool) (first, last int, err error) {
	from, to, isRange := strings.Cut(span, "-")
	switch {
	case isStar(span):
		return f.min, f.max, nil
	case isRange && (isStar(from) || isStar(to)):
		return 0, 0, errors.New("a range can't start or end with a star; write a range like 1-5, or a step like */5")
	}
	if first, err = f.parseValue(from); err != nil {
		return 0, 0, err
	}
	switch {
	case isRange:
		if last, err = f.parseValue(to); err != nil {
			return 0, 0, err
		}
	case hasStep && f.isWeekday():
		return first % daysPerWeek, daysPerWeek - 1, nil
	case hasStep:
		last = f.max
	default:
		last = first
	}
	if f.isWeekday() {
		first, last = placeSundays(first, last)
	}
	if first > last {
		return 0, 0, fmt.Errorf("the range runs backwards; to wrap around, write two, as in %.64s", f.splitRange(from, to))
	}
	return first, last, nil
}

// splitRange rewrites a range that wraps around as two, for an error's advice. It keeps
// names and avoids weekday 0, so a Quartz spec keeps its meaning or is still recognised as Quartz's.
func (f *field) splitRange(from, to string) string {
	lowest, highest := strconv.Itoa(f.min), strconv.Itoa(f.max)
	if _, isNumber := parseNumber(from); !isNumber {
		lowest, highest = f.names[0][:3], f.names[len(f.names)-1][:3]
	} else if f.isWeekday() {
		lowest = "1"
	}
	return from + "-" + highest + "," + lowest + "-" + to
}

// placeSundays numbers a Sunday 0 where it starts a range, and 7 where it ends one.
func placeSundays(first, last int) (int, int) {
	switch {
	case first == daysPerWeek:
		return 0, last % daysPerWeek
	case first > 0 && last == 0:
		return first, daysPerWeek
	}
	return first, last
}

func (f *field) parseValue(text string) (int, error) {
	if n, ok := parseNumber(text); ok && f.min <= n && n <= f.max {
		return n, nil
	}
	for i, name := range f.names {
		if strings.EqualFold(text, name[:3]) || strings.EqualFold(text, name) {
			return f.min + i, nil
		}
	}
	if f.names != nil {
		return 0, fmt.Errorf("use numbers from %d to %d, or names from %.3s to %.3s", f.min, f.max, f.names[0], f.names[len(f.names)-1])
	}
	return 0, fmt.Errorf("use numbers from %d to %d", f.min, f.max)
}

func (f *field) parseStep(text string) (int, error) {
	step, ok := parseNumber(text)
	if widest := f.max - f.min; !ok || step < 1 || step > widest {
		return 0, fmt.Errorf(`a step counts within its field, so use one from 1 to %d; for a longer interval, use a larger field or the likes of "@every 90m"`, widest)
	}
	return step, nil
}

// parseNumber takes only digits, where [strconv.Atoi] takes a sign too.
func parseNumber(text string) (int, bool) {
	if text == "" || text[0] < '0' || text[0] > '9' {
		return 0, false
	}
	n, err := strconv.Atoi(text)
	return n, err == nil
}
