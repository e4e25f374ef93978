package faults

import "time"

const (
	// sendTime is the longest that a send may take to reach its destination, on a
	// loaded machine. It usually takes milliseconds.
	sendTime = 5 * time.Second
	// redisTime is the longest that a node waits for Redis, with a claim or with a caller's request.
	redisTime = 5 * time.Second
)

// mayBeUnderWayAt reports whether this copy can come from a claim that was made by the moment.
func (a *Arrival) mayBeUnderWayAt(moment time.Time, faults []Fault) bool {
	return !a.Due.After(moment) && !a.StoredAt.After(thawedBy(moment, faults).Add(redisTime+sendTime))
}

// thawedBy returns when a node can go on with what it was doing at the moment.
// That is later than the moment only if a freeze may have interrupted it.
func thawedBy(moment time.Time, faults []Fault) time.Time {
	thawed := moment
	for _, f := range faults {
		if f.Kind == FreezeNode && f.Start.Before(moment.Add(redisTime+sendTime)) {
			thawed = latest(thawed, f.End)
		}
	}
	return thawed
}

func latest(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
