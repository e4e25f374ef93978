package consumerdelay

import (
	"context"
	"fmt"
	"maps"
	"slices"
)

// learnRetentions asks each broker whose retention is still unknown how long it keeps messages.
func (c *Consumer) learnRetentions(ctx context.Context) {
	asked, learnt := map[string]bool{}, false
	for _, q := range c.ownQueues() {
		broker := q.host()
		c.mu.Lock()
		_, known := c.retentions[broker]
		c.mu.Unlock()
		if known || asked[broker] {
			continue
		}
		asked[broker] = true
		if retention, err := c.brokers.Retention(ctx, broker); err == nil {
			c.mu.Lock()
			c.retentions[broker], learnt = retention, true
			c.mu.Unlock()
		}
	}
	if learnt {
		c.warnOfRetention()
	}
}

// retentionWarnings warns once the delay is half of a broker's retention, since a backlog adds to it.
func (c *Consumer) retentionWarnings() (warnings []string) {
	delay := c.buffer.Delay()
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, broker := range slices.Sorted(maps.Keys(c.retentions)) {
		if retention := c.retentions[broker]; delay >= retention/2 {
			warnings = append(warnings, fmt.Sprintf(
				"the broker %s deletes messages after %s, whether or not they have been read, and the delay is %s; raise its fileReservedTime", broker, retention, delay))
		}
	}
	return warnings
}

func (c *Consumer) warnOfRetention() {
	for _, warning := range c.retentionWarnings() {
		c.log.Warn("the delay is near a broker's retention", "detail", warning)
	}
}
