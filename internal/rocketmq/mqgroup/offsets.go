package mqgroup

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/delayd/delayd/internal/rocketmq/protocol"
)

func (c *Client) queueRequest(code int, q Queue) *protocol.Frame {
	return &protocol.Frame{Code: code, Fields: protocol.Fields{
		"consumerGroup": c.group, "topic": q.Topic, "bname": c.Host(q), "queueId": protocol.Decimal(q.QueueId),
	}}
}

func (c *Client) askOffset(ctx context.Context, q Queue, request *protocol.Frame) (int64, error) {
	response, err := c.askCoordinator(ctx, c.Host(q), request)
	if err != nil {
		return 0, err
	}
	offset, err := strconv.ParseInt(response.Fields["offset"], 10, 64)
	if err != nil {
		return 0, fmt.Errorf("the broker %s answered with no offset", c.Host(q))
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
	_, err := c.askCoordinator(context.WithoutCancel(ctx), c.Host(q), request)
	return err
}

// LacksGet reports whether the broker's ACL has refused an offset query, so that each now costs pulls.
func (c *Client) LacksGet(broker string) bool {
	r, err := c.coordinator(broker)
	return err == nil && r.lacksGet.Load()
}

// askOrPull makes a query about a queue's offsets, or falls back on byPulls. RocketMQ's ACL 2.0 answers
// such a query only for a user with the right named Get, which an ordinary consumer lacks.
func (c *Client) askOrPull(ctx context.Context, q Queue, request *protocol.Frame, byPulls func() (int64, error)) (int64, error) {
	r, err := c.coordinator(c.Host(q))
	if err != nil {
		return 0, err
	}
	if !r.lacksGet.Load() {
		if offset, err := c.askOffset(ctx, q, request); !refusedWith(err, protocol.CodeNoPermission) {
			return max(0, offset), err // A queue that has never had a message gives -1.
		}
		r.lacksGet.Store(true)
	}
	return byPulls()
}

// pullBounds learns a queue's first and end offsets from a pull. It pulls at the last known end, so
// that the response seldom carries a message.
func (c *Client) pullBounds(ctx context.Context, q Queue) (first, end int64, err error) {
	last, _ := c.ends.Load(q)
	from, _ := last.(int64)
	pulled, err := c.Peek(ctx, q, from, 1)
	if err != nil {
		return 0, 0, err
	}
	c.ends.Store(q, pulled.End)
	return max(0, pulled.First), pulled.End, nil
}

// FirstOffset is the offset of the oldest message that the broker still has.
func (c *Client) FirstOffset(ctx context.Context, q Queue) (int64, error) {
	return c.askOrPull(ctx, q, c.queueRequest(protocol.RequestMinOffset, q), func() (int64, error) {
		first, _, err := c.pullBounds(ctx, q)
		return first, err
	})
}

// EndOffset is the offset that the next message will get.
func (c *Client) EndOffset(ctx context.Context, q Queue) (int64, error) {
	return c.askOrPull(ctx, q, c.queueRequest(protocol.RequestMaxOffset, q), func() (int64, error) {
		_, end, err := c.pullBounds(ctx, q)
		return end, err
	})
}

// OffsetNear is about the offset of the first message stored at or after a time. A 4.x broker gives
// the nearest message, which may be the one before, or any of the same millisecond.
func (c *Client) OffsetNear(ctx context.Context, q Queue, at time.Time) (int64, error) {
	request := c.queueRequest(protocol.RequestOffsetAtTime, q)
	request.Fields["timestamp"] = protocol.Decimal(at.UnixMilli())
	return c.askOrPull(ctx, q, request, func() (int64, error) { return c.bisect(ctx, q, at) })
}

// bisect finds the first message stored at or after a time, with a pull for each halving.
func (c *Client) bisect(ctx context.Context, q Queue, at time.Time) (int64, error) {
	low, high, err := c.pullBounds(ctx, q)
	for err == nil && low < high {
		middle := low + (high-low)/2
		var pulled Pulled
		pulled, err = c.Peek(ctx, q, middle, 1)
		if middle < pulled.First || len(pulled.Records) > 0 && pulled.Records[0].StoredAt().Before(at) {
			low = middle + 1
		} else {
			high = middle
		}
	}
	return low, err
}

// OffsetAt is an exact [Client.OffsetNear]. It reads forward from just before the time.
func (c *Client) OffsetAt(ctx context.Context, q Queue, at time.Time) (int64, error) {
	at = at.Truncate(time.Millisecond)
	offset, err := c.OffsetNear(ctx, q, at.Add(-time.Millisecond))
	for err == nil {
		var pulled Pulled
		pulled, err = c.Peek(ctx, q, offset, 32)
		if len(pulled.Records) == 0 {
			break
		}
		for _, record := range pulled.Records {
			if !record.StoredAt().Before(at) {
				return record.Offset(), nil
			}
			offset = record.Offset() + 1
		}
	}
	return offset, err
}
