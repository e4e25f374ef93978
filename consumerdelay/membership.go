package consumerdelay

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/delayd/delayd/internal/rocketmq/mqgroup"
	"github.com/delayd/delayd/internal/rocketmq/protocol"
	"github.com/delayd/delayd/internal/wait"
)

const (
	// confirmedFor is how long a member goes on when no broker lists it. After
	// that it stops, because others may have taken its queues.
	confirmedFor = 15 * time.Second
	// lockLifetime is how long a broker keeps a queue's lock that is not renewed.
	lockLifetime = time.Minute
	// warnOfVanishedFor is how long the status warns of a broker that has left. It may be gone for good.
	warnOfVanishedFor = time.Hour
	// maxDeparted bounds the former members whose locks a take-over frees.
	maxDeparted = 64
)

// membership is what a started consumer knows of its group.
type membership struct {
	nameServers []string
	startedAt   time.Time
	members     []string
	// departedAt has the members that left so recently that they may still hold locks.
	departedAt map[string]time.Time
	// vanishedAt has the brokers that left a route while this member read from them.
	vanishedAt          map[brokerTopic]time.Time
	unsaved             map[mqgroup.Queue]unsaved
	joinErr, balanceErr error
}

// brokerTopic is one broker's queues of one topic.
type brokerTopic struct{ topic, broker string }

// unsaved is progress that couldn't be saved when a queue was released, because its broker was down:
// the last offset that was saved, and the one that had been reached.
type unsaved struct{ saved, watermark int64 }

func (c *Consumer) isRouted(b brokerTopic) bool {
	return slices.ContainsFunc(c.brokers.Queues(b.topic), func(q *mqgroup.Queue) bool { return q.BrokerName == b.broker })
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

// isConfirmed reports whether a broker has listed this member in the group recently.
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
	if progress.watermark > progress.saved {
		c.group.unsaved[q] = progress
	} else {
		delete(c.group.unsaved, q)
	}
}

// resumeFrom returns where this member had got to, unless anyone has moved the saved offset since.
func (c *Consumer) resumeFrom(q mqgroup.Queue, saved int64) int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	if progress, ok := c.group.unsaved[q]; ok && progress.saved == saved {
		return progress.watermark
	}
	return saved
}

const (
	joinEvery = 5 * time.Second
	// joinGap is the least time between two heartbeats, however often rejoin is signalled.
	joinGap = 500 * time.Millisecond
	// resolveEvery is how often the resolver is asked for the name servers again.
	resolveEvery = 2 * time.Minute
)

// connect finds the brokers, and joins the group on them.
func (c *Consumer) connect(ctx context.Context) error {
	nameServers := c.settings.nameServers()
	if len(nameServers) == 0 {
		return errors.New("no name server is known; give consumer.WithNameServer, or set NAMESRV_ADDR")
	}
	dialer := c.settings.dialer
	dialer.Answer, dialer.Lost = c.answer, func() { wait.Wake(c.rejoin) }
	brokers, err := mqgroup.New(c.settings.group, c.settings.clientID, nameServers, dialer)
	if err != nil {
		return err
	}
	c.brokers = brokers
	c.mu.Lock()
	c.group = membership{nameServers: nameServers, startedAt: time.Now(), departedAt: map[string]time.Time{}, vanishedAt: map[brokerTopic]time.Time{}, unsaved: map[mqgroup.Queue]unsaved{}}
	c.mu.Unlock()
	if err := c.join(ctx); err != nil {
		brokers.Close()
		return err
	}
	return nil
}

// join looks the routes up, and renews the membership on each of their brokers.
func (c *Consumer) join(ctx context.Context) error {
	var routeErr error
	for _, s := range c.subscribed() {
		// The retry topic has no route until a broker has taken the first member.
		if err := c.brokers.Route(ctx, s.Topic); err != nil && !s.isRetryTopic() {
			routeErr = err
		}
	}
	if routeErr != nil && c.state.Load() == created {
		return routeErr
	}
	return errors.Join(routeErr, c.brokers.Join(ctx, c.filters()))
}

// heartbeatLoop renews the routes and the membership until ctx ends.
func (c *Consumer) heartbeatLoop(ctx context.Context) {
	every := joinGap // Short at first, to find a new group's retry topic soon.
	for resolvedAt := time.Now(); wait.Sleep(ctx, joinGap) && wait.SleepUnless(ctx, every-joinGap, c.rejoin); every = min(2*every, joinEvery) {
		if time.Since(resolvedAt) > resolveEvery {
			c.resolve()
			resolvedAt = time.Now()
		}
		err := c.join(ctx)
		if ctx.Err() != nil {
			return
		}
		c.mu.Lock()
		if err != nil && c.group.joinErr == nil {
			c.log.Warn("can't look a topic up, or join the group; still trying", "error", err)
		}
		c.group.joinErr = err
		c.mu.Unlock()
		wait.Wake(c.rebalance)
		c.learnRetentions(ctx)
	}
}

// resolve switches to the resolver's name servers, if they have changed.
func (c *Consumer) resolve() {
	addrs := c.settings.nameServers()
	if len(addrs) == 0 || slices.Equal(addrs, c.group.nameServers) {
		return
	}
	if err := c.brokers.SetNameServers(addrs); err != nil {
		c.log.Warn("the resolver's new name servers can't be used", "error", err)
		return
	}
	c.group.nameServers = addrs
}

// answer serves the requests that a broker sends to its clients.
func (c *Consumer) answer(request *protocol.Frame) *protocol.Frame {
	switch request.Code {
	case protocol.RequestMembersChanged:
		wait.Wake(c.rebalance)
		return nil
	case protocol.RequestMemberReport:
		report := mqgroup.Report{Offsets: map[mqgroup.Queue]int64{}, Subscriptions: c.filters(), StartedAt: c.group.startedAt, Delay: new(c.buffer.Delay())}
		for _, q := range c.ownQueues() {
			if window := q.window.Load(); window != nil {
				report.Offsets[q.Queue] = window.LowWatermark()
			}
		}
		return report.Frame()
	case protocol.RequestResetOffsets:
		c.log.Warn("a reset of offsets has been ignored; on this broker, stop the group before resetting it", "topic", request.Fields["topic"])
	}
	return &protocol.Frame{Code: protocol.CodeUnsupported, Remark: fmt.Sprintf("consumerdelay does not support request code %d", request.Code)}
}
