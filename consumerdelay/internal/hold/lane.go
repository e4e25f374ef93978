package hold

import (
	"context"
	"slices"
	"time"
)

// Lane is a buffer's window on one log. One goroutine fills it, with Reserve,
// Fill, Rest and MoveTo, and one empties it, with Await and Take. Any may call the rest.
type Lane[T any] struct {
	buffer            *Buffer[T]
	immediate, closed bool
	hasRoom, hasItems signal

	// taken and waiting are in the log's order, and next is the position after them.
	taken, waiting []*Item[T]
	next           int64
	// nextAt is the time of the item at next, if that has been seen and let go.
	nextAt time.Time
	// nextBytes is its size, or else that of the item before it, as a guess.
	nextBytes int
	used      Size
	// wanted is how many items a Reserve is waiting to fetch.
	wanted int
	// restUntil puts off the next fetch from the end of the log.
	restUntil time.Time
}

// until is the time left before an item is due. An unknown time counts as due.
func (l *Lane[T]) until(at, now time.Time) time.Duration {
	if l.immediate || at.IsZero() {
		return 0
	}
	return at.Add(l.buffer.delay).Sub(now)
}

func (l *Lane[T]) use(size Size) {
	l.used, l.buffer.used = l.used.plus(size), l.buffer.used.plus(size)
}

func (l *Lane[T]) free(size Size) {
	l.used, l.buffer.used = l.used.minus(size), l.buffer.used.minus(size)
	l.buffer.wakeStarved()
}

func (l *Lane[T]) release(item *Item[T]) {
	b := l.buffer
	if item != b.spare {
		l.free(item.size())
		return
	}
	b.spare = nil
	l.free(Size{Items: 1})
	for _, lane := range b.lanes {
		lane.hasRoom.raise()
	}
}

// Await returns nil once an item is due, or ctx's error.
func (l *Lane[T]) Await(ctx context.Context) error {
	for ctx.Err() == nil {
		wait := maxSleep
		l.buffer.mu.Lock()
		if len(l.waiting) > 0 {
			wait = l.until(l.waiting[0].At, time.Now())
		}
		l.buffer.mu.Unlock()
		if wait <= 0 {
			return nil
		}
		l.hasItems.await(ctx, wait)
	}
	return ctx.Err()
}

// Take returns the first items, up to most, as far as they are due. They keep
// their room, and hold the floor, until they are [Lane.Done].
func (l *Lane[T]) Take(most int) []*Item[T] {
	l.buffer.mu.Lock()
	defer l.buffer.mu.Unlock()
	count := l.countDue(most, time.Now())
	items := slices.Clone(l.waiting[:count])
	clear(l.waiting[:count])
	l.taken, l.waiting = append(l.taken, items...), l.waiting[count:]
	if len(l.waiting) == 0 {
		l.hasRoom.raise()
	}
	return items
}

func (l *Lane[T]) countDue(most int, now time.Time) (count int) {
	for count < min(most, len(l.waiting)) && l.until(l.waiting[count].At, now) <= 0 {
		count++
	}
	return count
}

// Done gives up items that were taken. It works on a closed lane too.
func (l *Lane[T]) Done(items ...*Item[T]) {
	l.buffer.mu.Lock()
	defer l.buffer.mu.Unlock()
	for _, item := range items {
		if i := slices.Index(l.taken, item); i >= 0 {
			l.taken = slices.Delete(l.taken, i, i+1)
			l.release(item)
		}
	}
	if len(l.waiting) == 0 || l.wanted > 0 && l.worthFetching(l.wanted) > 0 {
		l.hasRoom.raise()
	}
}

// Holds reports whether the item at a position has been taken, and is not done.
func (l *Lane[T]) Holds(position int64) bool {
	l.buffer.mu.Lock()
	defer l.buffer.mu.Unlock()
	return slices.ContainsFunc(l.taken, func(item *Item[T]) bool { return item.Position == position })
}

// Floor is the position before which every item is done.
func (l *Lane[T]) Floor() int64 {
	l.buffer.mu.Lock()
	defer l.buffer.mu.Unlock()
	floor := l.next
	if len(l.waiting) > 0 {
		floor = l.waiting[0].Position
	}
	for _, item := range l.taken { // not only the first: the lane may have moved back
		floor = min(floor, item.Position)
	}
	return floor
}

// State is a lane at one moment.
type State struct {
	// Taken are not yet done. Due and Fresh wait, and the first kind could be taken.
	Taken, Due, Fresh int
	// Next is the first position that is not in the buffer.
	Next int64
	// FreshAhead says that the items from Next on are known not to be due.
	FreshAhead bool
	// Late is how long the first item that has not been taken has been due, if its time is known.
	Late time.Duration
}

// Waiting counts the items that have not been taken.
func (s State) Waiting() int { return s.Due + s.Fresh }

// State describes the lane.
func (l *Lane[T]) State() State {
	l.buffer.mu.Lock()
	defer l.buffer.mu.Unlock()
	now := time.Now()
	due := l.countDue(len(l.waiting), now)
	s := State{Taken: len(l.taken), Due: due, Fresh: len(l.waiting) - due, Next: l.next}
	s.FreshAhead = s.Fresh > 0 || l.until(l.nextAt, now) > 0
	firstAt := l.nextAt
	if len(l.waiting) > 0 {
		firstAt = l.waiting[0].At
	}
	if s.Late = max(0, -l.until(firstAt, now)); l.immediate && !firstAt.IsZero() {
		s.Late = max(0, now.Sub(firstAt))
	}
	return s
}

// Close gives the lane's share to the others. Its floor stays where it is.
func (l *Lane[T]) Close() {
	b := l.buffer
	b.mu.Lock()
	defer b.mu.Unlock()
	l.dropAll()
	l.closed = true
	b.lanes = slices.DeleteFunc(b.lanes, func(other *Lane[T]) bool { return other == l })
	b.reshare()
}
