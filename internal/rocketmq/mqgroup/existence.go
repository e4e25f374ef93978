package mqgroup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"

	"github.com/delayd/delayd/internal/rocketmq/protocol"
)

// ErrNoGroup matches the [RefusedError] of a broker that lacks the consumer group, and won't create it.
var ErrNoGroup = errors.New("the consumer group doesn't exist")

// codeNoGroup is SUBSCRIPTION_GROUP_NOT_EXIST in RocketMQ's ResponseCode.java.
const codeNoGroup = 26

var createsGroupsSetting = regexp.MustCompile(`(?m)^autoCreateSubscriptionGroup=true\s*$`)

func noGroupText(group, broker string) string {
	return fmt.Sprintf("the consumer group %s doesn't exist on the broker %s, which doesn't create groups by itself; "+
		"create it with `mqadmin updateSubGroup -n NAMESERVER -c CLUSTER -g %[1]s`", group, broker)
}

// CheckExists returns an error that matches [ErrNoGroup] if a broker of the topic's last route lacks the
// group. Joining doesn't tell: such a broker accepts the heartbeat, and ignores it. Any other failure
// is left for the requests that it affects to report.
func (c *Client) CheckExists(ctx context.Context, topic string) error {
	c.mu.Lock()
	route := c.routes[topic]
	c.mu.Unlock()
	masters := slices.DeleteFunc(c.replicas(), func(r *replica) bool {
		return r.id != protocol.MasterID || !slices.ContainsFunc(route, func(b protocol.Broker) bool { return b.Name == r.broker })
	})
	return cmp.Or(onEach(masters, func(r *replica) error {
		// On a broker that creates groups, the pull would create this one, even if its name is mistyped.
		if config, err := r.ask(ctx, &protocol.Frame{Code: protocol.RequestBrokerConfig}); config == nil ||
			err == nil && createsGroupsSetting.Match(config.Body) {
			return nil
		}
		// A broker looks for the group before the queue, so a pull from a queue that can't exist reads nothing.
		nowhere := Queue{Topic: topic, BrokerName: r.broker, QueueId: protocol.MaxQueues}
		_, err := r.ask(ctx, c.pullRequest(Pull{Queue: nowhere, Filter: NewSubscription(topic, "", ""), Count: 1}))
		if errors.Is(err, ErrNoGroup) {
			return err
		}
		return nil
	})...)
}

// CheckReadable looks the topic up, and returns the first reason that it finds why the group couldn't
// read it: a missing topic or group, a missing right, or a broker that doesn't answer.
func (c *Client) CheckReadable(ctx context.Context, topic string) error {
	if err := c.Route(ctx, topic); err != nil {
		return err
	}
	if err := c.CheckExists(ctx, topic); err != nil {
		return err
	}
	queues := slices.CompactFunc(c.Queues(topic), func(a, b *Queue) bool { return c.Host(*a) == c.Host(*b) })
	if len(queues) == 0 {
		return fmt.Errorf("the topic %s has no queue that may be read; give it the permission 6 with `mqadmin updateTopicPerm`", topic)
	}
	for _, q := range queues {
		if _, _, err := c.SavedOffset(ctx, *q, false); err != nil {
			return err
		}
	}
	return nil
}
