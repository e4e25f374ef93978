package wire

import "github.com/delayd/delayd/message"

// Batch is a request of several messages. It shares no memory with its JSON.
type Batch struct {
	// Messages are those that could be read.
	Messages   []message.Message
	timeFields []TimeField
	// refusals has an entry for every element, which is nil for those in Messages.
	refusals []error
}

// DecodeBatch reads {"messages": [...]}. Its error is a fault in the batch as a whole.
func DecodeBatch(data []byte) (b Batch, err error) {
	s := newScanner(data)
	defer s.release()
	err = readSoleField(s, "messages", `send {"messages": [...]}`, func() (err error) {
		if !s.enter('[') {
			return Invalid("messages", "it must be a list of messages")
		}
		b, err = readMessages(s)
		return err
	})
	if err != nil {
		return Batch{}, err
	}
	return b, nil
}

// Results returns a result for every element of the request, given those of storing Messages.
func (b Batch) Results(stored []message.Result) []message.Result {
	for i := range stored {
		if stored[i].Err != nil {
			stored[i].Err = b.timeFields[i].Blame(stored[i].Err)
		}
	}
	return Interleave(stored, b.refusals)
}

// Interleave returns a result for each element of refusals: its error, or, where it is nil, the
// next of stored. So messages that were refused before the submit keep their places in the answer.
func Interleave(stored []message.Result, refusals []error) []message.Result {
	if len(stored) == len(refusals) {
		return stored
	}
	results := make([]message.Result, len(refusals))
	for i, refusal := range refusals {
		results[i].Err = refusal
		if refusal == nil {
			results[i], stored = stored[0], stored[1:]
		}
	}
	return results
}

func readMessages(s *scanner) (Batch, error) {
	// Guessing the number of messages from the size of the JSON saves most of the slices' growth.
	const typicalBytes = 256
	guess := min(len(s.decoder.UnreadBuffer())/typicalBytes, message.MaxBatchMessages)
	b := Batch{make([]message.Message, 0, guess), make([]TimeField, 0, guess), make([]error, 0, guess)}
	for s.more() {
		if len(b.refusals) == message.MaxBatchMessages {
			return Batch{}, tooLarge("messages", "there are more than the limit of %d; split the batch",
				message.MaxBatchMessages)
		}
		var d draft
		refusal := readObject(s, messageFields, d.set)
		if refusal == nil {
			b.Messages, b.timeFields = append(b.Messages, d.Message), append(b.timeFields, d.TimeField)
		}
		b.refusals = append(b.refusals, refusal)
	}
	return b, nil
}
