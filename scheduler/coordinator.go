package scheduler

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/delayd/delayd/internal/redisstore"
)

const (
	// leaseLength is the longest that a killed node's shards go without delivery.
	leaseLength = 6 * time.Second
	// renewEvery is also how late a message can be if its pub/sub hint is lost.
	renewEvery = 2 * time.Second
	// redisRetryEvery is the wait after a failed call, and between looks at a shard with no owner.
	redisRetryEvery = 250 * time.Millisecond
	// reviveWithin is how long nobody takes a shard after an outage of Redis, in which every
	// lease may have expired. The old owners renew meanwhile, and so repeat nothing in flight.
	reviveWithin = time.Second
	// orphanAfter is how long a free shard waits for its assigned node before any node takes it.
	orphanAfter = renewEvery + time.Second
	// keepOrphansFor stops such a shard from going straight back to the node that failed to take it.
	keepOrphansFor = time.Minute
	// newerFormatWait is how long this node leaves alone a shard that holds a newer format.
	newerFormatWait = time.Minute
)

// coordinator acquires and releases leases, so that this node has its even part of
// the shards, and runs a poller on each shard that it holds.
type coordinator struct {
	*Scheduler
	node        *redisstore.Node
	wake        chan struct{}
	stopped     chan pollerExit
	shardStates []shardState
	// announced is the number of shards that was last logged.
	announced int

	// After taking an orphan, the node keeps its surplus until keepUntil, or until the
	// membership differs from keepAmong.
	keepUntil time.Time
	keepAmong []string

	pollers sync.WaitGroup
	// failure is the first poller's error during a shutdown: outcomes that went unsettled.
	failure     error
	failureOnce sync.Once
}

// shardState is what the coordinator remembers of a shard from one step to the next.
type shardState struct {
	// stop ends the shard's poller. It is nil if this node runs none.
	stop context.CancelFunc
	// leaving is set from the call of stop until the poller has handed the shard over.
	leaving bool

	unreadableAt, freeSince, excludedUntil time.Time
}

// pollerExit says that a poller has handed its shard over, and why.
type pollerExit struct {
	shard int
	cause error
}

func newCoordinator(s *Scheduler) *coordinator {
	shards := s.store.Shards()
	return &coordinator{
		Scheduler: s, node: s.store.NewNode(), wake: make(chan struct{}, 1),
		stopped: make(chan pollerExit, shards), shardStates: make([]shardState, shards),
	}
}

// run ends with ctx, or when the namespace is no longer one that this node can serve.
func (c *coordinator) run(ctx context.Context) error {
	ctx, stop := context.WithCancel(ctx)
	var fatal error
	for ctx.Err() == nil {
		var sleep time.Duration
		sleep, fatal = c.step(ctx)
		if fatal != nil {
			break
		}
		c.sleep(ctx, sleep)
	}
	stop()
	_, _ = c.heartbeat(ctx, 0) // If this fails, the node's membership expires by itself.
	c.pollers.Wait()
	return errors.Join(fatal, c.failure)
}

func (c *coordinator) sleep(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-c.wake:
	case <-ctx.Done():
	case s := <-c.stopped:
		c.pollerStopped(s)
	}
	for len(c.stopped) > 0 {
		c.pollerStopped(<-c.stopped)
	}
}

// heartbeat keeps this node a member for aliveFor, and reads the members and their leases.
func (c *coordinator) heartbeat(ctx context.Context, aliveFor time.Duration) (redisstore.Membership, error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), renewEvery)
	defer cancel()
	return c.node.Heartbeat(ctx, aliveFor)
}

// step rebalances once, and returns how long to wait before the next time.
func (c *coordinator) step(ctx context.Context) (time.Duration, error) {
	// A node that has met a newer format leaves the membership, so upgraded nodes get the shards.
	aliveFor := leaseLength
	if slices.ContainsFunc(c.shardStates, shardState.isExcluded) {
		aliveFor = 0
	}
	members, err := c.heartbeat(ctx, aliveFor)
	if len(members.Emptied) > 0 {
		c.log.Warn("redis has come back empty, and the messages that it held are lost; "+
			"turn appendonly on, and import a backup if there is one", "shards", len(members.Emptied))
	}
	if errors.Is(err, redisstore.ErrNewerFormat) || errors.Is(err, redisstore.ErrShardCount) {
		return 0, err
	}

	d := c.assign(members)
	stillFree := c.acquireFree(ctx, d)
	c.releaseSurplus(d)
	c.announce(d)
	sleep := c.untilExpiry(members)
	if err != nil {
		c.logRedisError("look for other nodes", err)
	}
	if err != nil || stillFree {
		sleep = redisRetryEvery
	}
	return sleep, nil
}

