package mqgroup

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/delayd/delayd/internal/rocketmq/javatext"
	"github.com/delayd/delayd/internal/rocketmq/protocol"
)

// Subscription is a topic and its filter, as brokers hold them.
type Subscription struct {
	Topic      string `json:"topic"`
	Expression string `json:"subString"`
	Type       string `json:"expressionType"`
	// Tags are those of a tag filter. With none, every tag passes.
	Tags []string `json:"tagsSet,omitempty"`
	// Hashes are how a broker filters for members that send no filter with their
	// pulls. Wrong ones would make such a member of the same group skip messages.
	Hashes  []int32 `json:"codeSet,omitempty"`
	Version int64   `json:"subVersion"`
}

const (
	tagFilter = "TAG"
	everyTag  = "*"
)

// NewSubscription takes a filter of the type TAG, which is the default, or SQL92.
func NewSubscription(topic, filterType, expression string) Subscription {
	s := Subscription{Topic: topic, Type: filterType, Expression: expression, Version: time.Now().UnixMilli()}
	if filterType != "" && filterType != tagFilter {
		return s
	}
	for tag := range strings.SplitSeq(expression, "||") {
		if tag = strings.TrimSpace(tag); tag != "" {
			s.Tags, s.Hashes = append(s.Tags, tag), append(s.Hashes, javatext.Hash(tag))
		}
	}
	if s.Type = tagFilter; len(s.Tags) == 0 || strings.TrimSpace(expression) == everyTag {
		s.Expression, s.Tags, s.Hashes = everyTag, nil, nil
	}
	return s
}

// Join makes the client a member on every node, or keeps it one. A broker drops a
// member whose connection ends, or that has not joined for two minutes. Join fails
// only if no node took it.
func (c *Client) Join(ctx context.Context, subscriptions []Subscription) error {
	type consumer struct {
		Group         string         `json:"groupName"`
		Type          string         `json:"consumeType"`
		Model         string         `json:"messageModel"`
		From          string         `json:"consumeFromWhere"`
		Subscriptions []Subscription `json:"subscriptionDataSet"`
	}
	request := withJSON(protocol.RequestHeartbeat, struct {
		ID        string     `json:"clientID"`
		Consumers []consumer `json:"consumerDataSet"`
	}{c.id, []consumer{{c.group, pushConsumer, "CLUSTERING", "CONSUME_FROM_LAST_OFFSET", subscriptions}}})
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
	return &protocol.Frame{Code: code, Body: toJSON(body)}
}

func toJSON[T any](value T) []byte {
	data, _ := json.Marshal(value) // This package's own types always encode.
	return data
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
	var list struct {
		IDs []string `json:"consumerIdList"`
	}
	err = json.Unmarshal(response.Body, &list)
	return list.IDs, err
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

type lockRequest struct {
	Group  string  `json:"consumerGroup"`
	Holder string  `json:"clientId"`
	Queues []Queue `json:"mqSet"`
}

// Lock takes or renews the group's lock on a queue, unless another member has it.
// A lock lasts a minute, even if its holder dies. Like every call that changes
// something, it runs on when ctx ends, so that a later call can't overtake it.
func (c *Client) Lock(ctx context.Context, q Queue) (bool, error) {
	response, err := c.askKeeper(context.WithoutCancel(ctx), q.BrokerName, withJSON(protocol.RequestLock, lockRequest{c.group, c.id, []Queue{q}}))
	if err != nil {
		return false, err
	}
	var granted struct {
		Queues []Queue `json:"lockOKMQSet"`
	}
	err = json.Unmarshal(response.Body, &granted)
	return slices.Contains(granted.Queues, q), err
}

// Unlock frees a queue's lock, if the member with that id has it.
func (c *Client) Unlock(ctx context.Context, q Queue, holder string) error {
	_, err := c.askKeeper(context.WithoutCancel(ctx), q.BrokerName, withJSON(protocol.RequestUnlock, lockRequest{c.group, holder, []Queue{q}}))
	return err
}
