package hold

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/delayd/delayd/internal/wait"
)

// Reservation is the space for one fetch, of at most Items items from the position From.
type Reservation struct {
	Size
	From int64
}

// Reserve waits until the window should fetch, and reserves space for up to most items. Unless it
// fails, which it does only with ctx's error, the caller must then call [Window.Fill].
func (w *Window[T]) Reserve(ctx context.Context, most int) (Reservation, error) {
	b := w.buffer
	b.mu.Lock()
	defer b.mu.Unlock()
	defer b.stopStarving(w)
	w.wanted = most
	defer func() { w.wanted = 0 }()
	for ctx.Err() == nil {
		size, sleep := w.grant(most, time.Now())
		if size.Items > 0 {
			w.use(size)
			return Reservation{size, w.next}, nil
		}
		b.mu.Unlock()
		wait.SleepUnless(ctx, min(sleep, maxSleep), w.hasSpace)
		b.mu.Lock()
	}
	return Reservation{}, ctx.Err()
}

// grant returns the space that the window may reserve now, or else how long to wait.
func (w *Window[T]) grant(most int, now time.Time) (Size, time.Duration) {
	b := w.buffer
	if pause := w.pausedUntil.Sub(now); pause > 0 {
		return Size{}, pause
	}
	if count := w.worthFetching(most); count > 0 && len(b.starved) == 0 {
		return Size{count, count * w.nextBytes}, 0
	}
	if sleep := w.untilDue(w.nextAt, now); sleep > 0 || !w.mayExceedBudget() {
		b.stopStarving(w)
		return Size{}, cmp.Or(max(0, sleep), maxSleep)
	}

	if !slices.Contains(b.starved, w) {
		b.starved = append(b.starved, w)
	}
	if b.starved[0] != w {
		return Size{}, maxSleep
	}
	// If the next item's size and time are unknown, the fetch is only to learn them, and evicts nothing.
	oneItem := Size{Items: 1}
	next := oneItem
	if !w.nextAt.IsZero() {
		next.Bytes = w.nextBytes
		b.evictFor(next, now)
	}
	switch {
	case b.fits(next):
		return next, 0
	case b.fits(oneItem) && w.mayOverflow():
		return oneItem, 0
	case b.fits(oneItem):
		b.stopStarving(w) // It lacks only bytes, so others may go first.
	}
	return Size{}, maxSleep
}

// mayExceedBudget lets a window hold one due item beyond its budget, if the cause is a large item or a
// small budget, and not that the window is full.
func (w *Window[T]) mayExceedBudget() bool {
	budget := w.buffer.budget()
	return w.used.Items == 0 || len(w.waiting) == 0 && w.used.Items < budget.Items && w.used.Bytes <= budget.Bytes/2
}

// mayOverflow is false for a window with other items, since finishing those may make space.
func (w *Window[T]) mayOverflow() bool { return w.buffer.overflow == nil && w.used.Items == 0 }

// worthFetching is how many items fit in the window's budget. While it still has items waiting, that
// is zero until half of the budget is free, so that fetches are few and large.
func (w *Window[T]) worthFetching(most int) int {
	b := w.buffer
	count := func(space Size) int { return min(space.Items, space.Bytes/max(1, w.nextBytes)) }
	fit := min(most, count(b.budget().minus(w.used)), count(b.limit.minus(b.used)))
	if len(w.waiting) > 0 && fit < min(most, count(b.budget())/2) {
		return 0
	}
	return fit
}

// Fill ends a fetch, and keeps as many of its items as fit. next is the position after them. After a
// fetch that failed, pass no items, and the reservation's From.
func (w *Window[T]) Fill(space Reservation, items []*Item[T], next int64) {
	b := w.buffer
	b.mu.Lock()
	defer b.mu.Unlock()
	w.free(space.Size)
	if w.closed || w.next != space.From || next == space.From && len(items) == 0 {
		return // Nothing came, or the window has dropped earlier items meanwhile.
	}
	defer wait.Wake(w.hasItems)
	w.next, w.nextAt = next, time.Time{}
	now := time.Now()
	for _, item := range items {
		w.nextBytes = item.Bytes
		if !w.keep(item, now) {
			w.next, w.nextAt = item.Position, item.At
			return
		}
	}
}

func (w *Window[T]) keep(item *Item[T], now time.Time) bool {
	b, size := w.buffer, item.size()
	mayExceed := w.mayExceedBudget() && w.untilDue(item.At, now) <= 0
	switch {
	case b.fits(size) && (mayExceed || w.used.plus(size).within(b.budget())):
	case mayExceed && w.mayOverflow() && b.fits(Size{Items: 1}):
		b.overflow, size.Bytes = item, 0
	default:
		return false
	}
	w.use(size)
	w.waiting = append(w.waiting, item)
	return true
}

// PauseFetching delays the next fetch, after one that found the log's end. The pause ends early if the
// window drops items, or the delay changes.
func (w *Window[T]) PauseFetching(end int64, longest time.Duration) {
	w.buffer.mu.Lock()
	defer w.buffer.mu.Unlock()
	if w.next == end {
		w.pausedUntil = time.Now().Add(longest)
	}
}

// MoveTo drops the items that wait, and goes on from another position.
func (w *Window[T]) MoveTo(position int64) {
	w.buffer.mu.Lock()
	defer w.buffer.mu.Unlock()
	w.dropAll()
	w.next, w.nextAt = position, time.Time{}
}

// trim drops what exceeds the window's budget, except one item that is due.
func (w *Window[T]) trim(now time.Time) {
	for len(w.waiting) > 0 && !w.used.within(w.buffer.budget()) {
		if len(w.waiting) == 1 && w.used.Items <= max(1, w.buffer.budget().Items) && w.untilDue(w.waiting[0].At, now) <= 0 {
			return
		}
		w.dropLast()
	}
}

func (w *Window[T]) dropAll() {
	for len(w.waiting) > 0 {
		w.dropLast()
	}
}

// dropLast forgets the newest waiting item, so that it is fetched again.
func (w *Window[T]) dropLast() {
	last := len(w.waiting) - 1
	item := w.waiting[last]
	w.waiting = slices.Delete(w.waiting, last, last+1)
	w.next, w.nextAt, w.nextBytes = item.Position, item.At, item.Bytes
	w.pausedUntil = time.Time{}
	w.release(item)
	wait.Wake(w.hasSpace)
}
