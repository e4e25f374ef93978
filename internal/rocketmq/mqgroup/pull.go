package mqgroup

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/delayd/delayd/internal/rocketmq/protocol"
)

// maxPulls bounds the pulls in progress to one replica, and so the memory that their responses take.
const maxPulls = 8

// Pull asks for the next messages of a queue. It never waits for new ones.
type Pull struct {
	Queue
	Filter Subscription
	Offset int64
	Count  int
	// Replica is the broker id to ask first, if it is in the route and has not failed recently.
	Replica int64
	// Timeout, if set, replaces [Timeout].
	Timeout time.Duration

	group string // if set, replaces the client's
}

// Pulled is a broker's answer. With no records, either nothing is new, or nothing
// matched the filter and Next has moved past it, or Moved is set.
type Pulled struct {
	Records []Record
	// Next is the offset for the next pull. The queue holds the offsets from First to before End.
	Next, First, End int64
	// Moved says that the offset asked for was not in the queue, or has been reset.
	Moved bool
	// From is the id of the replica that answered, and Suggested that of the one to ask next.
	From, Suggested int64
}

// Pull tries each of the broker's replicas, until one serves.
func (c *Client) Pull(ctx context.Context, pull Pull) (Pulled, error) {
	replicas, err := c.replicasOf(c.Host(pull.Queue))
	if err != nil {
		return Pulled{}, err
	}
	if i := slices.IndexFunc(replicas, func(r *replica) bool { return r.id == pull.Replica }); i > 0 {
		replicas = slices.Concat(replicas[i:i+1], replicas[:i], replicas[i+1:])
	}
	request := c.pullRequest(pull)
	var first error
	for _, r := range healthyFirst(replicas) {
		pulled, err := r.pull(ctx, pull, request)
		if err == nil || ctx.Err() != nil {
			return pulled, err
		}
		first = cmp.Or(first, err)
		r.failedAtMs.Store(time.Now().UnixMilli())
	}
	return Pulled{}, first
}

func (c *Client) pullRequest(pull Pull) *protocol.Frame {
	request := c.queueRequest(protocol.RequestPull, pull.Queue)
	maps.Copy(request.Fields, protocol.Fields{
		"consumerGroup": cmp.Or(pull.group, c.group), "queueOffset": protocol.Decimal(pull.Offset), "maxMsgNums": protocol.Decimal(pull.Count),
		"sysFlag": protocol.Decimal(protocol.PullHasFilter), "commitOffset": "0", "suspendTimeoutMillis": "0",
		"subscription": pull.Filter.Expression, "expressionType": pull.Filter.Type, "subVersion": protocol.Decimal(pull.Filter.Version),
	})
	return request
}

func (r *replica) pull(ctx context.Context, pull Pull, request *protocol.Frame) (Pulled, error) {
	if err := r.pulls.Acquire(ctx, 1); err != nil {
		return Pulled{}, err
	}
	defer r.pulls.Release(1)
	response, err := r.askWithin(ctx, cmp.Or(pull.Timeout, Timeout), request)
	moved := refusedWith(err, protocol.CodeOffsetMoved)
	if err != nil && !moved && !refusedWith(err, protocol.CodeNoNewMessage) && !refusedWith(err, protocol.CodeNoMatch) {
		return Pulled{}, err
	}
	fields := response.Fields
	if fields["nextBeginOffset"] == "" {
		return Pulled{}, fmt.Errorf("the broker %s answered a pull with no offset to go on from", r.broker)
	}
	pulled := Pulled{
		Next: fields.Number("nextBeginOffset"), First: fields.Number("minOffset"), End: fields.Number("maxOffset"),
		Moved: moved, From: r.id, Suggested: fields.Number("suggestWhichBrokerId"),
	}
	if r.id != protocol.MasterID && (moved || pulled.Next < pull.Offset || pull.Offset < pulled.First) {
		// A slave may lag, or keep less than its master. Only the master can say that a message is gone.
		return Pulled{Next: pull.Offset, First: pulled.First, End: pull.Offset, From: r.id}, nil
	}
	if response.Code == protocol.CodeSuccess {
		offsetDelta := fields.Number("offsetDelta")
		pulled.Records, err = protocol.SplitRecords(response.Body)
		// In a static topic a record has its offset in one broker's queue, and the rest are the logical queue's.
		for _, record := range pulled.Records {
			record.SetOffset(record.Offset() + offsetDelta)
		}
		return pulled, err
	}
	return pulled, nil
}

// ToolsGroup is the consumer group that RocketMQ's admin tool reads as. Every broker has it.
const ToolsGroup = "TOOLS_CONSUMER"

// Peek pulls with no filter. An observer does so as [ToolsGroup] if the ACL allows it: a broker tells
// only one pull that an operator has reset the group's offset, and a member must be the one to hear.
func (c *Client) Peek(ctx context.Context, q Queue, offset int64, count int) (Pulled, error) {
	pull := Pull{Queue: q, Filter: NewSubscription(q.Topic, "", ""), Offset: offset, Count: count}
	if c.id == "" && !c.lacksToolsGroup.Load() {
		asTool := pull
		asTool.group = ToolsGroup
		if pulled, err := c.Pull(ctx, asTool); !refusedWith(err, protocol.CodeNoPermission) {
			return pulled, err
		}
		c.lacksToolsGroup.Store(true)
	}
	return c.Pull(ctx, pull)
}
