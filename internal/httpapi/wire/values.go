package wire

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"math"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/delayd/delayd/internal/intake/timetext"
	"github.com/delayd/delayd/message"
)

// decodeBody gives a string's bytes, or any other JSON value exactly as it was written.
func decodeBody(v jsontext.Value) ([]byte, error) {
	if v.Kind() == '"' {
		text, err := unquote(v)
		return bytes.Clone(text), err
	}
	if !utf8.Valid(v) {
		return nil, errNotUnicode
	}
	return bytes.Clone(v), nil
}

func decodeBase64(v jsontext.Value) ([]byte, error) {
	text, err := unquote(v)
	if err != nil {
		return nil, err
	}
	body, err := base64.StdEncoding.AppendDecode(nil, text)
	if err != nil {
		return nil, fmt.Errorf("%w; use the standard alphabet, with padding", err)
	}
	if len(body) > message.MaxBodyBytes {
		return nil, tooLarge("body_base64", "it decodes to %d bytes, over the limit of %d; "+
			"store the payload elsewhere and send a reference", len(body), message.MaxBodyBytes)
	}
	return body, nil
}

// decodeFlag takes 7.0 too, which is how a data frame writes a column of integers that has gaps.
func decodeFlag(v jsontext.Value) (int32, error) {
	flag, err := strconv.ParseFloat(string(v), 64)
	if err != nil || flag != math.Trunc(flag) || flag < math.MinInt32 || flag > math.MaxInt32 {
		return 0, fmt.Errorf("it must be a whole number from %d to %d, with no quotes", math.MinInt32, math.MaxInt32)
	}
	return int32(flag), nil
}

// decodeQueue insists on the id, since a queue 0 that nobody chose would take all of a topic's traffic.
func decodeQueue(v jsontext.Value) (q message.Queue, err error) {
	hasID := false
	err = decodeObject(v, []string{"broker", "id", "cluster"}, func(field string, v jsontext.Value) (err error) {
		switch field {
		case "cluster":
			q.Cluster, err = decodeString(v)
		case "broker":
			q.Broker, err = decodeString(v)
		case "id":
			hasID = true
			if q.ID, err = strconv.Atoi(string(v)); err != nil {
				return errors.New("it must be a whole number, with no quotes")
			}
		}
		return err
	})
	switch {
	case err != nil:
		return q, errors.New(err.Error()) // As plain text, it keeps the inner field's name behind "queue".
	case !hasID || q.Broker == "":
		return q, errors.New(`it needs a broker and an id, as in {"broker": "broker-a", "id": 3}`)
	}
	return q, nil
}

// decodeStrings reads a list, whose items its errors call noun. It stops one item past the limit,
// because millions of tiny ones would take many times the memory of their JSON.
func decodeStrings(v jsontext.Value, limit int, noun, example string) ([]string, error) {
	s := newScanner(v)
	defer s.release()
	if !s.enter('[') {
		return nil, fmt.Errorf("it must be a list of strings, such as [%q]", example)
	}
	var items []string
	for len(items) <= limit && s.more() {
		item, err := decodeString(s.value())
		if err != nil {
			return nil, fmt.Errorf("%s %d: %w", noun, len(items)+1, err)
		}
		items = append(items, item)
	}
	return items, nil
}

func decodeKeys(v jsontext.Value) ([]string, error) {
	keys, err := decodeStrings(v, message.MaxKeys, "key", "order-7")
	if len(keys) > message.MaxKeys {
		return nil, fmt.Errorf("there are more than the limit of %d; use fewer", message.MaxKeys)
	}
	return keys, err
}

// decodeProperties stops at the limit, for the same reason as decodeStrings.
func decodeProperties(v jsontext.Value) (map[string]string, error) {
	s := newScanner(v)
	defer s.release()
	if !s.enter('{') {
		return nil, errors.New(`it must be an object of strings, such as {"region": "eu"}`)
	}
	properties := map[string]string{}
	for s.more() {
		if len(properties) == message.MaxProperties {
			return nil, tooLarge("properties", "there are more than the limit of %d; move some into the body",
				message.MaxProperties)
		}
		name, err := decodeString(s.value())
		if err != nil {
			return nil, fmt.Errorf("a name: %w", err)
		}
		if _, twice := properties[name]; twice {
			return nil, fmt.Errorf("%.64q is given twice; keep one", name)
		}
		properties[name], err = decodeString(s.value())
		if err != nil {
			return nil, fmt.Errorf("the value of %.64q: %w", name, err)
		}
	}
	return properties, nil
}

// decodeDue reads one of the four time fields. It checks only the JSON type, and leaves the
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

func decodeInstant(v jsontext.Value) (time.Time, error) {
	if v.Kind() != '"' {
		return time.Time{}, errors.New(`it must be an RFC 3339 string, such as "2030-01-02T09:00:00+08:00"`)
	}
	t, err := decodeTime(v)
	return t, cmp.Or(err, message.At(t).Validate())
}
