package scheduler

import (
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/delayd/delayd/internal/redisstore"
	"github.com/delayd/delayd/message"
)

func TestBackoffNeverOverflows(t *testing.T) {
	for _, b := range []backoff{{DefaultRetryMin, DefaultRetryMax}, {time.Millisecond, message.MaxDelay}} {
		for _, failures := range []int{63, 64, 65, 10_000, math.MaxInt} {
			wait := b.wait(failures)
			assert.GreaterOrEqual(t, wait, b.limit/2)
			assert.LessOrEqual(t, wait, b.limit)
		}
	}
}

func TestAFailureCountsOnlyIfItMayBeTheMessagesFault(t *testing.T) {
	policy := retryPolicy{maxFaults: 2, backoff: backoff{time.Second, time.Second}}
	before, last, since := time.Unix(1, 0), time.Unix(2, 0), time.Unix(3, 0)
	most, half := endpointStats{since, 0b110, 0b001}, endpointStats{since, 0b10, 0b01}
	for name, c := range map[string]struct {
		verdict message.Verdict
		past    history
		others  endpointStats
		action  redisstore.Action
		fault   bool
	}{
		"a first failure":        {message.Failed, history{attempt: 1}, most, redisstore.Retry, false},
		"no success since":       {message.Failed, history{9, 1, last}, endpointStats{before, 0b11, 0}, redisstore.Retry, false},
		"only half go":           {message.Failed, history{9, 1, last}, half, redisstore.Retry, false},
		"busy, though others go": {message.Unavailable, history{9, 1, last}, most, redisstore.Retry, false},
		"others go":              {message.Failed, history{2, 0, last}, most, redisstore.Retry, true},
		"others go, once more":   {message.Failed, history{3, 1, last}, most, redisstore.Bury, true},
	} {
		s := policy.decide(message.Outcome{Verdict: c.verdict}, c.past, c.others)
		assert.Equal(t, c.action, s.Action, name)
		assert.Equal(t, c.fault, s.Fault, name)
	}
}
