package devbroker

import (
	"context"
	"time"

	"github.com/delayd/delayd/internal/rocketmq/protocol"
)

const reportTimeout = 2 * time.Second

// askMember passes a request on to the member that it names, and returns its answer.
func (b *Broker) askMember(ctx context.Context, _ *connection, request *frame) (*frame, error) {
	member := b.findMember(request.Fields["consumerGroup"], request.Fields["clientId"])
	if member == nil {
		return nil, refuse(protocol.CodeSystemError, "the member is not connected")
	}
	ctx, cancel := context.WithTimeout(ctx, reportTimeout)
	defer cancel()
	var opaque int32
	select {
	case opaque = <-member.question:
		defer func() { member.question <- opaque + 1 }()
	case <-ctx.Done():
		return nil, errSilentMember
	}
	select {
	case member.outbox <- &frame{Code: request.Code, Opaque: opaque, Fields: request.Fields}:
		return member.await(ctx, opaque)
	case <-ctx.Done():
		return nil, errSilentMember
	}
}

var errSilentMember = refuse(protocol.CodeSystemError, "the member did not answer")

func (c *connection) await(ctx context.Context, opaque int32) (*frame, error) {
	for {
		select {
		case answer := <-c.answers:
			if answer.Opaque == opaque {
				return answer, nil
			}
		case <-ctx.Done():
			return nil, errSilentMember
		}
	}
}

// answered keeps the latest answer. An earlier one came too late for its question.
func (c *connection) answered(answer *frame) {
	select {
	case <-c.answers:
	default:
	}
	c.answers <- answer
}

func (b *Broker) findMember(groupName, id string) *connection {
	b.mu.Lock()
	defer b.mu.Unlock()
	if g := b.groups[groupName]; g != nil {
		for c, member := range g.members {
			if member == id {
				return c
			}
		}
	}
	return nil
}
