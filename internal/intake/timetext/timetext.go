// Package timetext parses a message's delay_ms, at_ms and ttl from text, so that every way in
// takes and refuses the same. message.ParseDuration and message.ParseTime parse delay and at.
// An error gives the cause and the fix, and leaves naming the field to the caller.
package timetext

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/delayd/delayd/message"
)

// TTL parses a duration that is above zero.
func TTL(text string) (time.Duration, error) {
	ttl, err := message.ParseDuration(text)
	if err == nil && ttl == 0 {
		return 0, errors.New("it must be above zero; leave it out for no limit")
	}
	return ttl, err
}

// DelayMs parses a delay in milliseconds.
func DelayMs(text string) (message.Due, error) {
	ms, err := parseMs(text)
	if err != nil {
		return message.Due{}, err
	}
	if ms > float64(message.MaxDelay.Milliseconds()) {
		return message.Due{}, errors.New("it is more than 100 years; check its unit")
	}
	return message.After(time.Duration(ms) * time.Millisecond), nil
}

// AtMs parses Unix milliseconds, and tells a wrong unit by the size. Any time from 2001 to 5138
// has 10 or 11 digits in seconds, 13 or 14 in milliseconds, and 16 or 17 in microseconds.
func AtMs(text string) (message.Due, error) {
	ms, err := parseMs(text)
	switch {
	case err != nil:
		return message.Due{}, err
	case ms < 1e9:
		return message.Due{}, fmt.Errorf("%.0f is in 1970, so it looks like seconds or a delay; "+
			"give Unix milliseconds, or use delay_ms", ms)
	case ms < 1e11:
		return message.Due{}, fmt.Errorf("%.0f looks like seconds; multiply it by 1000 for Unix milliseconds", ms)
	case ms >= 1e17:
		return message.Due{}, errors.New("it looks like microseconds or nanoseconds; give Unix milliseconds")
	case ms >= 1e14:
		return message.Due{}, fmt.Errorf("%.0f looks like microseconds; divide it by 1000 for Unix milliseconds", ms)
	}
	return message.At(time.UnixMilli(int64(ms)).UTC()), nil
}

// parseMs rounds a fraction up, so that nothing is early. A float64 is exact far beyond the
// range that is allowed, and a number that is too large becomes an infinity: it can't wrap around.
func parseMs(text string) (float64, error) {
	ms, err := strconv.ParseFloat(text, 64)
	// ParseFloat also takes NaN, Inf, hexadecimal and digits with underscores.
	if errors.Is(err, strconv.ErrSyntax) || strings.Trim(text, "0123456789+-.eE") != "" {
		// The clone lets a caller's text stay on its stack.
		return 0, fmt.Errorf("%.40q is not a number of milliseconds; write it as 1500", strings.Clone(text))
	}
	if ms < 0 {
		return 0, errors.New("it is negative; to deliver at once, use a delay_ms of 0")
	}
	return math.Ceil(ms), nil
}
