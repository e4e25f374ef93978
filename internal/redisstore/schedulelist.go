package redisstore

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/delayd/delayd/message"
)

const (
	// maxSchedulesRead is how many one script reads, not knowing their size.
	maxSchedulesRead = 32
	// maxSchedulePageBytes ends a page of schedules that have large bodies.
	maxSchedulePageBytes = 4 << 20
	// maxHiddenScheduleBytes is how much of other topics' schedules one call reads past: about 8,000 small ones.
	maxHiddenScheduleBytes = 8 << 20
	// minSchedulesScanned keeps a small page from passing hidden schedules a few at a time.
	minSchedulesScanned = 256
)

// Schedules returns up to limit schedules by name, and the cursor to go on from. A
// cursor is empty at the start and at the end. A page may be short before the end.
func (s View) Schedules(ctx context.Context, cursor string, limit int) (page []*Schedule, next string, err error) {
	if limit < 1 || limit > message.MaxPageSize {
		return nil, "", &message.InvalidError{Field: "limit", Detail: fmt.Sprintf("%d is out of range; use 1 to %d", limit, message.MaxPageSize)}
	}
	after, err := s.nameInCursor(ctx, cursor)
	if err != nil {
		return nil, "", err
	}
	list := s.storedSchedules
	if !s.scope.IsAll() {
		list = s.schedulesInScope
	}
	page, next, err = list(ctx, after, limit)
	for i, sc := range page {
		page[i], _ = sc.asRead()
	}
	return page, next, err
}

// schedulesInScope reads past hidden schedules, so that a page and its cursor are
// as they would be without them. Only past very many does it stop, with an encrypted cursor.
func (s View) schedulesInScope(ctx context.Context, after string, limit int) (page []*Schedule, next string, err error) {
	pageBytes, hiddenBytes := 0, 0
	for hiddenBytes < maxHiddenScheduleBytes {
		var stored []*Schedule
		if stored, after, err = s.storedSchedules(ctx, after, max(limit+1, minSchedulesScanned)); err != nil {
			return nil, "", err
		}
		for _, sc := range stored {
			switch {
			case !s.scope.Contains(sc.Message.Topic):
				hiddenBytes += sc.roughBytes()
			case len(page) == limit || pageBytes >= maxSchedulePageBytes:
				return page, page[len(page)-1].Name, nil
			default:
				page, pageBytes = append(page, sc), pageBytes+sc.roughBytes()
			}
		}
		if after == "" {
			return page, "", nil
		}
	}
	next, err = s.encryptCursor(ctx, after)
	return page, next, err
}

// roughBytes is about the size of the schedule's record.
func (sc *Schedule) roughBytes() int {
	const otherFieldsBytes = 1 << 10
	size := otherFieldsBytes + len(sc.Message.Body) + len(sc.Message.Keys)*message.MaxKeyBytes
	for name, value := range sc.Message.Properties {
		size += len(name) + len(value)
	}
	return size
}

// storedSchedules returns a page of every topic's schedules, and the name to go on after.
func (s *Store) storedSchedules(ctx context.Context, after string, limit int) (page []*Schedule, next string, err error) {
	listings := s.onEachShard(s.scripts.listSchedules, "", after, limit+1)
	if err := s.run(ctx, listings); err != nil {
		return nil, "", err
	}
	placesOf := map[string][]place{}
	for _, listing := range listings {
		for _, name := range listing.answer.texts {
			placesOf[name] = append(placesOf[name], place{name, listing.shard})
		}
	}
	names, size := slices.Sorted(maps.Keys(placesOf)), 0
	for chunk := range slices.Chunk(names[:min(limit, len(names))], maxSchedulesRead) {
		var places []place
		for _, name := range chunk {
			places = append(places, placesOf[name]...)
		}
		found, err := s.readSchedules(ctx, s.scripts.readSchedule, places)
		if err != nil {
			return nil, "", err
		}
		for _, name := range chunk {
			if copies := found.copies[name]; len(copies) > 0 {
				page = append(page, copies[0])
			}
		}
		if next, size = chunk[len(chunk)-1], size+found.sizeBytes; size >= maxSchedulePageBytes {
			break
		}
	}
	if len(names) > 0 && next == names[len(names)-1] {
		next = ""
	}
	return page, next, nil
}
