package wire

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/delayd/delayd/message"
)

func decodeDue(field string, v jsontext.Value) (message.Due, error) {
	switch field {
	case "delay":
		delay, err := decodeDuration(v)
		return message.After(delay), err
	case "delay_ms":
		return decodeDelayMs(v)
	case "at":
		return decodeAt(v)
	default:
		return decodeAtMs(v)
	}
}

func decodeDuration(v jsontext.Value) (time.Duration, error) {
	if v.Kind() == '0' {
		return 0, fmt.Errorf(`%.32s has no unit: seconds or milliseconds? Give a string, as in "90s" or "1500ms"`, []byte(v))
	}
	text, err := decodeString(v)
	if err != nil {
		return 0, err
	}
	return message.ParseDuration(text)
}

func decodeTTL(v jsontext.Value) (time.Duration, error) {
	ttl, err := decodeDuration(v)
	if err == nil && ttl == 0 {
		return 0, errors.New("it must be above zero; leave it out for no limit")
	}
	return ttl, err
}

func decodeAt(v jsontext.Value) (message.Due, error) {
	if v.Kind() == '0' {
		return message.Due{}, errors.New("it must be an RFC 3339 string; for Unix milliseconds use at_ms")
	}
	text, err := decodeString(v)
	if err != nil {
		return message.Due{}, err
	}
	at, err := message.ParseTime(text)
	return message.At(at), err
}

// decodeMs reads milliseconds, and rounds a fraction up so that nothing is early.
// A float64 is exact far beyond the range that is allowed, and can't wrap around.
func decodeMs(v jsontext.Value) (float64, error) {
	if v.Kind() != '0' {
		return 0, errors.New("it must be a number of milliseconds, without quotes")
	}
	ms, _ := strconv.ParseFloat(string(v), 64) // A JSON number always parses, if only to an infinity.
	if ms < 0 {
		return 0, errors.New("it is negative; to deliver at once, use a delay_ms of 0")
	}
	return math.Ceil(ms), nil
}

func decodeDelayMs(v jsontext.Value) (message.Due, error) {
	ms, err := decodeMs(v)
	if err != nil {
		return message.Due{}, err
	}
	if ms > float64(message.MaxDelay.Milliseconds()) {
		return message.Due{}, errors.New("it is more than 100 years; check its unit")
	}
	return message.After(time.Duration(ms) * time.Millisecond), nil
}

// decodeAtMs tells the unit by the size. Any time from 2001 to 5138 has 10 or 11
// digits in seconds, 13 or 14 in milliseconds, and 16 or 17 in microseconds.
func decodeAtMs(v jsontext.Value) (message.Due, error) {
	ms, err := decodeMs(v)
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
