package consumerdelay

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/delayd/delayd/consumerdelay/allocate"
	"github.com/delayd/delayd/internal/mqgroup"
)

const (
	// balanceEvery stands behind the brokers' notices that the members have changed.
	balanceEvery = 3 * time.Second
	// confirmedFor is how long a member goes on when no broker lists it. After
	// that it stops, because others may have taken its queues.
	confirmedFor = 15 * time.Second
	// lockLifetime is a broker's.
	lockLifetime = time.Minute
	// maxDeparted bounds the former members whose locks a claim frees.
	maxDeparted = 64
)

// membership is what a started consumer knows of its group.
type membership struct {
	nameServers []string
	startedAt   time.Time
	members     []string
	// departedAt has the members that have left too lately for their locks to have run out.
	departedAt          map[string]time.Time
	joinErr, balanceErr error
}

func (c *Consumer) stayBalanced(ctx context.Context) {
	for going := true; going; going = sleepUnless(ctx, balanceEvery, c.rebalance) {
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
	if len(members) == 0 {
		wake(c.rejoin)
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
		for _, q := range allocate.Share(c.settings.strategy, c.settings.group, c.settings.clientID, c.brokers.Queues(s.Topic), members) {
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
		wake(c.rebalance)
	})
}

func (m *membership) update(members []string) {
	for _, id := range m.members {
		if len(m.departedAt) < maxDeparted && !slices.Contains(members, id) {
			m.departedAt[id] = time.Now()
		}
	}
	maps.DeleteFunc(m.departedAt, func(id string, at time.Time) bool {
		return slices.Contains(members, id) || time.Since(at) > lockLifetime
	})
	m.members = members
}

func (c *Consumer) isConfirmed() bool {
	at := c.confirmedAt.Load()
	return at != nil && time.Since(*at) < confirmedFor
}

// others returns the members that have left of late, and whether this one is alone.
func (c *Consumer) others() (departed []string, alone bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Collect(maps.Keys(c.group.departedAt)), len(c.group.members) == 1
}
