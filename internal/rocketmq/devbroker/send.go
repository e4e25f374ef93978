package devbroker

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"strconv"
	"strings"

	"github.com/delayd/delayd/internal/rocketmq/protocol"
)

// addedPropertyBytes is what RocketMQ 5.3 adds by default to the properties of each message.
const addedPropertyBytes = len("CLUSTER\x01DefaultCluster\x02MSG_REGION\x01DefaultRegion\x02TRACE_ON\x01true\x02")

// send takes one message or a batch, whole or not at all.
func (b *Broker) send(ctx context.Context, c *connection, request *frame) (*frame, error) {
	envelope := readEnvelope(c, request)
	b.mu.Lock()
	q, err := b.findQueue(envelope.topic, int64(envelope.queueID))
	b.mu.Unlock()
	if err != nil {
		return nil, err
	}
	batch, err := unpack(envelope, isBatch(request))
	if err != nil {
		return nil, err
	}

	var fault Fault
	if b.options.OnSend != nil {
		fault = b.options.OnSend(ctx, messages(batch))
	}
	response := &frame{Code: fault.Code}
	if fault.Store || fault == (Fault{}) {
		// A broker looks for a delay level on the envelope alone, so none in a batch has any effect.
		level, _ := strconv.ParseInt(envelope.properties.get("DELAY"), 10, 64)
		response.Fields = b.storeAll(q, level, batch)
	}
	switch {
	case fault.Cut:
		c.cut()
		return nil, nil
	case fault.Hang:
		return nil, nil
	case fault.Code != protocol.CodeSuccess:
		response.Remark = cmp.Or(fault.Remark, "a fault that devbroker was told to show")
	}
	return response, nil
}

// isBatch reports whether the body is a batch, which a field can say under any request code.
func isBatch(request *frame) bool {
	if request.Code == protocol.RequestSend {
		return request.Fields["batch"] == "true"
	}
	return request.Fields["m"] == "true" || request.Code == protocol.RequestSendBatch
}

// readEnvelope reads a send as if it were one message. All requests but the
// oldest kind name their fields by single letters.
func readEnvelope(c *connection, request *frame) *record {
	f := request.Fields
	if request.Code != protocol.RequestSend {
		f = fields{
			"topic": f["b"], "queueId": f["e"], "sysFlag": f["f"], "bornTimestamp": f["g"],
			"flag": f["h"], "properties": f["i"], "reconsumeTimes": f["j"],
		}
	}
	return &record{
		topic:      f["topic"],
		queueID:    int(f.Number("queueId")),
		flag:       f.Number("flag"),
		systemFlag: f.Number("sysFlag"),
		bornAtMs:   f.Number("bornTimestamp"),
		bornHost:   c.remote,
		storeHost:  c.local,
		reconsumed: f.Number("reconsumeTimes"),
		body:       request.Body,
		properties: properties(f["properties"]),
	}
}

// unpack returns the messages of a send, or refuses them with the code that
// RocketMQ 5.3 gives, even where that code wrongly invites another try.
func unpack(envelope *record, isBatch bool) ([]*record, error) {
	switch {
	case envelope.systemFlag&systemTransaction != 0:
		return nil, refuse(protocol.CodeNoPermission, "devbroker has no transactions: use a real RocketMQ")
	case len(envelope.properties)+addedPropertyBytes > maxPropertyBytes:
		return nil, refuse(protocol.CodeIllegalMessage, "the properties, with a broker's own, are longer than %d bytes", maxPropertyBytes)
	case isBatch && strings.HasPrefix(envelope.topic, retryPrefix):
		return nil, refuse(protocol.CodeIllegalMessage, "a retry topic takes no batches")
	case len(envelope.body) == 0:
		return nil, refuse(protocol.CodeSystemError, "the body is empty")
	case isBatch && len(envelope.body) > maxBodyBytes:
		return nil, refuse(protocol.CodeSystemError, "message body size exceeded: the batch is longer than %d bytes", maxBodyBytes)
	case len(envelope.body) > maxBodyBytes:
		return nil, refuse(protocol.CodeIllegalMessage, "the body is longer than %d bytes", maxBodyBytes)
	case isBatch:
		return splitBatch(envelope)
	}
	single := *envelope
	single.body = bytes.Clone(single.body) // or it would keep the whole frame alive
	return []*record{&single}, nil
}

// splitBatch reads the members of a batch. Each has four bytes of size, eight
// unused, four of flag, then the body after its length in four bytes, and the
// properties after theirs in two.
func splitBatch(envelope *record) ([]*record, error) {
	const flagAt, bodySizeAt, bodyAt = 12, 16, 20
	errMalformed := errors.New("a message of the batch is cut short")

	var batch []*record
	for rest := envelope.body; len(rest) > 0; {
		if len(rest) < bodyAt {
			return nil, errMalformed
		}
		bodyEnd := bodyAt + int64(binary.BigEndian.Uint32(rest[bodySizeAt:]))
		if int64(len(rest)) < bodyEnd+2 {
			return nil, errMalformed
		}
		propertyBytes := int64(binary.BigEndian.Uint16(rest[bodyEnd:]))
		end := bodyEnd + 2 + propertyBytes
		if int64(len(rest)) < end {
			return nil, errMalformed
		}
		// A real broker adds the envelope's properties to each member's, and checks nothing.
		// The code is not that of an illegal message, or a sender could split the batch and never learn of it.
		if int(propertyBytes)+len(envelope.properties)+addedPropertyBytes > maxPropertyBytes {
			return nil, refuse(protocol.CodeNotAvailable, "this batch would corrupt a real broker's commit log: "+
				"a message's properties, with a broker's own, are longer than %d bytes; send it alone", maxPropertyBytes)
		}
		member := *envelope
		member.flag = int64(binary.BigEndian.Uint32(rest[flagAt:]))
		member.body = bytes.Clone(rest[bodyAt:bodyEnd])
		member.properties = properties(rest[bodyEnd+2 : end])
		batch, rest = append(batch, &member), rest[end:]
	}
	return batch, nil
}

// storeAll stores a batch with no other message between its members, and says where.
func (b *Broker) storeAll(q *queue, level int64, batch []*record) fields {
	b.mu.Lock()
	defer b.mu.Unlock()
	if level > 0 {
		q = b.waitingRoom(level)
	}
	offset, ids := q.end(), make([]string, len(batch))
	for i, r := range batch {
		ids[i] = b.log.store(q, *r).id()
	}
	return fields{"msgId": strings.Join(ids, ","), "queueId": protocol.Decimal(batch[0].queueID), "queueOffset": protocol.Decimal(offset)}
}
