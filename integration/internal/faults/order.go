package faults

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

// position is what is certain about a message's position among those of its order key.
type position struct {
	*lifecycle
	first *Arrival
	// It took its place no sooner than from, and no later than by.
	from, by time.Time
	// inBatch is its submit, if that is what placed it.
	inBatch *Call
}

// positionOf reports false if no call asked for the message's due time, which breaks another rule.
func positionOf(l *lifecycle) (position, bool) {
	s := position{lifecycle: l, first: l.arrivals[0]}
	setters := l.setters(s.first.Due)
	for _, c := range setters {
		if s.from.IsZero() || c.Start.Before(s.from) {
			s.from = c.Start
		}
		by := c.End
		if c.At.IsZero() {
			by = s.first.Due.Add(-c.Delay) // The due time tells when the delay began.
		} else if c.Outcome == Unknown {
			by = s.first.StoredAt.Add(time.Millisecond)
		}
		s.by = latest(s.by, by)
	}
	if len(setters) == 1 && setters[0] == l.origin && l.createdBy(Submit) {
		s.inBatch = l.origin
	}
	return s, len(setters) > 0
}

// precedes reports whether s must arrive before other. A message that is given a time in
// the past need not precede one that may have been sent before it was stored.
func (s position) precedes(other position) bool {
	sameBatch := s.inBatch != nil && other.inBatch != nil && s.inBatch.Batch == other.inBatch.Batch
	placedFirst := s.by.Before(other.from) || sameBatch && s.inBatch.Place < other.inBatch.Place
	if s.first.Due.Equal(other.first.Due) {
		return placedFirst
	}
	return s.first.Due.Before(other.first.Due) && (placedFirst || s.by.Before(other.first.Due))
}

// checkOrder also counts the messages that had to follow the one before them, and did.
func checkOrder(lifecycles []*lifecycle) (found []Violation, inOrder int) {
	for _, line := range arrivalsByKey(lifecycles) {
		// latestDue is the latest due time among the messages up to each place.
		latestDue := make([]time.Time, len(line))
		for i, s := range line {
			latestDue[i] = latest(latestDue[max(i-1, 0)], s.first.Due)
			if i > 0 && line[i-1].precedes(s) {
				inOrder++
			}
			if s.first.Queue != line[0].first.Queue {
				found = append(found, Violation{KeyOrder, []Name{line[0].name, s.name}, "one key is on two queues"})
				break
			}
			for j := i - 1; j >= 0 && !latestDue[j].Before(s.first.Due); j-- {
				if s.precedes(line[j]) {
					found = append(found, Violation{KeyOrder, []Name{s.name, line[j].name}, fmt.Sprintf("%s overtook %s", line[j].name, s.name)})
					break
				}
			}
		}
	}
	return found, inOrder
}

// arrivalsByKey returns the first arrivals of each topic and key, in the order of their queue. For a
// message of the gateway, the queue is the key. It leaves replaced versions out: nothing waits for the last attempt of one that was under way.
func arrivalsByKey(lifecycles []*lifecycle) (lines [][]position) {
	type lineKey struct {
		topic, key string
		queue      Queue
	}
	places := map[lineKey]int{}
	for _, l := range lifecycles {
		if l.origin == nil || l.origin.Content.Key == "" && !l.byGateway() || len(l.arrivals) == 0 || l.mayBeDisplaced() {
			continue
		}
		key := lineKey{topic: l.origin.Content.Topic, key: l.origin.Content.Key}
		if l.byGateway() {
			key.queue = l.arrivals[0].Queue
		}
		if _, known := places[key]; !known {
			places[key], lines = len(lines), append(lines, nil)
		}
		if s, ok := positionOf(l); ok {
			lines[places[key]] = append(lines[places[key]], s)
		}
	}
	for _, line := range lines {
		slices.SortFunc(line, func(a, b position) int { return cmp.Compare(a.first.Offset, b.first.Offset) })
	}
	return lines
}
