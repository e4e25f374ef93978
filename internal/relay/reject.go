package relay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/apache/rocketmq-client-go/v2/primitive"

	"github.com/delayd/delayd/internal/rocketmq/convert"
	"github.com/delayd/delayd/internal/rocketmq/instruction"
	"github.com/delayd/delayd/internal/rocketmq/mqgroup"
	"github.com/delayd/delayd/internal/rocketmq/protocol"
	"github.com/delayd/delayd/message"
)

// maxCopiedPropertyBytes leaves room for the reason and a broker's own properties, in its limit of 32,767.
const maxCopiedPropertyBytes = 31_500

var errUnsent = errors.New("it was not sent")

// reject copies the rejected requests to the rejects topic, each with its reason.
// It stops at the first that can't go there. Its error then has the broker move
// that one to the group's dead-letter topic, which needs no setting up and takes any body.
func (r *Relay) reject(ctx context.Context, requests []*request) *mqgroup.PartialError {
	errs := make([]error, len(requests))
	var copies []message.Delivery
	var indexOf []int // in requests, of each of copies
	for i, req := range requests {
		if !req.isRejected() {
			continue
		}
		d := r.copyOf(req)
		errs[i] = checkSendable(&d)
		if errs[i] != nil {
			break
		}
		copies, indexOf = append(copies, d), append(indexOf, i)
	}
	r.rejects.Send(ctx, copies, func(outcome message.Outcome, indexes ...int) {
		for _, i := range indexes {
			if outcome.Verdict != message.Accepted {
				errs[indexOf[i]] = cmp.Or(outcome.Err, errUnsent)
			}
		}
	})

	for i, req := range requests {
		switch {
		case !req.isRejected():
		case errs[i] == nil:
			r.logReject(req, r.settings.Rejects)
		case ctx.Err() != nil:
			return &mqgroup.PartialError{Done: i, Err: ctx.Err()}
		default:
			r.logReject(req, protocol.DeadLetterPrefix+r.settings.Group)
			return &mqgroup.PartialError{Done: i, Permanent: true, Err: fmt.Errorf("a reject can't go to %s: %w", r.settings.Rejects, errs[i])}
		}
	}
	return nil
}

// copyOf makes the message for the rejects topic. If the properties leave no room for the reason, it
// leaves out the longest. Giving up won't do: the dead-letter topic would refuse such a message too, and
// the relay would stop at it.
func (r *Relay) copyOf(req *request) message.Delivery {
	d := convert.Copy(req.source, r.settings.Rejects)
	reason := fmt.Sprintf("%.400s", req.reason())
	properties := req.source.GetProperties()
	size, leftOut := 0, 0
	for _, name := range slices.SortedFunc(maps.Keys(properties), func(a, b string) int { return len(a+properties[a]) - len(b+properties[b]) }) {
		size += len(name) + len(properties[name]) + protocol.PropertyFramingBytes
		if size <= maxCopiedPropertyBytes {
			continue
		}
		leftOut++
		switch name {
		case primitive.PropertyTags:
			d.Tag = ""
		case primitive.PropertyKeys:
			d.Keys = nil
		case message.PropertyID:
			d.ID = ""
		case primitive.PropertyUniqueClientMessageIdKeyIndex:
			d.DeliveryID = req.source.OffsetMsgId
		default:
			delete(d.Properties, name)
		}
	}
	if leftOut > 0 {
		reason += fmt.Sprintf(" (this copy lacks the longest %d of the properties: the whole message is in %s, at offset %d of %s)",
			leftOut, r.settings.Inbox, req.source.QueueOffset, mqgroup.QueueName(req.source.Queue))
	}
	d.Properties[instruction.PropertyRejected] = reason
	return d
}

// checkSendable fails for a copy that would not arrive whole. Nothing else has validated it.
func checkSendable(d *message.Delivery) error {
	switch {
	case !utf8.Valid(convert.AppendProperties(nil, d)):
		return errors.New("its properties are not UTF-8")
	case len(d.Body) > message.MaxBodyBytes:
		return errors.New("it is too large to copy")
	}
	return nil
}

func (r *Relay) logReject(req *request, keptIn string) {
	r.counts[req.outcome].Add(1)
	id := fmt.Sprintf("%.128s", req.source.MsgId)
	r.lastReject.Store(&Reject{At: time.Now(), Outcome: req.outcome, Reason: req.reason(), MessageID: id, KeptIn: keptIn})
	r.log.Warn("the relay rejected a message", "outcome", req.outcome, "reason", req.reason(), "kept_in", keptIn,
		"message_id", id, "queue", mqgroup.QueueName(req.source.Queue), "offset", req.source.QueueOffset)
}
