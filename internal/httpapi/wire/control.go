package wire

import (
	"errors"
	"strconv"

	"github.com/delayd/delayd/message"
)

const perSecondField = "per_second"

type controlJSON struct {
	Paused    bool    `json:"paused"`
	PerSecond float64 `json:"per_second"`
}

type topicControlJSON struct {
	Topic string `json:"topic"`
	controlJSON
}

// AppendControl appends the answer to a pause, a resume or a limit.
func AppendControl(dst []byte, topic string, control message.Control) []byte {
	return appendStruct(dst, &topicControlJSON{topic, controlJSON(control)})
}

// DecodeControl is the reverse of [AppendControl].
func DecodeControl(data []byte) (message.Control, error) {
	var doc topicControlJSON
	err := unmarshal(data, &doc)
	if err == nil && doc.Topic == "" {
		err = errors.New("it has no topic")
	}
	return message.Control(doc.controlJSON), err
}

// AppendLimit appends the request for a rate limit.
func AppendLimit(dst []byte, perSecond float64) []byte {
	dst = append(dst, `{"`+perSecondField+`":`...)
	return append(strconv.AppendFloat(dst, perSecond, 'f', -1, 64), '}')
}

// DecodeLimit is the reverse of [AppendLimit].
func DecodeLimit(data []byte) (perSecond float64, err error) {
	s := newScanner(data)
	defer s.release()
	found := false
	for inObject := s.enter('{'); inObject && s.more(); found = true {
		name, _ := unquote(s.value())
		if s.err == nil && string(name) != perSecondField {
			return 0, Unknown("field", string(name), []string{perSecondField})
		}
		value := s.value()
		if perSecond, err = strconv.ParseFloat(string(value), 64); s.err == nil && err != nil {
			return 0, Invalid(perSecondField, "it must be a number, with no quotes; 0 removes the limit")
		}
		if s.err == nil && found {
			return 0, Invalid(perSecondField, "it is given twice; keep one")
		}
	}
	if err := s.finish(); err != nil {
		return 0, err
	}
	if !found {
		return 0, Invalid(perSecondField, `it is missing; send {"per_second": 100}, or 0 to remove the limit`)
	}
	return perSecond, message.ValidateRate(perSecond)
}
