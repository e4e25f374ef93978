package mqgroup

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"time"
	"unicode/utf16"

	"github.com/delayd/delayd/internal/remoting"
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
			s.Tags, s.Hashes = append(s.Tags, tag), append(s.Hashes, javaHash(tag))
		}
	}
	if s.Type = tagFilter; len(s.Tags) == 0 || strings.TrimSpace(expression) == everyTag {
		s.Expression, s.Tags, s.Hashes = everyTag, nil, nil
	}
	return s
}

func javaHash(text string) (hash int32) {
	for _, unit := range utf16.Encode([]rune(text)) {
		hash = 31*hash + int32(unit)
	}
	return hash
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
	request := withJSON(remoting.RequestHeartbeat, struct {
		ID        string     `json:"clientID"`
		Consumers []consumer `json:"consumerDataSet"`
	}{c.id, []consumer{{c.group, pushConsumer, "CLUSTERING", "CONSUME_FROM_LAST_OFFSET", subscriptions}}})
	errs := onEach(c.nodes(), func(n *node) error {
		_, err := n.ask(ctx, request)
		return err
	})
	if slices.Contains(errs, nil) {
		return nil
	}
	return errors.Join(errs...)
}

const pushConsumer = "CONSUME_PASSIVELY"

func withJSON[T any](code int, body T) *remoting.Frame {
	data, _ := json.Marshal(body) // This package's own types always encode.
	return &remoting.Frame{Code: code, Body: data}
}

// Leave tells every node that the member has gone. One that misses it sees the connection end.
func (c *Client) Leave(ctx context.Context) {
	onEach(c.nodes(), func(n *node) error {
		_, err := n.ask(ctx, &remoting.Frame{Code: remoting.RequestUnregister, Fields: remoting.Fields{"clientID": c.id, "consumerGroup": c.group}})
		return err
	})
}

// Members lists the group's client ids, as the first node that knows this member has
// them. If none does, the list is empty. An
// id that two processes use is listed twice.
func (c *Client) Members(ctx context.Context) ([]string, error) {
	_, ids, err := c.members(ctx)
	return ids, err
}

func (c *Client) members(ctx context.Context) (source *node, ids []string, err error) {
	for _, n := range inTurn(c.nodes()) {
		response, failure := n.ask(ctx, &remoting.Frame{Code: remoting.RequestMembers, Fields: remoting.Fields{"consumerGroup": c.group}})
		var list struct {
			IDs []string `json:"consumerIdList"`
		}
		switch {
		case refusedWith(failure, remoting.CodeSystemError): // how a broker says that there are none
			source = n
		case failure != nil:
			err = failure
		default:
			if err = json.Unmarshal(response.Body, &list); err == nil && (c.id == "" || slices.Contains(list.IDs, c.id)) {
				return n, slices.Sorted(slices.Values(list.IDs)), nil
			}
			source = n // It has just started, or has lost this member's connection.
		}
	}
	if source != nil {
		return source, nil, nil
	}
	return nil, nil, err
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
	response, err := c.askKeeper(context.WithoutCancel(ctx), q.BrokerName, withJSON(remoting.RequestLock, lockRequest{c.group, c.id, []Queue{q}}))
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
	_, err := c.askKeeper(context.WithoutCancel(ctx), q.BrokerName, withJSON(remoting.RequestUnlock, lockRequest{c.group, holder, []Queue{q}}))
	return err
}
