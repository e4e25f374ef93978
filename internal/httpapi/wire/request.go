package wire

import (
	"github.com/delayd/delayd/message"
)

// DecodeMessage reads one message. It checks the form of each field, and leaves
// the rest to [message.Message.Validate]. Its error is a [*message.InvalidError],
// or a [*Problem] if data is not a JSON object.
func DecodeMessage(data []byte) (message.Message, error) {
	d, err := decodeDraft(data, messageFields)
	return d.Message, err
}

// Submission is a message, with what only its JSON can tell.
type Submission struct {
	message.Message
	TimeField TimeField
	// HasOrderKey is for a PUT, where an empty order key differs from none.
	HasOrderKey bool
	// HasFlag is for a file with a default flag, where 0 differs from none.
	HasFlag bool
}

// DecodeSubmission is [DecodeMessage] for a caller that must know which fields were given.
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

func decodeDraft(data []byte, fields []string) (draft, error) {
	var d draft
	if err := decodeObject(data, fields, d.set); err != nil {
		return draft{}, err
	}
	return d, nil
}
