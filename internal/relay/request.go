package relay

import (
	"fmt"
	"strconv"
	"time"

	"github.com/apache/rocketmq-client-go/v2/primitive"

	"github.com/delayd/delayd/internal/redisstore"
	"github.com/delayd/delayd/internal/rocketmq/convert"
	"github.com/delayd/delayd/internal/rocketmq/instruction"
	"github.com/delayd/delayd/message"
)

// stamp orders the messages of all queues: by store time, and within a millisecond by the broker's log.
type stamp = redisstore.Stamp

func stampOf(m *primitive.MessageExt) stamp {
	return stamp{Ms: m.StoreTimestamp, Relayed: true, Position: m.CommitLogOffset}
}

// request is a message of the inbox, and what becomes of it.
type request struct {
	source *primitive.MessageExt
	stamp  stamp
	// action and ref are zero if the message is malformed.
	action instruction.Action
	ref    message.Ref
	// asked is the message of a submit or a replace, or the due time of a reschedule.
	asked redisstore.Request
	// deliveredDueAt is set on a message that delayd has delivered before: its due time then.
	deliveredDueAt time.Time
	// mayBeRepeat is set if some relay has got as far as this message before, and may have applied it.
	mayBeRepeat bool

	// outcome is empty while the request is pending: untried, or to be tried again.
	outcome Outcome
	err     error
}

// isChange reports whether the request is about a message that is stored already.
func (req *request) isChange() bool { return req.action != instruction.Submit }

// dependsOnOrder reports whether an earlier request in another queue could have the same id. That can't
// be so for a new message whose id the producer's client made, unless it is a harmless retry.
func (req *request) dependsOnOrder() bool {
	return req.isChange() || req.ref.ID != "" && req.ref.ID != req.source.MsgId || !req.deliveredDueAt.IsZero()
}

func (req *request) isSame(other *request) bool {
	return req.source.QueueOffset == other.source.QueueOffset && req.stamp == other.stamp
}

// read parses a message of the inbox. A malformed one gets the outcome Invalid. readUpTo is how far
// its queue had been read before.
func (r *Relay) read(source *primitive.MessageExt, readUpTo stamp) *request {
	req := &request{source: source, stamp: stampOf(source)}
	req.mayBeRepeat = req.stamp.Compare(readUpTo) <= 0
	d := convert.Read(&source.Message)
	isReject := d.Properties[instruction.PropertyRejected] != ""
	// MsgId is the producer's UNIQ_KEY, which its own retries keep.
	in, err := instruction.Parse(&d, instruction.Send{ID: source.MsgId})
	if err == nil && in.Ref.Topic != "" {
		err = r.checkTopic(in.Ref.Topic)
	}
	if err != nil {
		req.outcome, req.err = Invalid, err
		return req
	}

	req.action, req.ref, req.deliveredDueAt = in.Action, in.Ref, d.DueAt
	req.asked = redisstore.Request{Message: in.Message, CreatedAt: delayStart(source), Source: source.MsgId, Anew: isReject}
	if delay, relative := in.Message.Due.Delay(); relative && r.isBackdated(source) {
		req.asked.Due = message.At(r.options.Redis.Now().Add(delay))
	}
	if req.dependsOnOrder() { // Any other message is the first with its id, and can do without.
		req.asked.Position = req.stamp.Position
	}
	if in.Action == instruction.Submit || in.Action == instruction.Replace {
		req.asked.Properties[redisstore.PropertyStoredMs] = strconv.FormatInt(source.StoreTimestamp, 10)
	}
	return req
}

func (r *Relay) checkTopic(topic string) error {
	if err := message.ValidateTopic(topic); err != nil || r.scope.Contains(topic) {
		return err
	}
	detail := fmt.Sprintf("the relay doesn't serve %q; use another, or have it added to relay-topics", topic)
	if topic == r.settings.Inbox || topic == r.settings.Rejects {
		detail = fmt.Sprintf("%q is the relay's own; name the topic that consumers read", topic)
	}
	return &message.InvalidError{Field: "topic", Detail: detail}
}

// reason is the text of a reject.
func (req *request) reason() string { return instruction.Explain(req.err, &req.source.Message) }
