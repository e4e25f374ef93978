package mqgroup

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/delayd/delayd/internal/rocketmq/protocol"
)

func TestABrokersClockIsBehindOnlyIfAMessageIsOlderThanAPullThatLackedIt(t *testing.T) {
	const ms = time.Millisecond
	start := time.UnixMilli(1798761600000)
	var c ClockSkew
	offset := int64(0)
	// pull takes 10 ms, and finds one new message.
	pull := func(asked, stored time.Duration, from int64) time.Duration {
		head, tail := (&protocol.StoredMessage{Offset: offset, StoredAt: start.Add(stored)}).Encode()
		offset++
		return c.Observe(Pulled{Records: []Record{append(head, tail...)}, End: offset, From: from}, start.Add(asked), start.Add(asked+10*ms))
	}
	assert.Zero(t, pull(0, -time.Hour, 0), "a backlog")
	assert.Zero(t, pull(1000*ms, -50*ms, 0), "indexed a little late")
	assert.Zero(t, pull(1500*ms, 0, 1), "copied to a slave late")
	assert.Equal(t, 2510*ms, pull(2000*ms, -500*ms, 0), "stored at 1.5 s, by a clock that is 2 s behind")
	assert.Equal(t, 2020*ms, pull(3000*ms, 990*ms, 0), "a message that is found sooner tells it more closely")
	assert.Equal(t, 15*ms, pull(4000*ms, 3995*ms, 0), "the clock has been set")
}
