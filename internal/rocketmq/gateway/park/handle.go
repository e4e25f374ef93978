package park

import (
	"cmp"
	"strings"

	"github.com/delayd/delayd/internal/rocketmq/protocol"
	"github.com/delayd/delayd/message"
)

// handle is a recall handle that delayd gave out. Applications keep handles for as long as their
// messages wait, so this format must always be readable:
//
//	v1 <topic> <broker> delayd <unique key> <delivery id> <id>\n<order key>
//
// The mark stands where a broker expects the due time. So if a recall bypasses the gateway, the broker
// refuses it; given a time, it would report success, and the message would still be delivered.
//
// The id and the order key lead straight to the message's record; neither can hold a line feed. The
// delivery id tells the message from any later one with its id. A handle needn't be secret or signed:
// it allows no more than DELAYD_CANCEL on the same topic does.
type handle struct {
	uniqueKey string
	// message has only ID, Topic, OrderKey and DeliveryID.
	message message.Status
}

const handleMark = "delayd"

// encodeHandle returns the handle of a stored message. The client will take its recall to that broker.
func encodeHandle(stored *message.Status, broker, uniqueKey string) string {
	return protocol.RecallHandle{
		Topic: stored.Topic, Broker: broker, DueMs: handleMark, UniqueKey: cmp.Or(stored.SourceID, uniqueKey),
		Extra: stored.DeliveryID + " " + stored.ID + "\n" + stored.OrderKey,
	}.Encode()
}

// decodeHandle returns false for a broker's own handle, and for what is no handle at all.
func decodeHandle(encoded string) (h handle, ok bool) {
	outer, ok := protocol.DecodeRecallHandle(encoded)
	if !ok || outer.DueMs != handleMark {
		return h, false
	}
	h.uniqueKey, h.message.Topic = outer.UniqueKey, outer.Topic
	deliveryID, ref, _ := strings.Cut(outer.Extra, " ")
	h.message.DeliveryID = deliveryID
	h.message.ID, h.message.OrderKey, _ = strings.Cut(ref, "\n")
	return h, true
}
