// Package hold keeps items until a fixed delay after their own time, within a fixed amount of memory.
// It knows nothing of RocketMQ.
//
// Items come from logs, such as a broker's queues, that can be read again from any position. The
// buffer has only a [Window] on each log: an item that doesn't fit is dropped, and fetched again
// later. That is why a full buffer loses nothing.
//
// Each window has an equal budget. A window whose budget is too small for its next item waits until
// that item is due, and then queues for any free space, evicting items that are not yet due. If that
// is not enough, it can use the one overflow slot, whose bytes don't count, so that a large item
// needn't wait for the whole buffer to empty.
package hold

import (
	"slices"
	"sync"
	"time"

	"github.com/delayd/delayd/internal/wait"
)

// Size is an amount of buffer space.
type Size struct{ Items, Bytes int }

func (s Size) plus(other Size) Size  { return Size{s.Items + other.Items, s.Bytes + other.Bytes} }
func (s Size) minus(other Size) Size { return Size{s.Items - other.Items, s.Bytes - other.Bytes} }
func (s Size) within(limit Size) bool {
	return s.Items <= limit.Items && s.Bytes <= limit.Bytes
}

// Item is one entry of a log.
type Item[T any] struct {
	Position int64
	// At is when its delay began.
	At    time.Time
	Bytes int
	Value T
}

func (i *Item[T]) size() Size { return Size{1, i.Bytes} }

// Buffer is the space that its windows share. It is safe for concurrent use.
type Buffer[T any] struct {
	limit, windowLimit Size

	mu      sync.Mutex
	delay   time.Duration
	used    Size
	windows []*Window[T]
	// overflow is the one item, if any, whose bytes don't count against the limit.
	overflow *Item[T]
	// starved are the windows that wait for space beyond their budget, in order of arrival.
	starved []*Window[T]
}

// New returns a buffer in which no window's budget exceeds windowLimit. It never holds more items than
// limit, nor more bytes than limit and one item.
func New[T any](limit, windowLimit Size, delay time.Duration) *Buffer[T] {
	return &Buffer[T]{limit: limit, windowLimit: windowLimit, delay: delay}
}

// Open adds a window that starts at a position. An undelayed window's items are due at once.
func (b *Buffer[T]) Open(position int64, undelayed bool) *Window[T] {
	b.mu.Lock()
	defer b.mu.Unlock()
	window := &Window[T]{buffer: b, undelayed: undelayed, next: position, hasSpace: make(chan struct{}, 1), hasItems: make(chan struct{}, 1)}
	b.windows = append(b.windows, window)
	b.rebudget()
	return window
}

// SetDelay changes the delay of every item that has not been taken.
func (b *Buffer[T]) SetDelay(delay time.Duration) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.delay = delay
	b.rebudget()
}

// Delay is the present delay.
func (b *Buffer[T]) Delay() time.Duration {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.delay
}

// Used counts the items that wait, those that have been taken and are not done, and the space that is reserved.
func (b *Buffer[T]) Used() Size {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.overflow != nil {
		return b.used.plus(Size{Bytes: b.overflow.Bytes})
	}
	return b.used
}

// budget is the space that each window may fill without waiting for its items to be due.
func (b *Buffer[T]) budget() Size {
	windows := max(1, len(b.windows))
	return Size{min(b.windowLimit.Items, b.limit.Items/windows), min(b.windowLimit.Bytes, b.limit.Bytes/windows)}
}

// rebudget trims and wakes every window, after a change in their number or in the delay.
func (b *Buffer[T]) rebudget() {
	now := time.Now()
	for _, window := range b.windows {
		window.trim(now)
		window.pausedUntil = time.Time{}
		wait.Wake(window.hasSpace)
		wait.Wake(window.hasItems)
	}
}

// fits reports whether there is free space for one more item.
func (b *Buffer[T]) fits(item Size) bool {
	return b.used.plus(item).within(b.limit)
}

// evictFor drops each window's newest items that aren't due, until the item fits.
func (b *Buffer[T]) evictFor(item Size, now time.Time) {
	for _, window := range b.windows {
		for !b.fits(item) && len(window.waiting) > 0 && window.untilDue(window.waiting[len(window.waiting)-1].At, now) > 0 {
			window.dropLast()
		}
	}
}

func (b *Buffer[T]) wakeStarved() {
	if len(b.starved) > 0 {
		wait.Wake(b.starved[0].hasSpace)
	}
}

func (b *Buffer[T]) stopStarving(window *Window[T]) {
	if i := slices.Index(b.starved, window); i >= 0 {
		b.starved = slices.Delete(b.starved, i, i+1)
		b.wakeStarved()
	}
}

// maxSleep bounds how long a wait can miss a step of the wall clock, which timers don't follow.
const maxSleep = time.Second
