package mqgroup

import (
	"time"

	"github.com/delayd/delayd/internal/rocketmq/protocol"
)

// ClockTolerance is how long after its store time a message may yet be missing from its
// queue, before the broker's clock is taken to be behind. A broker indexes in the background.
const ClockTolerance = 100 * time.Millisecond

// freshFor is how soon a pull must follow the last, for the two to say when a message was stored.
const freshFor = 2 * time.Second

// Clock learns from the pulls of one queue how far its broker's clock is behind ours. No request
// tells a broker's time, but a message that is new in one pull was stored after the one before.
type Clock struct {
	askedAt time.Time
	end     int64
	behind  time.Duration
}

// Note takes the answer to a pull that began at askedAt. It returns what to add to store times:
// zero, unless the broker's clock has been shown to be behind, and then never too little.
func (c *Clock) Note(pulled Pulled, askedAt, now time.Time) time.Duration {
	isMaster := pulled.From == protocol.MasterID // A slave may get a message long after it was stored.
	for _, record := range pulled.Records {
		storedAt := record.StoredAt()
		if isMaster && record.Offset() >= c.end && now.Sub(c.askedAt) < freshFor && c.askedAt.Sub(storedAt) > c.behind+ClockTolerance {
			c.behind = now.Sub(storedAt)
		}
		c.behind = max(0, min(c.behind, now.Sub(storedAt)))
	}
	if isMaster {
		c.askedAt, c.end = askedAt, pulled.End
	}
	return c.behind
}
