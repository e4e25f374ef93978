package devbroker

import (
	"bytes"
	"cmp"
	"context"
	"net"
	"net/netip"
	"strconv"
	"strings"

	"github.com/delayd/delayd/internal/rocketmq/protocol"
	"github.com/delayd/delayd/internal/rocketmq/server"
)

// addedPropertyBytes is what RocketMQ 5.3 adds by default to the properties of each message.
const addedPropertyBytes = len("CLUSTER\x01DefaultCluster\x02MSG_REGION\x01DefaultRegion\x02TRACE_ON\x01true\x02")

// send stores one message or a batch, whole or not at all.
func (b *Broker) send(ctx context.Context, c *server.Conn, request *frame) (*frame, error) {
	send := protocol.DecodeSend(request)
	b.mu.Lock()
	q, err := b.findQueue(send.Topic, send.QueueID)
	b.mu.Unlock()
	if err != nil {
		return nil, err
	}
	batch, err := unpack(protocol.StoredMessage{Send: send, BornHost: hostOf(c.Remote), StoreHost: hostOf(c.Local)})
	if err != nil {
		return nil, err
	}

	var fault Fault
	if b.options.OnSend != nil {
		fault = b.options.OnSend(ctx, messages(batch))
	}
	response := &frame{}
	if fault.Store || fault == (Fault{}) {
		// A broker looks for a delay level on the request alone, so none inside a batch has any effect.
		level, _ := strconv.ParseInt(send.Properties.Get(protocol.PropertyDelayLevel), 10, 64)
		response = b.storeAll(q, level, batch).Frame()
	}
	switch {
	case fault.Cut:
		c.Close()
		return nil, nil
	case fault.Hang:
		return nil, nil
	case fault.Code != protocol.CodeSuccess:
		response.Code, response.Remark = fault.Code, cmp.Or(fault.Remark, "a fault that devbroker was told to show")
	}
	return response, nil
}

func hostOf(addr net.Addr) netip.AddrPort {
	tcp, _ := addr.(*net.TCPAddr) // Nil, as for a test's pipe, gives the zero address.
	return tcp.AddrPort()
}

// unpack returns the messages of a send, or refuses them with the code that
// RocketMQ 5.3 gives, even where that code wrongly invites another try.
func unpack(send protocol.StoredMessage) ([]*record, error) {
	const maxBody, maxProperties = protocol.MaxBodyBytes, protocol.MaxPropertyBytes
	switch {
	case send.SysFlag&protocol.SysFlagTransaction != 0:
		return nil, refuse(protocol.CodeNoPermission, "devbroker has no transactions: use a real RocketMQ")
	case len(send.Properties)+addedPropertyBytes > maxProperties:
		return nil, refuse(protocol.CodeIllegalMessage, "the properties, with a broker's own, are longer than %d bytes", maxProperties)
	case send.Batch && strings.HasPrefix(send.Topic, protocol.RetryPrefix):
		return nil, refuse(protocol.CodeIllegalMessage, "a retry topic takes no batches")
	case len(send.Body) == 0:
		return nil, refuse(protocol.CodeSystemError, "the body is empty")
	case send.Batch && len(send.Body) > maxBody:
		return nil, refuse(protocol.CodeSystemError, "message body size exceeded: the batch is longer than %d bytes", maxBody)
	case len(send.Body) > maxBody:
		return nil, refuse(protocol.CodeIllegalMessage, "the body is longer than %d bytes", maxBody)
	case !send.Batch:
		send.Body = bytes.Clone(send.Body) // or it would keep the whole frame alive
		return []*record{{StoredMessage: send}}, nil
	}

	members, err := protocol.DecodeBatch(send.Body)
	batch := make([]*record, len(members))
	for i, member := range members {
		// A real broker adds the request's properties to each member's, and checks nothing. Don't
		// answer CodeIllegalMessage: the sender would split the batch, and so hide its bug.
		if len(member.Properties)+len(send.Properties)+addedPropertyBytes > maxProperties {
			return nil, refuse(protocol.CodeNotAvailable, "this batch would corrupt a real broker's commit log: "+
				"a message's properties, with a broker's own, are longer than %d bytes; send it alone", maxProperties)
		}
		r := &record{StoredMessage: send}
		r.Flag, r.Body, r.Properties = member.Flag, bytes.Clone(member.Body), member.Properties
		batch[i] = r
	}
	return batch, err
}

// storeAll stores a batch with no other message between its members.
func (b *Broker) storeAll(q *queue, level int64, batch []*record) protocol.SendResult {
	b.mu.Lock()
	defer b.mu.Unlock()
	if level > 0 {
		q = b.delayQueue(level)
	}
	result := protocol.SendResult{QueueID: batch[0].QueueID, Offset: q.end()}
	for _, r := range batch {
		result.IDs = append(result.IDs, b.log.store(q, *r).ID())
	}
	return result
}
