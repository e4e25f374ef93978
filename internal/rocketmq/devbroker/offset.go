package devbroker

import (
	"slices"
	"time"

	"github.com/delayd/delayd/internal/rocketmq/protocol"
)

func offsetResponse(offset int64) *frame {
	return &frame{Fields: fields{"offset": protocol.Decimal(offset)}}
}

// savedOffset says where a group resumes in a queue. Like a real broker, it answers 0 for a new group
// while the queue's first message is in memory, unless the request says not to. That overrides the
// consumer's own choice of where to start.
func (b *Broker) savedOffset(request fields) (*frame, error) {
	q, err := b.requestedQueue(request)
	if err != nil {
		return nil, err
	}
	if g := b.groups[request["consumerGroup"]]; g != nil {
		if p := g.progress[q]; p != nil && p.offset >= 0 {
			return offsetResponse(p.offset), nil
		}
	}
	if q.first == 0 && request["setZeroIfNotFound"] != "false" {
		return offsetResponse(0), nil
	}
	return nil, refuse(protocol.CodeNoOffset, "the group has saved no offset in this queue")
}

func (b *Broker) saveOffset(request fields) error {
	q, err := b.requestedQueue(request)
	if err != nil {
		return err
	}
	p, err := b.progress(request["consumerGroup"], q)
	if err != nil {
		return err
	}
	p.offset = request.Number("commitOffset")
	return nil
}

// queueOffset finds the start of a queue, its end, or its first message stored at or after a time.
func (b *Broker) queueOffset(request *frame) (*frame, error) {
	q, err := b.requestedQueue(request.Fields)
	if err != nil {
		return nil, err
	}
	switch request.Code {
	case protocol.RequestMinOffset:
		return offsetResponse(q.first), nil
	case protocol.RequestMaxOffset:
		return offsetResponse(q.end()), nil
	default:
		at := time.UnixMilli(request.Fields.Number("timestamp"))
		i, _ := slices.BinarySearchFunc(q.records, at, func(r *record, at time.Time) int { return r.StoredAt.Compare(at) })
		return offsetResponse(q.first + int64(i)), nil
	}
}
