package park

import (
	"bytes"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/delayd/delayd/internal/rocketmq/convert"
	"github.com/delayd/delayd/internal/rocketmq/instruction"
	"github.com/delayd/delayd/internal/rocketmq/protocol"
	"github.com/delayd/delayd/message"
)

// MayTake reports whether [Parker.Take] could want a request, from its code, its undecoded header and
// its body. It allocates nothing. If it returns false, the request is the broker's.
func MayTake(code int, header, body []byte) bool {
	if !protocol.IsSend(code) {
		return code == protocol.RequestRecall
	}
	if mentionsDelay(header) {
		return true
	}
	// Trying to walk the body is quicker than asking the header whether it is a batch.
	found := false
	if protocol.WalkBatch(body, func(_ int32, _, properties []byte) { found = found || mentionsDelay(properties) }) {
		return found
	}
	return code == protocol.RequestSendBatch || saysBatch(header) // It may be compressed.
}

// mentionsDelay looks for the name of a delay level, of a timer, or of one of delayd's properties.
func mentionsDelay(text []byte) bool {
	if bytes.Contains(text, []byte("DELAY")) || bytes.Contains(text, []byte("TIMER_DELIVER_MS")) {
		return true
	}
	// What is left is delayd's prefix in the wrong case. It ends with an underscore.
	for end := 0; ; {
		next := bytes.IndexByte(text[end:], '_')
		if next < 0 {
			return false
		}
		end += next + 1
		if bytes.EqualFold(text[max(end-len(instruction.Prefix), 0):end], []byte(instruction.Prefix)) {
			return true
		}
	}
}

// saysBatch looks for a send's batch field, by its short and its long name, in JSON and in binary.
func saysBatch(header []byte) bool {
	return bytes.Contains(header, []byte(`"m":"true"`)) || bytes.Contains(header, []byte(`"batch":"true"`)) ||
		bytes.Contains(header, []byte("\x01m\x00\x00\x00\x04true")) || bytes.Contains(header, []byte("batch\x00\x00\x00\x04true"))
}

// Request is a send or a recall that delayd answers in the broker's place.
type Request struct {
	frame   *protocol.Frame
	takenAt time.Time
	topic   string
	// send is the decoded frame, unless recall is set.
	send   protocol.Send
	recall *handle
}

// Take returns nil for a request that is the broker's, and must be passed on unchanged. It takes a
// send that has a delay or a DELAYD_ instruction, and a recall with a handle that delayd gave out.
// The result refers to the frame, which must not change until it has been answered.
func (p *Parker) Take(frame *protocol.Frame) *Request {
	switch {
	case frame.Code == protocol.RequestRecall:
		recall := protocol.DecodeRecall(frame)
		if h, ok := decodeHandle(recall.Handle); ok {
			return &Request{frame: frame, takenAt: time.Now(), topic: recall.Topic, recall: &h}
		}
	case protocol.IsSend(frame.Code):
		// A broker counts a consumer's tries as they reach a retry topic, so those sends must reach it too.
		send := protocol.DecodeSend(frame)
		if !convert.IsSystemTopic(send.Topic) && !slices.Contains(p.options.PassTopics, send.Topic) && p.isForDelayd(&send) {
			return &Request{frame: frame, takenAt: time.Now(), topic: send.Topic, send: send}
		}
	}
	return nil
}

func (p *Parker) isForDelayd(send *protocol.Send) bool {
	properties := send.Properties
	switch {
	case properties.Get(protocol.PropertyTimerDelete) != "":
		return false
	case hasInstruction(properties):
		return true
	case send.Batch:
		// A broker would ignore the members' delays, and deliver them at once.
		members, _, _ := p.split(send) // What can't be split, the broker refuses.
		return hasDelay(properties) || slices.ContainsFunc(members, func(m protocol.BatchMember) bool {
			return hasDelay(m.Properties) || hasInstruction(m.Properties)
		})
	case properties.Get(protocol.PropertyReplyTo) != "":
		// A request that awaits a reply is left to the broker if any broker would keep its delay. A
		// 4.x broker would ignore a timer. Parked, the request still gets its reply.
		return hasDelay(properties) && !hasLevel(properties)
	}
	return hasDelay(properties)
}

// anyLevels serves where it matters only whether a message has a delay.
var anyLevels = convert.Levels{time.Second}

// hasDelay reports whether a message has a level or a timer that is yet to run, or one that is malformed.
func hasDelay(properties protocol.Properties) bool {
	due, err := convert.DueOf(properties.Get, anyLevels)
	return err != nil || due != message.Due{}
}

func hasLevel(properties protocol.Properties) bool {
	text := properties.Get(protocol.PropertyDelayLevel)
	if text == "" { // The usual case, in which Atoi would allocate an error.
		return false
	}
	level, _ := strconv.Atoi(text)
	return level > 0
}

// hasInstruction is [instruction.Present] for properties that have not been decoded.
func hasInstruction(properties protocol.Properties) bool {
	for name, value := range properties.All() {
		switch name {
		case message.PropertyID, message.PropertyDueMs, instruction.PropertyRejected:
		default:
			if value != "" && strings.EqualFold(name[:min(len(name), len(instruction.Prefix))], instruction.Prefix) {
				return true
			}
		}
	}
	return false
}
