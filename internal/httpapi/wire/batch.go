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
	found := false
	for inObject := s.enter('{'); inObject && s.more(); {
		name, _ := unquote(s.value())
		switch {
		case s.err != nil:
		case string(name) != "messages":
			return Batch{}, Unknown("field", string(name), []string{"messages"})
		case found:
			return Batch{}, Invalid("messages", "it is given twice; keep one")
		case s.enter('['):
			found = true
			if b, err = readMessages(s); err != nil {
				return Batch{}, err
			}
		case s.err == nil:
			return Batch{}, Invalid("messages", "it must be a list of messages")
		}
	}
	if err := s.finish(); err != nil {
		return Batch{}, err
	}
	if !found {
		return Batch{}, Invalid("messages", `it is missing; send {"messages": [...]}`)
	}
	return b, nil
}

// Results answers every element, given the store's results for the Messages.
func (b Batch) Results(stored []message.Result) []message.Result {
	for i := range stored {
		if stored[i].Err != nil {
			stored[i].Err = b.timeFields[i].Blame(stored[i].Err)
		}
	}
	return Interleave(stored, b.refusals)
}

// Interleave puts the messages that were refused back in their places among the
// results of those that were submitted, for each of which refusals has a nil.
func Interleave(stored []message.Result, refusals []error) []message.Result {
	if len(stored) == len(refusals) {
		return stored
	}
	results := make([]message.Result, len(refusals))
	for i, refusal := range refusals {
		if results[i].Err = refusal; refusal == nil {
			results[i], stored = stored[0], stored[1:]
		}
	}
	return results
}

func readMessages(s *scanner) (Batch, error) {
	// Room for a guess at their number saves most of the growing.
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