func (s shardState) isExcluded() bool { return time.Now().Before(s.excludedUntil) }
func (s shardState) isPolled() bool   { return s.stop != nil && !s.leaving }

// assign works out who owns each shard. For this node's own shards it trusts its
// pollers, since the snapshot may be stale.
func (c *coordinator) assign(members redisstore.Membership) assignment {
	d := assignment{self: c.node.ID(), nodes: slices.Sorted(maps.Keys(members.Nodes)), held: map[string]int{}, shards: len(c.shardStates)}
	for shard, lease := range members.Shards {
		s := &c.shardStates[shard]
		freeSince := earlier(s.freeSince, time.Now())
		s.freeSince = time.Time{}
		switch {
		case s.isPolled():
			d.held[d.self]++
		case !lease.Known:
			s.unreadableAt = time.Now()
		case lease.Node == "":
			d.free, s.freeSince = append(d.free, shard), freeSince
		case lease.Node != d.self:
			d.held[lease.Node]++
		}
	}
	return d
}

// acquireFree leases the free shards that are assigned to this node or orphaned. It reports
// whether any shard is still free, and so worth another look soon.
func (c *coordinator) acquireFree(ctx context.Context, d assignment) (stillFree bool) {
	toAcquire := d.toAcquire()
	for _, shard := range d.free {
		s := &c.shardStates[shard]
		isOurs, isOrphan := slices.Contains(toAcquire, shard), time.Since(s.freeSince) >= orphanAfter
		if s.isExcluded() {
			continue
		}
		if s.stop != nil || !isOurs && !isOrphan || time.Since(s.unreadableAt) < reviveWithin || ctx.Err() != nil {
			stillFree = true
			continue
		}
		callCtx, cancel := uninterrupted(ctx)
		lease, err := c.node.Acquire(callCtx, shard, leaseLength)
		cancel()
		if err != nil {
			c.logRedisError("acquire a shard", err)
			s.unreadableAt = time.Now()
			return true
		}
		if lease == nil {
			stillFree = true
			continue
		}
		if !isOurs {
			c.keepUntil, c.keepAmong = time.Now().Add(keepOrphansFor), d.nodes
		}
		d.held[d.self]++
		c.start(ctx, shard, lease)
	}
	return stillFree
}

func (c *coordinator) releaseSurplus(d assignment) {
	if time.Now().Before(c.keepUntil) && slices.Equal(d.nodes, c.keepAmong) {
		return
	}
	for shard := len(c.shardStates) - 1; shard >= 0 && d.surplus() > 0; shard-- {
		if s := &c.shardStates[shard]; s.isPolled() {
			s.leaving = true
			s.stop()
			d.held[d.self]--
		}
	}
}

func (c *coordinator) announce(d assignment) {
	if held := d.held[d.self]; held != c.announced {
		c.announced = held
		c.log.Info("delivering from a new share of the shards", "node", d.self, "shards", held, "of", d.shards, "nodes", len(d.nodes))
	}
}

// untilExpiry returns the time until the next membership or lease expires, or renewEvery at most.
func (c *coordinator) untilExpiry(members redisstore.Membership) time.Duration {
	now := c.store.Now()
	next := now.Add(renewEvery)
	for _, lease := range members.Shards {
		next = earlier(next, lease.Until)
	}
	for _, until := range members.Nodes {
		next = earlier(next, until)
	}
	// In a Cluster those times come from several clocks, so one may already seem past.
	return max(next.Sub(now), redisRetryEvery/10)
}

func (c *coordinator) start(ctx context.Context, shard int, lease *redisstore.Lease) {
	polling, stop := context.WithCancel(ctx)
	c.shardStates[shard].stop = stop
	c.pollers.Go(func() {
		defer stop()
		err := newPoller(c.Scheduler, shard, lease).run(polling, func(cause error) { c.stopped <- pollerExit{shard, cause} })
		switch {
		case err == nil:
		case ctx.Err() != nil:
			c.failureOnce.Do(func() { c.failure = err })
		default:
			c.logRedisError("hand over a shard", err)
		}
	})
}

func (c *coordinator) pollerStopped(s pollerExit) {
	c.shardStates[s.shard].stop, c.shardStates[s.shard].leaving = nil, false
	switch {
	case errors.Is(s.cause, redisstore.ErrNewerFormat):
		c.log.Error("gave up a shard", "shard", s.shard, "error", s.cause)
		c.shardStates[s.shard].excludedUntil = time.Now().Add(newerFormatWait)
	case errors.Is(s.cause, redisstore.ErrLeaseLost):
		c.throttled.Warn("lost a shard; its next owner repeats what was in flight", "shard", s.shard, "error", s.cause)
	}
}
