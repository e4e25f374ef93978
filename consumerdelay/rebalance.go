package consumerdelay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/delayd/delayd/consumerdelay/internal/sorted"
	"github.com/delayd/delayd/internal/rocketmq/mqgroup"
	"github.com/delayd/delayd/internal/wait"
)

// balanceEvery is a fallback. Normally a broker's notice that the members have changed comes first.
const balanceEvery = 3 * time.Second

func (c *Consumer) rebalanceLoop(ctx context.Context) {
	for going := true; going; going = wait.SleepUnless(ctx, balanceEvery, c.rebalance) {
		err := c.balance(ctx)
		c.mu.Lock()
		isNews := c.group.balanceErr == nil || errors.Is(err, mqgroup.ErrNoGroup) != errors.Is(c.group.balanceErr, mqgroup.ErrNoGroup)
		if err != nil && isNews && ctx.Err() == nil {
			c.log.Warn("can't share out the queues; still trying", "error", err)
		}
		c.group.balanceErr = err
		c.mu.Unlock()
	}
}

// balance starts and stops queues to match this member's assignment. If the members can't be listed,
// nothing changes.
func (c *Consumer) balance(ctx context.Context) error {
	askedAt := time.Now()
	members, err := c.brokers.Members(ctx)
	if !slices.Contains(members, c.settings.clientID) {
		wait.Wake(c.rejoin)
		return cmp.Or(err, c.checkGroupExists(ctx))
	}
	if !c.isConfirmed() {
		// No broker has listed this member lately, so others may have taken its queues.
		for _, q := range c.ownQueues() {
			q.stop()
		}
	}
	c.confirmedAt.Store(&askedAt)
	assignment, err := c.assign(members)
	if err != nil {
		return err
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	c.group.update(members)
	maps.DeleteFunc(c.group.vanishedAt, func(b brokerTopic, at time.Time) bool { return c.isRouted(b) || time.Since(at) > warnOfVanishedFor })
	for name, q := range c.queues {
		if assignment[name] != q.subscription {
			q.stop()
		}
	}
	for name, s := range assignment {
		// A queue that is still being released is started by the next balance, which it triggers on exit.
		if c.queues[name] == nil && c.state.Load() == started {
			c.startQueue(ctx, name, s)
		}
	}
	return nil
}

// checkGroupExists finds out whether no broker lists this member because the group was never created.
func (c *Consumer) checkGroupExists(ctx context.Context) error {
	for _, s := range c.subscribed() {
		if err := c.brokers.CheckExists(ctx, s.Topic); err != nil {
			return err
		}
	}
	return nil
}

// assign asks the allocation strategy which queues this member reads.
func (c *Consumer) assign(members []string) (assignment map[mqgroup.Queue]*subscription, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("the allocation strategy panicked: %v", cause)
		}
	}()
	assignment = map[mqgroup.Queue]*subscription{}
	for _, s := range c.subscribed() {
		for _, q := range sorted.Inputs(c.settings.strategy)(c.settings.group, c.settings.clientID, c.brokers.Queues(s.Topic), members) {
			// The library's AllocateByConfig gives its whole list for every topic.
			if q.Topic == s.Topic {
				assignment[*q] = s
			}
		}
	}
	return assignment, nil
}

// startQueue runs a queue in the background. The caller holds c.mu.
func (c *Consumer) startQueue(ctx context.Context, name mqgroup.Queue, s *subscription) {
	ctx, stop := context.WithCancel(ctx)
	q := newQueue(c, name, s, stop)
	c.queues[name] = q
	c.queueTasks.Go(func() {
		q.run(ctx)
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.queues, name)
		if b := (brokerTopic{name.Topic, name.BrokerName}); !s.isRetryTopic() && !c.isRouted(b) {
			c.group.vanishedAt[b] = time.Now()
		}
		wait.Wake(c.rebalance)
	})
}
