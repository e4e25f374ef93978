package loadtest

import "time"

// clockBounds brackets what Redis's clock read when the run's stopwatch read zero, as times since the
// Unix epoch. Due times are by Redis's clock and arrivals by the stopwatch, so lateness needs this.
// The stopwatch is monotonic, so this machine's date plays no part.
type clockBounds struct{ earliest, latest time.Duration }

// boundsOf returns what one submit shows. Redis took the message's creation time between the request
// and the answer, and rounded it up to a millisecond.
func boundsOf(sent, answered time.Duration, created time.Time) clockBounds {
	stamp := time.Duration(created.UnixNano())
	return clockBounds{earliest: stamp - time.Millisecond - answered, latest: stamp - sent}
}

// intersect returns what all the readings allow. The masters of a Cluster each have a clock, and if
// those differ, it returns what covers them all.
func intersect(readings []clockBounds) clockBounds {
	all, narrowest := readings[0], readings[0].width()
	for _, r := range readings {
		all = clockBounds{earliest: max(all.earliest, r.earliest), latest: min(all.latest, r.latest)}
		narrowest = min(narrowest, r.width())
	}
	if all.width() < 0 {
		return clockBounds{earliest: all.latest - narrowest, latest: all.earliest + narrowest}
	}
	return all
}

// union allows for a clock that drifted or was set between two measurements.
func (b clockBounds) union(other clockBounds) clockBounds {
	return clockBounds{earliest: min(b.earliest, other.earliest), latest: max(b.latest, other.latest)}
}

func (b clockBounds) width() time.Duration { return b.latest - b.earliest }

func (b clockBounds) middle() time.Time { return time.Unix(0, int64(b.earliest+b.width()/2)) }
