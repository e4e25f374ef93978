package hold

import (
	"context"
	"slices"
	"time"

	"github.com/delayd/delayd/internal/wait"
)

// Window is the part of one log that is in a buffer. One goroutine fills it, with Reserve, Fill,
// PauseFetching and MoveTo, and one empties it, with Await and Take. Any may call the other methods.
type Window[T any] struct {
	buffer            *Buffer[T]
	undelayed, closed bool
	// These wake Reserve and Await.
	hasSpace, hasItems chan struct{}

	// taken have been given to the caller, and waiting come after them. next is the position to fetch from.
	taken, waiting []*Item[T]
	next           int64
	// nextAt is the time of the item at next, if that has been fetched and dropped.
	nextAt time.Time
	// nextBytes is its size, or else that of the item before it, as a guess.
	nextBytes int
	used      Size
	// wanted is how many items a Reserve is waiting to fetch.
	wanted      int
	pausedUntil time.Time
}

// untilDue is the time left before an item is due. An unknown time counts as due.
func (w *Window[T]) untilDue(at, now time.Time) time.Duration {
	if w.undelayed || at.IsZero() {
		return 0
	}
	return at.Add(w.buffer.delay).Sub(now)
}

func (w *Window[T]) use(size Size) {
	w.used, w.buffer.used = w.used.plus(size), w.buffer.used.plus(size)
}

func (w *Window[T]) free(size Size) {
	w.used, w.buffer.used = w.used.minus(size), w.buffer.used.minus(size)
	w.buffer.wakeStarved()
}

func (w *Window[T]) release(item *Item[T]) {
	b := w.buffer
	if item != b.overflow {
		w.free(item.size())
		return
	}
	b.overflow = nil
	w.free(Size{Items: 1})
	for _, window := range b.windows {
		wait.Wake(window.hasSpace)
	}
}

// Await returns nil once an item is due, or ctx's error.
func (w *Window[T]) Await(ctx context.Context) error {
	for ctx.Err() == nil {
		sleep := maxSleep
		w.buffer.mu.Lock()
		if len(w.waiting) > 0 {
			sleep = w.untilDue(w.waiting[0].At, time.Now())
		}
		w.buffer.mu.Unlock()
		if sleep <= 0 {
			return nil
		}
		wait.SleepUnless(ctx, min(sleep, maxSleep), w.hasItems)
	}
	return ctx.Err()
}

// Take returns the first items that are due, up to most. They keep their space, and hold back the low
// watermark, until they are [Window.Done].
func (w *Window[T]) Take(most int) []*Item[T] {
	w.buffer.mu.Lock()
	defer w.buffer.mu.Unlock()
	count := w.countDue(most, time.Now())
	items := slices.Clone(w.waiting[:count])
	clear(w.waiting[:count])
	w.taken, w.waiting = append(w.taken, items...), w.waiting[count:]
	if len(w.waiting) == 0 {
		wait.Wake(w.hasSpace)
	}
	return items
}

func (w *Window[T]) countDue(most int, now time.Time) (count int) {
	for count < min(most, len(w.waiting)) && w.untilDue(w.waiting[count].At, now) <= 0 {
		count++
	}
	return count
}

// Done frees items that were taken. It works on a closed window too.
func (w *Window[T]) Done(items ...*Item[T]) {
	w.buffer.mu.Lock()
	defer w.buffer.mu.Unlock()
	for _, item := range items {
		if i := slices.Index(w.taken, item); i >= 0 {
			w.taken = slices.Delete(w.taken, i, i+1)
			w.release(item)
		}
	}
	if len(w.waiting) == 0 || w.wanted > 0 && w.worthFetching(w.wanted) > 0 {
		wait.Wake(w.hasSpace)
	}
}

// Holds reports whether the item at a position has been taken, and is not done.
func (w *Window[T]) Holds(position int64) bool {
	w.buffer.mu.Lock()
	defer w.buffer.mu.Unlock()
	return slices.ContainsFunc(w.taken, func(item *Item[T]) bool { return item.Position == position })
}

// LowWatermark is the position before which every item is done: the offset that is safe to commit.
func (w *Window[T]) LowWatermark() int64 {
	w.buffer.mu.Lock()
	defer w.buffer.mu.Unlock()
	lowest := w.next
	if len(w.waiting) > 0 {
		lowest = w.waiting[0].Position
	}
	for _, item := range w.taken { // not only the first: the window may have moved back
		lowest = min(lowest, item.Position)
	}
	return lowest
}

// State is a window at one moment.
type State struct {
	// Taken items are with the caller, and not yet done. Due ones could be taken, and Held ones are not due.
	Taken, Due, Held int
	// Next is the first position that is not in the buffer.
	Next int64
	// NextIsHeld says that the items from Next on are known not to be due.
	NextIsHeld bool
	// Late is how long the first item that has not been taken has been due, if its time is known.
	Late time.Duration
}

// Waiting counts the items that have not been taken.
func (s State) Waiting() int { return s.Due + s.Held }

// State returns a snapshot.
func (w *Window[T]) State() State {
	w.buffer.mu.Lock()
	defer w.buffer.mu.Unlock()
	now := time.Now()
	due := w.countDue(len(w.waiting), now)
	s := State{Taken: len(w.taken), Due: due, Held: len(w.waiting) - due, Next: w.next}
	s.NextIsHeld = s.Held > 0 || w.untilDue(w.nextAt, now) > 0
	firstAt := w.nextAt
	if len(w.waiting) > 0 {
		firstAt = w.waiting[0].At
	}
	s.Late = max(0, -w.untilDue(firstAt, now))
	if w.undelayed && !firstAt.IsZero() {
		s.Late = max(0, now.Sub(firstAt))
	}
	return s
}

// Close gives the window's budget to the others. Its low watermark stays where it is.
func (w *Window[T]) Close() {
	b := w.buffer
	b.mu.Lock()
	defer b.mu.Unlock()
	w.dropAll()
	w.closed = true
	b.windows = slices.DeleteFunc(b.windows, func(other *Window[T]) bool { return other == w })
	b.rebudget()
}
