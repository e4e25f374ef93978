package consumerdelay

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/delayd/delayd/consumerdelay/internal/sorted"
	"github.com/delayd/delayd/internal/rocketmq/mqgroup"
	"github.com/delayd/delayd/internal/wait"
)

// balanceEvery stands behind the brokers' notices that the members have changed.
const balanceEvery = 3 * time.Second

func (c *Consumer) stayBalanced(ctx context.Context) {
	for going := true; going; going = wait.SleepUnless(ctx, balanceEvery, c.rebalance) {
		err := c.balance(ctx)
		c.mu.Lock()
		if err != nil && c.group.balanceErr == nil && ctx.Err() == nil {
			c.log.Warn("can't share out the queues; still trying", "error", err)
		}
		c.group.balanceErr = err
		c.mu.Unlock()
	}
}

// balance starts and stops queues to match the strategy. If the members can't be learnt, nothing changes.
func (c *Consumer) balance(ctx context.Context) error {
	askedAt := time.Now()
	members, err := c.brokers.Members(ctx)
	if !slices.Contains(members, c.settings.clientID) {
		wait.Wake(c.rejoin)
		return err
	}
	if !c.isConfirmed() {
		// Its place in each queue may be out of date.
		for _, q := range c.ownQueues() {
			q.stop()
		}
	}
	c.confirmedAt.Store(&askedAt)
	share, err := c.share(members)
	if err != nil {
		return err
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	c.group.update(members)
	maps.DeleteFunc(c.group.vanishedAt, func(h holding, at time.Time) bool { return c.isRouted(h) || time.Since(at) > warnOfVanishedFor })
	for name, q := range c.queues {
		if share[name] != q.subscription {
			q.stop()
		}
	}
	for name, s := range share {
		// One that is being released is started by the balance that follows its end.
		if c.queues[name] == nil && c.state == started {
			c.startQueue(ctx, name, s)
		}
	}
	return nil
}

func (c *Consumer) share(members []string) (share map[mqgroup.Queue]*subscription, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("the allocation strategy panicked: %v", cause)
		}
	}()
	share = map[mqgroup.Queue]*subscription{}
	for _, s := range c.subscribed() {
		for _, q := range sorted.Over(c.settings.strategy)(c.settings.group, c.settings.clientID, c.brokers.Queues(s.Topic), members) {
			// The library's AllocateByConfig gives its whole list for every topic.
			if q.Topic == s.Topic {
				share[*q] = s
			}
		}
	}
	return share, nil
}

// startQueue needs c.mu.
func (c *Consumer) startQueue(ctx context.Context, name mqgroup.Queue, s *subscription) {
	ctx, stop := context.WithCancel(ctx)
	q := newQueue(c, name, s, stop)
	c.queues[name] = q
	c.owners.Go(func() {
		q.run(ctx)
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.queues, name)
		if h := (holding{name.Topic, name.BrokerName}); !s.isRetries() && !c.isRouted(h) {
			c.group.vanishedAt[h] = time.Now()
		}
		wait.Wake(c.rebalance)
	})
}
