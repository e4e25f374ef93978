package wire

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/delayd/delayd/internal/intake/timetext"
	"github.com/delayd/delayd/message"
)

// decodeDue reads one of the four time fields. This file checks only JSON's types, and leaves the
// text to the parsers that every way in shares.
func decodeDue(field string, v jsontext.Value) (message.Due, error) {
	switch isNumber := v.Kind() == '0'; {
	case field == "delay":
		delay, err := decodeDuration(v, message.ParseDuration)
		return message.After(delay), err
	case field == "at" && isNumber:
		return message.Due{}, errors.New("it must be an RFC 3339 string; for Unix milliseconds use at_ms")
	case field == "at":
		at, err := decodeTime(v)
		return message.At(at), err
	case !isNumber:
		return message.Due{}, errors.New("it must be a number of milliseconds, without quotes")
	case field == "delay_ms":
		return timetext.DelayMs(string(v))
	default:
		return timetext.AtMs(string(v))
	}
}

func decodeDuration(v jsontext.Value, parse func(string) (time.Duration, error)) (time.Duration, error) {
	if v.Kind() == '0' {
		return 0, fmt.Errorf(`%.32s has no unit: seconds or milliseconds? Give a string, as in "90s" or "1500ms"`, []byte(v))
	}
	text, err := decodeString(v)
	if err != nil {
		return 0, err
	}
	return parse(text)
}

func decodeTime(v jsontext.Value) (time.Time, error) {
	text, err := decodeString(v)
	if err != nil {
		return time.Time{}, err
	}
	return message.ParseTime(text)
}

// decodeInstant reads a time of a schedule or a preview.
func decodeInstant(v jsontext.Value) (time.Time, error) {
	if v.Kind() != '"' {
		return time.Time{}, errors.New(`it must be an RFC 3339 string, such as "2030-01-02T09:00:00+08:00"`)
	}
	t, err := decodeTime(v)
	return t, cmp.Or(err, message.At(t).Validate())
}
