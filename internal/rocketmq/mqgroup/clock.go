package mqgroup

import (
	"time"

	"github.com/delayd/delayd/internal/rocketmq/protocol"
)

// ClockTolerance is how long a stored message may stay invisible to pulls, since a broker indexes in
// the background. Only a longer gap counts as evidence that the broker's clock is behind.
const ClockTolerance = 100 * time.Millisecond

// maxPullGap is how close two pulls must be to say when a message between them was stored.
const maxPullGap = 2 * time.Second

// ClockSkew estimates how far a broker's clock is behind ours, so that a delay that counts from a
// store time doesn't end early. No request tells a broker's time. But a message that is new in one
// pull of a queue was stored after the pull before, whatever its store time says.
type ClockSkew struct {
	askedAt time.Time
	end     int64
	behind  time.Duration
}

// Observe takes the response to a pull that began at askedAt, and returns what to add to store times.
// That is zero until the broker's clock is shown to be behind, and then errs on the high side.
func (c *ClockSkew) Observe(pulled Pulled, askedAt, now time.Time) time.Duration {
	isMaster := pulled.From == protocol.MasterID // A slave may get a message long after it was stored.
	for _, record := range pulled.Records {
		storedAt := record.StoredAt()
		if isMaster && record.Offset() >= c.end && now.Sub(c.askedAt) < maxPullGap && c.askedAt.Sub(storedAt) > c.behind+ClockTolerance {
			c.behind = now.Sub(storedAt)
		}
		c.behind = max(0, min(c.behind, now.Sub(storedAt)))
	}
	if isMaster {
		c.askedAt, c.end = askedAt, pulled.End
	}
	return c.behind
}
