package mqgroup

import (
	"context"
	"fmt"
	"strconv"

	"github.com/delayd/delayd/internal/rocketmq/protocol"
)

func (c *Client) queueRequest(code int, q Queue) *protocol.Frame {
	return &protocol.Frame{Code: code, Fields: protocol.Fields{
		"consumerGroup": c.group, "topic": q.Topic, "bname": q.BrokerName, "queueId": protocol.Decimal(q.QueueId),
	}}
}

func (c *Client) askOffset(ctx context.Context, q Queue, request *protocol.Frame) (int64, error) {
	response, err := c.askCoordinator(ctx, q.BrokerName, request)
	if err != nil {
		return 0, err
	}
	offset, err := strconv.ParseInt(response.Fields["offset"], 10, 64)
	if err != nil {
		return 0, fmt.Errorf("the broker %s answered with no offset", q.BrokerName)
	}
	return offset, nil
}

// SavedOffset is where the group resumes in a queue. If it has saved none, a broker still answers 0
// while the queue's first message is in its memory; strict tells a 5.x broker not to.
func (c *Client) SavedOffset(ctx context.Context, q Queue, strict bool) (offset int64, found bool, err error) {
	request := c.queueRequest(protocol.RequestSavedOffset, q)
	if strict {
		request.Fields["setZeroIfNotFound"] = "false"
	}
	offset, err = c.askOffset(ctx, q, request)
	if refusedWith(err, protocol.CodeNoOffset) {
		return 0, false, nil
	}
	return offset, err == nil && offset >= 0, err
}

// SaveOffset returns once the broker has the offset. As with [Client.Lock], ctx can't cancel it.
func (c *Client) SaveOffset(ctx context.Context, q Queue, offset int64) error {
	request := c.queueRequest(protocol.RequestSaveOffset, q)
	request.Fields["commitOffset"] = protocol.Decimal(offset)
	_, err := c.askCoordinator(context.WithoutCancel(ctx), q.BrokerName, request)
	return err
}
