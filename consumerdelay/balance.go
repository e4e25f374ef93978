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
	// warnOfVanishedFor is how long a broker is missed. It may have been removed for good.
	warnOfVanishedFor = time.Hour
	// maxDeparted bounds the former members whose locks a claim frees.
	maxDeparted = 64
)

// membership is what a started consumer knows of its group.
type membership struct {
	nameServers []string
	startedAt   time.Time
	members     []string
	// departedAt has the members that have left too lately for their locks to have run out.
	departedAt map[string]time.Time
	// vanishedAt has the brokers that left a route while this member read from them.
	vanishedAt          map[holding]time.Time
	unsaved             map[mqgroup.Queue]unsaved
	joinErr, balanceErr error
}

// holding is a broker's part of a topic.
type holding struct{ topic, broker string }

// unsaved is how far this member had got in a queue that it gave up while the broker was away.
type unsaved struct{ saved, floor int64 }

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
	if !slices.Contains(members, c.settings.clientID) {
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
		if h := (holding{name.Topic, name.BrokerName}); !s.isRetries() && !c.isRouted(h) {
			c.group.vanishedAt[h] = time.Now()
		}
		wake(c.rebalance)
	})
}

func (c *Consumer) isRouted(h holding) bool {
	return slices.ContainsFunc(c.brokers.Queues(h.topic), func(q *mqgroup.Queue) bool { return q.BrokerName == h.broker })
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

func (c *Consumer) departed() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Collect(maps.Keys(c.group.departedAt))
}

func (c *Consumer) noteUnsaved(q mqgroup.Queue, progress unsaved) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.group.unsaved[q] = progress; progress.floor <= progress.saved {
		delete(c.group.unsaved, q)
	}
}

// resumeFrom goes on from where this member had got, unless anyone has moved the saved offset since.
func (c *Consumer) resumeFrom(q mqgroup.Queue, saved int64) int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	if progress, ok := c.group.unsaved[q]; ok && progress.saved == saved {
		return progress.floor
	}
	return saved
}
