package loadtest

import "time"

// origin brackets what Redis's clock, which due times are by, read when the run's
// stopwatch read zero. The stopwatch is monotonic, so this machine's date plays no part.
type origin struct{ earliest, latest time.Time }

// reading is what one submit shows: Redis stamped it between its request and
// its answer, and rounded up to a millisecond.
func reading(sent, answered time.Duration, created time.Time) origin {
	return origin{earliest: created.Add(-time.Millisecond - answered), latest: created.Add(-sent)}
}

// agree returns what all the readings allow. The masters of a Cluster each have a
// clock, and if those differ, it returns what covers them all.
func agree(readings []origin) origin {
	all, narrowest := readings[0], readings[0].width()
	for _, r := range readings {
		all = origin{earliest: later(all.earliest, r.earliest), latest: earlier(all.latest, r.latest)}
		narrowest = min(narrowest, r.width())
	}
	if all.width() < 0 {
		return origin{earliest: all.latest.Add(-narrowest), latest: all.earliest.Add(narrowest)}
	}
	return all
}

// cover allows for a clock that drifted or was set between two measurements.
func (o origin) cover(other origin) origin {
	return origin{earliest: earlier(o.earliest, other.earliest), latest: later(o.latest, other.latest)}
}

func (o origin) width() time.Duration { return o.latest.Sub(o.earliest) }

func (o origin) middle() time.Time { return o.earliest.Add(o.width() / 2) }

func earlier(a, b time.Time) time.Time {
	if a.Before(b) {
		return a
	}
	return b
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
