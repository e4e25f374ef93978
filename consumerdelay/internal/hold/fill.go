package hold

import (
	"cmp"
	"context"
	"slices"
	"time"
)

// Room is reserved for one fetch, of at most Items items from a position.
type Room struct {
	Size
	From int64
}

// Reserve waits until the lane should fetch, and returns room for up to most
// items. Unless it fails, with ctx's error, [Lane.Fill] must follow.
func (l *Lane[T]) Reserve(ctx context.Context, most int) (Room, error) {
	b := l.buffer
	b.mu.Lock()
	defer b.mu.Unlock()
	defer b.stopStarving(l)
	l.wanted = most
	defer func() { l.wanted = 0 }()
	for ctx.Err() == nil {
		size, wait := l.grant(most, time.Now())
		if size.Items > 0 {
			l.use(size)
			return Room{size, l.next}, nil
		}
		b.mu.Unlock()
		l.hasRoom.await(ctx, wait)
		b.mu.Lock()
	}
	return Room{}, ctx.Err()
}

// grant returns the room that the lane may have now, or else how long that can't change by itself.
func (l *Lane[T]) grant(most int, now time.Time) (Size, time.Duration) {
	b := l.buffer
	if rest := l.restUntil.Sub(now); rest > 0 {
		return Size{}, rest
	}
	if count := l.worthFetching(most); count > 0 && len(b.starved) == 0 {
		return Size{count, count * l.nextBytes}, 0
	}
	if wait := l.until(l.nextAt, now); wait > 0 || !l.mayExceedShare() {
		b.stopStarving(l)
		return Size{}, cmp.Or(max(0, wait), maxSleep)
	}

	if !slices.Contains(b.starved, l) {
		b.starved = append(b.starved, l)
	}
	if b.starved[0] != l {
		return Size{}, maxSleep
	}
	place := Size{Items: 1}
	next := place // An item that has not been seen is only looked at, which is no reason to push others out.
	if !l.nextAt.IsZero() {
		next.Bytes = l.nextBytes
		b.makeWay(next, now)
	}
	switch {
	case b.fits(next):
		return next, 0
	case b.fits(place) && l.mayHaveSpare():
		return place, 0
	case b.fits(place):
		b.stopStarving(l) // Others need not wait with it for bytes.
	}
	return Size{}, maxSleep
}

// mayExceedShare lets a lane have one due item that its share has no room for,
// if that is because the item is large or the share small, and not because the lane is full.
func (l *Lane[T]) mayExceedShare() bool {
	share := l.buffer.share()
	return l.used.Items == 0 || len(l.waiting) == 0 && l.used.Items < share.Items && l.used.Bytes <= share.Bytes/2
}

// mayHaveSpare is false for a lane that has other items, since one of those may be holding it up.
func (l *Lane[T]) mayHaveSpare() bool { return l.buffer.spare == nil && l.used.Items == 0 }

// worthFetching is how many items fit in the lane's share. While others wait, it
// is zero until half of the share is free, so that fetches are few and large.
func (l *Lane[T]) worthFetching(most int) int {
	b := l.buffer
	count := func(room Size) int { return min(room.Items, room.Bytes/max(1, l.nextBytes)) }
	fit := min(most, count(b.share().minus(l.used)), count(b.limit.minus(b.used)))
	if len(l.waiting) > 0 && fit < min(most, count(b.share())/2) {
		return 0
	}
	return fit
}

// Fill ends a fetch, which found the items and should go on from next. One that
// failed gives no items, and room.From. The lane keeps as many as it can.
func (l *Lane[T]) Fill(room Room, items []*Item[T], next int64) {
	b := l.buffer
	b.mu.Lock()
	defer b.mu.Unlock()
	l.free(room.Size)
	if l.closed || l.next != room.From || next == room.From && len(items) == 0 {
		return // Nothing came, or the lane has let go of earlier items meanwhile.
	}
	defer l.hasItems.raise()
	l.next, l.nextAt = next, time.Time{}
	now := time.Now()
	for _, item := range items {
		l.nextBytes = item.Bytes
		if !l.keep(item, now) {
			l.next, l.nextAt = item.Position, item.At
			return
		}
	}
}

func (l *Lane[T]) keep(item *Item[T], now time.Time) bool {
	b, size := l.buffer, item.size()
	mayExceed := l.mayExceedShare() && l.until(item.At, now) <= 0
	switch {
	case b.fits(size) && (mayExceed || l.used.plus(size).within(b.share())):
	case mayExceed && l.mayHaveSpare() && b.fits(Size{Items: 1}):
		b.spare, size.Bytes = item, 0
	default:
		return false
	}
	l.use(size)
	l.waiting = append(l.waiting, item)
	return true
}

// Rest puts off the next fetch, after one that found the log to end at a
// position. The rest is over if the lane lets items go, or the delay changes.
func (l *Lane[T]) Rest(end int64, longest time.Duration) {
	l.buffer.mu.Lock()
	defer l.buffer.mu.Unlock()
	if l.next == end {
		l.restUntil = time.Now().Add(longest)
	}
}

// MoveTo lets go of the items that wait, and goes on from another position.
func (l *Lane[T]) MoveTo(position int64) {
	l.buffer.mu.Lock()
	defer l.buffer.mu.Unlock()
	l.dropAll()
	l.next, l.nextAt = position, time.Time{}
}

// trim lets go of what exceeds the lane's share, but for one item that is due.
func (l *Lane[T]) trim(now time.Time) {
	for len(l.waiting) > 0 && !l.used.within(l.buffer.share()) {
		if len(l.waiting) == 1 && l.used.Items <= max(1, l.buffer.share().Items) && l.until(l.waiting[0].At, now) <= 0 {
			return
		}
		l.dropLast()
	}
}

func (l *Lane[T]) dropAll() {
	for len(l.waiting) > 0 {
		l.dropLast()
	}
}

func (l *Lane[T]) dropLast() {
	last := len(l.waiting) - 1
	item := l.waiting[last]
	l.waiting = slices.Delete(l.waiting, last, last+1)
	l.next, l.nextAt, l.nextBytes = item.Position, item.At, item.Bytes
	l.restUntil = time.Time{}
	l.release(item)
	l.hasRoom.raise()
}
