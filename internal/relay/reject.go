package relay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"unicode/utf8"

	"github.com/delayd/delayd/internal/mqgroup"
	"github.com/delayd/delayd/internal/orderly"
	"github.com/delayd/delayd/internal/partial"
	"github.com/delayd/delayd/message"
)

// maxCopiedPropertyBytes leaves a broker room for its own, within its 32,767.
const maxCopiedPropertyBytes = 30_000

var errUnsent = errors.New("it was not sent")

// reject copies the rejected requests to the rejects topic, each with its reason.
// It stops at the first that can't go there. Its error then has the broker move
// that one to the group's dead-letter topic, which needs no setting up and takes any message.
func (r *Relay) reject(ctx context.Context, requests []*request) *partial.Error {
	faults := make([]error, len(requests))
	var copies []message.Delivery
	var places []int // of the copies, among the requests
	for i, req := range requests {
		if !req.isRejected() {
			continue
		}
		d := orderly.Copy(req.source, r.settings.Rejects)
		d.Properties[propertyRejected] = req.reason()
		if faults[i] = checkSendable(&d); faults[i] != nil {
			break
		}
		copies, places = append(copies, d), append(places, i)
	}
	r.rejects.Send(ctx, copies, func(outcome message.Outcome, indexes ...int) {
		for _, i := range indexes {
			if outcome.Verdict != message.Accepted {
				faults[places[i]] = cmp.Or(outcome.Err, errUnsent)
			}
		}
	})

	for i, req := range requests {
		switch {
		case !req.isRejected():
		case faults[i] == nil:
			r.noteReject(req, r.settings.Rejects)
		case ctx.Err() != nil:
			return &partial.Error{Done: i, Err: ctx.Err()}
		default:
			r.noteReject(req, "%DLQ%"+r.settings.Group)
			return &partial.Error{Done: i, Hopeless: true, Err: fmt.Errorf("a reject can't go to %s: %w", r.settings.Rejects, faults[i])}
		}
	}
	return nil
}

// checkSendable finds what would not arrive whole. A destination relies on a message's having been validated.
func checkSendable(d *message.Delivery) error {
	texts := []string{d.ID, d.DeliveryID, d.Tag, d.Keys[0]}
	for name, value := range d.Properties {
		texts = append(texts, name, value)
	}
	size := 0
	for _, text := range texts {
		if size += len(text) + 1; !utf8.ValidString(text) {
			return errors.New("its properties are not UTF-8")
		}
	}
	if size > maxCopiedPropertyBytes || len(d.Body) > message.MaxBodyBytes {
		return errors.New("it is too large to copy")
	}
	return nil
}

func (r *Relay) noteReject(req *request, keptIn string) {
	r.counts[req.outcome].Add(1)
	r.log.Warn("the relay rejected a message", "outcome", req.outcome, "reason", req.reason(), "kept_in", keptIn,
		"message_id", fmt.Sprintf("%.128s", req.source.MsgId), "queue", mqgroup.QueueName(req.source.Queue), "offset", req.source.QueueOffset)
}
