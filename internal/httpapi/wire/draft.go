package wire

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/delayd/delayd/message"
)

var (
	timeFields    = []string{"delay", "delay_ms", "at", "at_ms"}
	contentFields = []string{"topic", "body", "body_base64"}
	labelFields   = []string{"order_key", "tag", "keys", "properties", "flag", "room", "ttl"}
	messageFields = slices.Concat(contentFields, timeFields, []string{"id"}, labelFields)
)

// draft is a message that is being read.
type draft struct {
	Submission
	// bodyField names the field that gave the body.
	bodyField string
}

func (d *draft) set(field string, v jsontext.Value) (err error) {
	switch field {
	case "topic":
		d.Topic, err = decodeString(v)
	case "body", "body_base64":
		err = d.setBody(field, v)
	case "delay", "delay_ms", "at", "at_ms":
		err = d.setDue(field, v)
	case "id":
		d.ID, err = decodeString(v)
	case "order_key":
		d.HasOrderKey = true
		d.OrderKey, err = decodeString(v)
	case "tag":
		d.Tag, err = decodeString(v)
	case "keys":
		d.Keys, err = decodeKeys(v)
	case "properties":
		d.Properties, err = decodeProperties(v)
	case "flag":
		d.HasFlag = true
		d.Flag, err = decodeFlag(v)
	case "room":
		d.Room, err = decodeString(v)
	case "ttl":
		d.TTL, err = decodeTTL(v)
	}
	return err
}

func (d *draft) setDue(field string, v jsontext.Value) (err error) {
	if d.TimeField != "" {
		return fmt.Errorf("%s is given too; give exactly one of delay, delay_ms, at and at_ms", d.TimeField)
	}
	d.TimeField = TimeField(field)
	if d.Due, err = decodeDue(field, v); err != nil {
		return err
	}
	// Only here is it known which of the four fields an error should name.
	return d.Due.Validate()
}

func (d *draft) setBody(field string, v jsontext.Value) (err error) {
	if d.bodyField != "" {
		return fmt.Errorf("%s is given too; give one of body and body_base64", d.bodyField)
	}
	d.bodyField = field
	if field == "body_base64" {
		d.Body, err = decodeBase64(v)
	} else {
		d.Body, err = decodeBody(v)
	}
	return err
}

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

// decodeKeys and decodeProperties stop at the limit, because millions of tiny
// entries would take many times the memory of their JSON.
func decodeKeys(v jsontext.Value) ([]string, error) {
	s := newScanner(v)
	defer s.release()
	if !s.enter('[') {
		return nil, errors.New(`it must be a list of strings, such as ["order-7"]`)
	}
	var keys []string
	for s.more() {
		if len(keys) == message.MaxKeys {
			return nil, fmt.Errorf("there are more than the limit of %d; use fewer", message.MaxKeys)
		}
		key, err := decodeString(s.value())
		if err != nil {
			return nil, fmt.Errorf("key %d: %w", len(keys)+1, err)
		}
		keys = append(keys, key)
	}
	return keys, nil
}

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
		if properties[name], err = decodeString(s.value()); err != nil {
			return nil, fmt.Errorf("the value of %.64q: %w", name, err)
		}
	}
	return properties, nil
}
