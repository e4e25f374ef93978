package mqgroup

import (
	"context"
	"fmt"
	"strconv"

	"github.com/delayd/delayd/internal/remoting"
)

func (c *Client) about(code int, q Queue) *remoting.Frame {
	return &remoting.Frame{Code: code, Fields: remoting.Fields{
		"consumerGroup": c.group, "topic": q.Topic, "bname": q.BrokerName, "queueId": remoting.Decimal(q.QueueId),
	}}
}

func (c *Client) askOffset(ctx context.Context, q Queue, request *remoting.Frame) (int64, error) {
	response, err := c.askKeeper(ctx, q.BrokerName, request)
	if err != nil {
		return 0, err
	}
	offset, err := strconv.ParseInt(response.Fields["offset"], 10, 64)
	if err != nil {
		return 0, fmt.Errorf("the broker %s answered with no offset", q.BrokerName)
	}
	return offset, nil
}

// SavedOffset is where the group goes on in a queue. If it has saved none, a
// broker still answers 0 while the queue's first message is in its memory. With
// strict, a 5.x broker doesn't.
func (c *Client) SavedOffset(ctx context.Context, q Queue, strict bool) (offset int64, found bool, err error) {
	request := c.about(remoting.RequestSavedOffset, q)
	if strict {
		request.Fields["setZeroIfNotFound"] = "false"
	}
	if offset, err = c.askOffset(ctx, q, request); refusedWith(err, remoting.CodeNoOffset) {
		return 0, false, nil
	}
	return offset, err == nil && offset >= 0, err
}

// SaveOffset returns once the broker has the offset. It runs on when ctx ends.
func (c *Client) SaveOffset(ctx context.Context, q Queue, offset int64) error {
	request := c.about(remoting.RequestSaveOffset, q)
	request.Fields["commitOffset"] = remoting.Decimal(offset)
	_, err := c.askKeeper(context.WithoutCancel(ctx), q.BrokerName, request)
	return err
}
