package redisstore

import (
	"maps"
	"slices"

	"github.com/delayd/delayd/internal/observe/tracecontext"
)

// PropertyStoredMs is the property in which a relay says when the broker stored
// the producer's request, in Unix milliseconds.
const PropertyStoredMs = "RELAY_STORED_MS"

// retrySlackMs is how far apart two tries may put a time that the caller works out
// for each. It covers a rounding to seconds, and a try that was slow on its way.
const retrySlackMs = 2000

// hasPayloadOf reports whether two records carry the same. It leaves out what a
// way in adds to each try, and the room, which may be that of the node that took it.
func (r *record) hasPayloadOf(other *record) bool {
	return r.bodyDigest() == other.bodyDigest() && r.Tag == other.Tag && slices.Equal(r.Keys, other.Keys) &&
		r.Flag == other.Flag && r.TTL == other.TTL && maps.Equal(r.lastingProperties(), other.lastingProperties())
}

func (r *record) lastingProperties() map[string]string {
	properties := maps.Clone(r.Properties)
	for _, name := range [...]string{tracecontext.ParentProperty, tracecontext.StateProperty, PropertyStoredMs} {
		delete(properties, name)
	}
	return properties
}

// timing is when a message was asked for, and the due time that was asked for.
type timing struct {
	askedMs, dueMs int64
}

func (t timing) delayMs() int64 { return t.dueMs - t.askedMs }

// firstTiming is that of the submit that made the record, however it was rescheduled since.
func (r *record) firstTiming() timing {
	if r.rescheduled {
		return timing{r.createdMs, r.firstDueMs}
	}
	return timing{r.createdMs, r.dueMs}
}

// couldRepeat reports whether one caller could have asked for both timings, in two tries.
// isDelay says whether t was given as a delay, or else as an instant.
func (t timing) couldRepeat(first timing, isDelay bool) bool {
	if t.askedMs < first.askedMs {
		t, first = first, t // A relay can read a retry before the first try.
	}
	laterMs, longerMs := t.dueMs-first.dueMs, t.delayMs()-first.delayMs()
	switch {
	case laterMs == 0:
		return true
	case isDelay:
		// The same delay, or what is left until the same deadline.
		return longerMs == 0 || longerMs < 0 && t.askedMs < first.dueMs && isWithinSlack(laterMs)
	default:
		// The caller's clock plus the same delay.
		return laterMs > 0 && first.delayMs() >= -retrySlackMs && isWithinSlack(longerMs)
	}
}

func isWithinSlack(ms int64) bool { return -retrySlackMs <= ms && ms <= retrySlackMs }
