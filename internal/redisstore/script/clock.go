package script

import (
	"sync"
	"time"
)

// clock follows Redis's clock by this node's monotonic one. It only decides when to ask: whether a
// message is due is decided in Redis.
type clock struct {
	mu sync.Mutex
	// Redis's clock read at least redis when ours read local.
	redis, local time.Time
}

// observe takes a reading that Redis made between two local times. It keeps the old reading while the
// two are consistent, since a slow reply would otherwise set the clock back.
func (c *clock) observe(reading, sent, received time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.local.IsZero() || c.at(received).Before(reading) || c.at(sent).After(reading) {
		c.redis, c.local = reading, received
	}
}

func (c *clock) now() time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.at(time.Now())
}

func (c *clock) at(local time.Time) time.Time {
	return c.redis.Add(local.Sub(c.local))
}
