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

// Join sends a heartbeat to every replica, which makes the client a member or keeps it one. A broker
// drops a member whose connection ends, or that has sent none for two minutes. Join fails only if no
// replica accepted it.
func (c *Client) Join(ctx context.Context, subscriptions []Subscription) error {
	request := withJSON(protocol.RequestHeartbeat, protocol.Heartbeat{ClientID: c.id, Consumers: []protocol.Consumer{
		{Group: c.group, Type: pushConsumer, Model: "CLUSTERING", From: "CONSUME_FROM_LAST_OFFSET", Subscriptions: subscriptions},
	}})
	errs := onEach(c.replicas(), func(r *replica) error {
		response, err := r.ask(ctx, request)
		if response != nil && r.id == protocol.MasterID {
			r.failedAtMs.Store(0) // Not for a slave, which may answer and still refuse pulls.
		}
		return err
	})
	if slices.Contains(errs, nil) {
		return nil
	}
	return errors.Join(errs...)
}

// pushConsumer is RocketMQ's name for a member whose client pulls for it and calls its handlers.
const pushConsumer = "CONSUME_PASSIVELY"

func withJSON[T any](code int, body T) *protocol.Frame {
	return &protocol.Frame{Code: code, Body: protocol.EncodeJSON(body)}
}

// Leave tells every replica that the member has gone. One that misses it sees the connection end.
func (c *Client) Leave(ctx context.Context) {
	onEach(c.replicas(), func(r *replica) error {
		_, err := r.ask(ctx, &protocol.Frame{Code: protocol.RequestUnregister, Fields: protocol.Fields{"clientID": c.id, "consumerGroup": c.group}})
		return err
	})
}

// Members lists the client ids that any replica has. One list won't do: a broker that has just started
// knows only the members that reconnected first. An id that two processes use is listed twice.
func (c *Client) Members(ctx context.Context) ([]string, error) {
	ids, _, err := c.members(ctx)
	return ids, err
}

// members is Members, and also returns a replica that knows each. It fails only if no replica answers.
func (c *Client) members(ctx context.Context) (ids []string, knownTo map[string]*replica, err error) {
	replicas := c.replicas()
	if healthy := slices.DeleteFunc(slices.Clone(replicas), (*replica).failedRecently); len(healthy) > 0 {
		replicas = healthy
	}
	var mu sync.Mutex
	copies, knownTo := map[string]int{}, map[string]*replica{}
	errs := onEach(replicas, func(r *replica) error {
		listed, err := r.members(ctx, c.group)
		mu.Lock()
		defer mu.Unlock()
		here := map[string]int{}
		for _, id := range listed {
			here[id]++
			copies[id], knownTo[id] = max(copies[id], here[id]), r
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

// MembersAt lists the members that are connected to the replica that keeps a broker's locks.
func (c *Client) MembersAt(ctx context.Context, broker string) ([]string, error) {
	r, err := c.coordinator(broker)
	if err != nil {
		return nil, err
	}
	return r.members(ctx, c.group)
}

func (r *replica) members(ctx context.Context, group string) ([]string, error) {
	response, err := r.ask(ctx, &protocol.Frame{Code: protocol.RequestMembers, Fields: protocol.Fields{"consumerGroup": group, "bname": r.broker}})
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

// Session identifies one connection to the replica that keeps a broker's locks. Compare two with ==:
// once the session has changed, another member may have taken this member's locks.
type Session struct {
	replica     *replica
	disconnects int64
}

// Session returns the broker's present session.
func (c *Client) Session(broker string) Session {
	r, err := c.coordinator(broker)
	if err != nil {
		return Session{}
	}
	return Session{r, r.disconnects.Load()}
}

func (c *Client) askAboutLock(ctx context.Context, code int, q Queue, holder string) (*protocol.Frame, error) {
	request := protocol.LockRequest{Group: c.group, ClientID: holder, Queues: []Queue{q}}
	return c.askCoordinator(context.WithoutCancel(ctx), c.Host(q), withJSON(code, request))
}

// Lock takes or renews the group's lock on a queue, unless another member has it. A lock lasts a
// minute, even if its holder dies. Like every call that changes something, it ignores the end of ctx:
// if it were abandoned, a later call could overtake it.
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
