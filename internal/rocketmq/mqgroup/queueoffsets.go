package mqgroup

import (
	"context"
	"errors"
	"time"

	"github.com/delayd/delayd/internal/rocketmq/protocol"
)

// RocketMQ's ACL 2.0 tells a queue's offsets only to a user with the right named Get, which an
// ordinary consumer lacks. A pull's response has them too, so each query here falls back on pulls.
var errLacksGet = errors.New("the user lacks the right Get")

// LacksGet reports whether the broker's ACL has refused an offset query, so that each now costs pulls.
func (c *Client) LacksGet(broker string) bool {
	r, err := c.coordinator(broker)
	return err == nil && r.lacksGet.Load()
}

func (c *Client) askUnlessDenied(ctx context.Context, q Queue, request *protocol.Frame) (int64, error) {
	r, err := c.coordinator(q.BrokerName)
	if err != nil {
		return 0, err
	}
	if !r.lacksGet.Load() {
		if offset, err := c.askOffset(ctx, q, request); !refusedWith(err, protocol.CodeNoPermission) {
			return max(0, offset), err // A queue that has never had a message gives -1.
		}
		r.lacksGet.Store(true)
	}
	return 0, errLacksGet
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
	first, err := c.askUnlessDenied(ctx, q, c.queueRequest(protocol.RequestMinOffset, q))
	if errors.Is(err, errLacksGet) {
		first, _, err = c.pullBounds(ctx, q)
	}
	return first, err
}

// EndOffset is the offset that the next message will get.
func (c *Client) EndOffset(ctx context.Context, q Queue) (int64, error) {
	end, err := c.askUnlessDenied(ctx, q, c.queueRequest(protocol.RequestMaxOffset, q))
	if errors.Is(err, errLacksGet) {
		_, end, err = c.pullBounds(ctx, q)
	}
	return end, err
}

// OffsetNear is about the offset of the first message stored at or after a time. A 4.x broker gives
// the nearest message, which may be the one before, or any of the same millisecond.
func (c *Client) OffsetNear(ctx context.Context, q Queue, at time.Time) (int64, error) {
	request := c.queueRequest(protocol.RequestOffsetAtTime, q)
	request.Fields["timestamp"] = protocol.Decimal(at.UnixMilli())
	offset, err := c.askUnlessDenied(ctx, q, request)
	if errors.Is(err, errLacksGet) {
		return c.bisect(ctx, q, at)
	}
	return offset, err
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
