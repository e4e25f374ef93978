package mqgroup

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/delayd/delayd/internal/rocketmq/javatext"
	"github.com/delayd/delayd/internal/rocketmq/protocol"
)

// NewSubscription takes a filter of the type TAG, which is the default, or SQL92.
func NewSubscription(topic, filterType, expression string) Subscription {
	s := Subscription{Topic: topic, Type: cmp.Or(filterType, "TAG"), Expression: expression, Version: time.Now().UnixMilli()}
	if s.Type != "TAG" {
		return s
	}
	s.Tags = protocol.ParseTags(expression)
	for _, tag := range s.Tags {
		s.Hashes = append(s.Hashes, json.Number(protocol.Decimal(javatext.Hash(tag))))
	}
	if len(s.Tags) == 0 {
		s.Expression = "*"
	}
	return s
}

// Join makes the client a member on every node, or keeps it one. A broker drops a
// member whose connection ends, or that has not joined for two minutes. Join fails
// only if no node took it.
func (c *Client) Join(ctx context.Context, subscriptions []Subscription) error {
	request := withJSON(protocol.RequestHeartbeat, protocol.Heartbeat{ClientID: c.id, Consumers: []protocol.Consumer{
		{Group: c.group, Type: pushConsumer, Model: "CLUSTERING", From: "CONSUME_FROM_LAST_OFFSET", Subscriptions: subscriptions},
	}})
	errs := onEach(c.nodes(), func(n *node) error {
		response, err := n.ask(ctx, request)
		if response != nil && n.id == protocol.MasterID {
			n.failedAtMs.Store(0) // A slave may answer, and still refuse pulls.
		}
		return err
	})
	if slices.Contains(errs, nil) {
		return nil
	}
	return errors.Join(errs...)
}

const pushConsumer = "CONSUME_PASSIVELY"

func withJSON[T any](code int, body T) *protocol.Frame {
	return &protocol.Frame{Code: code, Body: protocol.EncodeJSON(body)}
}

// Leave tells every node that the member has gone. One that misses it sees the connection end.
func (c *Client) Leave(ctx context.Context) {
	onEach(c.nodes(), func(n *node) error {
		_, err := n.ask(ctx, &protocol.Frame{Code: protocol.RequestUnregister, Fields: protocol.Fields{"clientID": c.id, "consumerGroup": c.group}})
		return err
	})
}

// Members lists the client ids that any node has. One node's list won't do: a
// broker that has just started knows only the members that have been quickest.
// An id that two processes use is listed twice.
func (c *Client) Members(ctx context.Context) ([]string, error) {
	ids, _, err := c.members(ctx)
	return ids, err
}

// members also gives a node that knows each. It fails only if none answers.
func (c *Client) members(ctx context.Context) (ids []string, knownTo map[string]*node, err error) {
	nodes := c.nodes()
	if sound := slices.DeleteFunc(slices.Clone(nodes), (*node).failedOfLate); len(sound) > 0 {
		nodes = sound
	}
	var mu sync.Mutex
	copies, knownTo := map[string]int{}, map[string]*node{}
	errs := onEach(nodes, func(n *node) error {
		listed, err := n.members(ctx, c.group)
		mu.Lock()
		defer mu.Unlock()
		here := map[string]int{}
		for _, id := range listed {
			here[id]++
			copies[id], knownTo[id] = max(copies[id], here[id]), n
		}
		return err
	})
	for _, id := range slices.Sorted(maps.Keys(copies)) {
		ids = append(ids, slices.Repeat([]string{id}, copies[id])...)
	}
	if slices.Contains(errs, nil) {
		return ids, knownTo, nil
	}
	return nil, nil, errors.Join(errs...)
}

// MembersAt lists those that are connected to the node that keeps a broker's locks.
func (c *Client) MembersAt(ctx context.Context, broker string) ([]string, error) {
	n, err := c.keeper(broker)
	if err != nil {
		return nil, err
	}
	return n.members(ctx, c.group)
}

func (n *node) members(ctx context.Context, group string) ([]string, error) {
	response, err := n.ask(ctx, &protocol.Frame{Code: protocol.RequestMembers, Fields: protocol.Fields{"consumerGroup": group, "bname": n.broker}})
	if refusedWith(err, protocol.CodeSystemError) { // how a broker says that there are none
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	var list protocol.MemberList
	err = json.Unmarshal(response.Body, &list)
	return list.ClientIDs, err
}

// Link stays the same while the client keeps its connection to the node that
// keeps a broker's locks. Once it has changed, another member may have the locks.
type Link struct {
	node *node
	cuts int64
}

// Link is the broker's present one.
func (c *Client) Link(broker string) Link {
	n, err := c.keeper(broker)
	if err != nil {
		return Link{}
	}
	return Link{n, n.cuts.Load()}
}

func (c *Client) askAboutLock(ctx context.Context, code int, q Queue, holder string) (*protocol.Frame, error) {
	request := protocol.LockRequest{Group: c.group, ClientID: holder, Queues: []Queue{q}}
	return c.askKeeper(context.WithoutCancel(ctx), q.BrokerName, withJSON(code, request))
}

// Lock takes or renews the group's lock on a queue, unless another member has it.
// A lock lasts a minute, even if its holder dies. Like every call that changes
// something, it runs on when ctx ends, so that a later call can't overtake it.
func (c *Client) Lock(ctx context.Context, q Queue) (bool, error) {
	response, err := c.askAboutLock(ctx, protocol.RequestLock, q, c.id)
	if err != nil {
		return false, err
	}
	var granted protocol.LockResult
	err = json.Unmarshal(response.Body, &granted)
	return slices.Contains(granted.Queues, q), err
}

// Unlock frees a queue's lock, if the member with that id has it.
func (c *Client) Unlock(ctx context.Context, q Queue, holder string) error {
	_, err := c.askAboutLock(ctx, protocol.RequestUnlock, q, holder)
	return err
}
