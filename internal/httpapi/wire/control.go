package wire

import (
	"cmp"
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
	err = readSoleField(s, perSecondField, `send {"per_second": 100}, or 0 to remove the limit`, func() (err error) {
		perSecond, err = strconv.ParseFloat(string(s.value()), 64)
		if err != nil {
			return Invalid(perSecondField, "it must be a number, with no quotes; 0 removes the limit")
		}
		return nil
	})
	return perSecond, cmp.Or(err, message.ValidateRate(perSecond))
}
