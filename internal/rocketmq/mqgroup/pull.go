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

// MaxPulls bounds the pulls under way to one node, whose answers' sizes can't be known beforehand.
const MaxPulls = 8

// Pull asks for the next messages of a queue. It never waits for new ones.
type Pull struct {
	Queue
	Filter Subscription
	Offset int64
	Count  int
	// Node is the broker id to ask, if that node is listed and has not failed of late.
	Node int64
	// Timeout replaces the usual one.
	Timeout time.Duration

	group string
}

// Pulled is a broker's answer. With no records, either nothing is new, or nothing
// matched the filter and Next has moved past it, or Moved is set.
type Pulled struct {
	Records []Record
	// Next is the offset to go on from, and the queue has those from First to before End.
	Next, First, End int64
	// Moved says that the offset asked for was not in the queue, or has been reset.
	Moved bool
	// From is the id of the node that answered, and Suggested that of the one to ask next.
	From, Suggested int64
}

// Pull tries each of the broker's nodes, until one serves.
func (c *Client) Pull(ctx context.Context, pull Pull) (Pulled, error) {
	nodes, err := c.nodesOf(pull.BrokerName)
	if err != nil {
		return Pulled{}, err
	}
	if i := slices.IndexFunc(nodes, func(n *node) bool { return n.id == pull.Node }); i > 0 {
		nodes = slices.Concat(nodes[i:i+1], nodes[:i], nodes[i+1:])
	}
	request := c.about(protocol.RequestPull, pull.Queue)
	maps.Copy(request.Fields, protocol.Fields{
		"consumerGroup": cmp.Or(pull.group, c.group), "queueOffset": protocol.Decimal(pull.Offset), "maxMsgNums": protocol.Decimal(pull.Count),
		"sysFlag": protocol.Decimal(protocol.PullHasFilter), "commitOffset": "0", "suspendTimeoutMillis": "0",
		"subscription": pull.Filter.Expression, "expressionType": pull.Filter.Type, "subVersion": protocol.Decimal(pull.Filter.Version),
	})
	var first error
	for _, n := range inTurn(nodes) {
		pulled, err := n.pull(ctx, pull, request)
		if err == nil || ctx.Err() != nil {
			return pulled, err
		}
		first = cmp.Or(first, err)
		n.failedAtMs.Store(time.Now().UnixMilli())
	}
	return Pulled{}, first
}

func (n *node) pull(ctx context.Context, pull Pull, request *protocol.Frame) (Pulled, error) {
	select {
	case n.pulls <- struct{}{}:
		defer func() { <-n.pulls }()
	case <-ctx.Done():
		return Pulled{}, ctx.Err()
	}
	response, err := n.askWithin(ctx, cmp.Or(pull.Timeout, Timeout), request)
	moved := refusedWith(err, protocol.CodeOffsetMoved)
	if err != nil && !moved && !refusedWith(err, protocol.CodeNoNewMessage) && !refusedWith(err, protocol.CodeNoMatch) {
		return Pulled{}, err
	}
	fields := response.Fields
	if fields["nextBeginOffset"] == "" {
		return Pulled{}, fmt.Errorf("the broker %s answered a pull with no offset to go on from", n.broker)
	}
	pulled := Pulled{
		Next: fields.Number("nextBeginOffset"), First: fields.Number("minOffset"), End: fields.Number("maxOffset"),
		Moved: moved, From: n.id, Suggested: fields.Number("suggestWhichBrokerId"),
	}
	if n.id != protocol.MasterID && (moved || pulled.Next < pull.Offset || pull.Offset < pulled.First) {
		// A slave may lag, or keep less than its master. Only the master can say that a message is gone.
		return Pulled{Next: pull.Offset, First: pulled.First, End: pull.Offset, From: n.id}, nil
	}
	if response.Code == protocol.CodeSuccess {
		pulled.Records, err = protocol.SplitRecords(response.Body)
		return pulled, err
	}
	return pulled, nil
}

// ToolsGroup is the one that RocketMQ's admin tool reads with. Every broker has it.
const ToolsGroup = "TOOLS_CONSUMER"

// Peek reads without a filter. An observer reads as RocketMQ's tools do, if the ACL lets
// it, because a pull in the group's own name would use up a reset of its offset.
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
