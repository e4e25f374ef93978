package devbroker

import (
	"context"
	"net"
	"slices"
	"time"

	"github.com/delayd/delayd/internal/rocketmq/protocol"
	"github.com/delayd/delayd/internal/rocketmq/server"
)

// pull answers with the next messages of a queue, and waits for some if the client allows it.
func (b *Broker) pull(ctx context.Context, _ *server.Conn, request *frame) (*frame, error) {
	p, err := b.newPull(request.Fields)
	if err != nil {
		return nil, err
	}
	var hold time.Duration
	if request.Fields.Number("sysFlag")&protocol.PullMayWait != 0 {
		hold = time.Duration(min(request.Fields.Number("suspendTimeoutMillis"), maxHold.Milliseconds())) * time.Millisecond
	}
	timeout := time.After(hold)
	for {
		b.mu.Lock()
		response, growth := p.read(), p.queue.growth()
		b.mu.Unlock()
		if response.Code != protocol.CodeNoNewMessage || hold <= 0 {
			return response, nil
		}
		select {
		case <-growth:
		case <-timeout:
			return response, nil
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// A pull is a consumer's place in a queue, and what it wants from there.
type pull struct {
	queue  *queue
	offset int64
	limit  int
	tags   []string // none means any
}

func (b *Broker) newPull(request fields) (*pull, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	q, err := b.requestedQueue(request)
	if err != nil {
		return nil, err
	}
	if kind := request["expressionType"]; kind != "" && kind != "TAG" {
		return nil, refuse(protocol.CodeUnsupported, "devbroker filters by tag alone: use a real RocketMQ")
	}
	flags := request.Number("sysFlag")
	if flags&protocol.PullSavesOffset != 0 {
		if err := b.saveOffset(request); err != nil {
			return nil, err
		}
	}
	filter := request["subscription"]
	if g := b.groups[request["consumerGroup"]]; g != nil && flags&protocol.PullHasFilter == 0 {
		filter = g.filters[request["topic"]]
	}
	return &pull{
		queue:  q,
		offset: request.Number("queueOffset"),
		limit:  int(min(max(request.Number("maxMsgNums"), 1), maxPullMessages)),
		tags:   protocol.ParseTags(filter),
	}, nil
}

// read returns the next messages, and moves the pull past them and past those that it filters out.
func (p *pull) read() *frame {
	q, response := p.queue, &frame{Code: protocol.CodeNoNewMessage}
	if p.offset < q.first || p.offset > q.end() {
		response.Code, p.offset = protocol.CodeOffsetMoved, min(max(p.offset, q.first), q.end())
	} else {
		response.Tail = p.take()
	}
	if response.Tail != nil {
		response.Code = protocol.CodeSuccess
	}
	response.Fields = fields{
		"nextBeginOffset":      protocol.Decimal(p.offset),
		"minOffset":            protocol.Decimal(q.first),
		"maxOffset":            protocol.Decimal(q.end()),
		"suggestWhichBrokerId": "0",
	}
	return response
}

func (p *pull) take() net.Buffers {
	var body net.Buffers
	count, size := 0, 0
	for _, r := range p.queue.from(p.offset) {
		if p.tags == nil || slices.Contains(p.tags, r.Properties.Get(protocol.PropertyTags)) {
			count, size = count+1, size+len(r.head)+len(r.Body)+len(r.tail)
			if count > p.limit || count > 1 && size > maxPullBytes {
				break
			}
			body = append(body, r.head, r.Body, r.tail)
		}
		p.offset++
	}
	return body
}
