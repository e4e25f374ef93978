package wire

import (
	"errors"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/delayd/delayd/message"
)

// resultJSON is for reading what [AppendResult] and [AppendStatus] write.
type resultJSON struct {
	messageJSON
	State         message.State  `json:"state"`
	DueAt         time.Time      `json:"due_at"`
	CreatedAtMs   int64          `json:"created_at_ms"`
	DeliveryID    string         `json:"delivery_id"`
	Attempts      int            `json:"attempts"`
	Reason        message.Reason `json:"reason"`
	LastError     string         `json:"last_error"`
	NextAttemptAt time.Time      `json:"next_attempt_at"`
	MaybeSent     bool           `json:"maybe_sent"`
	Duplicate     bool           `json:"duplicate"`
	Error         *Problem       `json:"error"`
}

func (j *resultJSON) status() (s message.Status, err error) {
	if j.ID == "" || j.State == "" {
		return s, errors.New("a message in it has no id or no state")
	}
	s = message.Status{
		State: j.State, DueAt: j.DueAt, DeliveryID: j.DeliveryID, Attempts: j.Attempts,
		LastError: j.LastError, NextAttemptAt: j.NextAttemptAt, MaybeSent: j.MaybeSent, Reason: j.Reason,
	}
	s.Message, err = j.message()
	if !j.DueAt.IsZero() {
		s.Due = message.At(j.DueAt)
	}
	if j.CreatedAtMs != 0 {
		s.CreatedAt = time.UnixMilli(j.CreatedAtMs).UTC()
	}
	return s, err
}

func (j *resultJSON) result() (message.Result, error) {
	if j.Error != nil {
		return message.Result{Err: j.Error}, nil //nolint:nilerr // It is the message's result.
	}
	status, err := j.status()
	return message.Result{Status: status, Duplicate: j.Duplicate}, err
}

// DecodeResult reads the answer to a call on one message. The status's Due is
// its due time as an instant, so that its message can be submitted again.
func DecodeResult(data []byte) (message.Result, error) {
	var doc resultJSON
	if err := unmarshal(data, &doc); err != nil {
		return message.Result{}, err
	}
	status, err := doc.status()
	return message.Result{Status: status, Duplicate: doc.Duplicate}, err
}

// DecodeResults reads the answer to a batch of count messages. The Err of a result is a [*Problem].
func DecodeResults(data []byte, count int) ([]message.Result, error) {
	doc := struct {
		Results []resultJSON `json:"results"`
	}{make([]resultJSON, 0, count)}
	if err := unmarshal(data, &doc); err != nil {
		return nil, err
	}
	if len(doc.Results) != count {
		return nil, fmt.Errorf("it has %d results for %d messages", len(doc.Results), count)
	}
	return convertList("results", doc.Results, (*resultJSON).result)
}

// DecodePage is the reverse of [WritePage].
func DecodePage(data []byte) (message.Page, error) {
	var doc struct {
		Messages   []resultJSON `json:"messages"`
		NextCursor string       `json:"next_cursor"`
	}
	if err := unmarshal(data, &doc); err != nil {
		return message.Page{}, err
	}
	messages, err := convertList("messages", doc.Messages, (*resultJSON).status)
	return message.Page{Messages: messages, NextCursor: doc.NextCursor}, err
}

// convertList converts each item of an answer's list. An answer without the list is not delayd's.
func convertList[JSON, T any](name string, items []JSON, convert func(*JSON) (T, error)) (list []T, err error) {
	if items == nil {
		return nil, fmt.Errorf("it has no %s", name)
	}
	list = make([]T, len(items))
	for i := range items {
		list[i], err = convert(&items[i])
		if err != nil {
			return nil, err
		}
	}
	return list, nil
}

// unmarshal replaces the JSON library's error, because that can quote a payload.
func unmarshal[T any](data []byte, doc *T) error {
	if json.Unmarshal(data, doc) != nil {
		return errors.New("it is not the JSON that was expected")
	}
	return nil
}
