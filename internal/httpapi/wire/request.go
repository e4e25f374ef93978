package wire

import (
	"fmt"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/delayd/delayd/message"
)

// Submission is a decoded message, and which fields its JSON had.
type Submission struct {
	message.Message
	TimeField TimeField
	// HasOrderKey is for a PUT, where an empty order key differs from none.
	HasOrderKey bool
	// HasFlag is for `delayd send --file --flag`, where a line's flag of 0 overrides the default.
	HasFlag bool
}

// DecodeSubmission reads one message. It checks the form of each field, and leaves the rest to
// [message.Message.Validate]. Its error is a [*message.InvalidError], or a [*Problem] if data is
// not a JSON object.
func DecodeSubmission(data []byte) (Submission, error) {
	d, err := decodeDraft(data, messageFields)
	return d.Submission, err
}

// DecodeDue reads an object that has one time field and nothing else.
func DecodeDue(data []byte) (message.Due, TimeField, error) {
	d, err := decodeDraft(data, timeFields)
	if err != nil {
		return message.Due{}, "", err
	}
	return d.Due, d.TimeField, d.Due.Validate()
}

// draft is a message whose JSON is being read, field by field.
type draft struct {
	Submission
	// bodyField is the field that gave the body: body or body_base64.
	bodyField string
}

func decodeDraft(data []byte, fields []string) (draft, error) {
	var d draft
	if err := decodeObject(data, fields, d.set); err != nil {
		return draft{}, err
	}
	return d, nil
}

func (d *draft) setDue(field string, v jsontext.Value) (err error) {
	if d.TimeField != "" {
		return fmt.Errorf("%s is given too; give exactly one of delay, delay_ms, at and at_ms", d.TimeField)
	}
	d.TimeField = TimeField(field)
	d.Due, err = decodeDue(field, v)
	if err != nil {
		return err
	}
	// It is validated now, while an error can still name the right one of the four fields.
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

// TimeField is the field in which a request gave its due time: delay, delay_ms, at or at_ms.
type TimeField string

// Blame makes an error about the due time name the field that the caller wrote. The store always
// says delay or at, since a [message.Due] doesn't remember the _ms. Any other error stays as it is.
func (f TimeField) Blame(err error) error {
	if plain, inMs := strings.CutSuffix(string(f), "_ms"); inMs && invalidField(err) == plain {
		return blame(string(f), err)
	}
	return err
}
