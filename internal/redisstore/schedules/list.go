package schedules

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/delayd/delayd/internal/redisstore/connect"
	"github.com/delayd/delayd/internal/redisstore/record"
	"github.com/delayd/delayd/message"
)

const (
	// maxPageBytes ends a page of schedules that have large bodies.
	maxPageBytes = 4 << 20
	// maxHiddenBytes is how much of the schedules outside its scope one call reads past: about 8,000 small ones.
	maxHiddenBytes = 8 << 20
	// minScanned keeps a small page from passing hidden schedules a few at a time.
	minScanned = 256
	// overheadBytes is about the size of a stored schedule without its message.
	overheadBytes = 1 << 10
)

// Schedules returns up to limit schedules by name, and the cursor to go on from. A
// cursor is empty at the start and at the end. A page may be short before the end.
func (e Editor) Schedules(ctx context.Context, cursor string, limit int) (page []*record.Schedule, next string, err error) {
	if limit < 1 || limit > message.MaxPageSize {
		return nil, "", &message.InvalidError{Field: "limit", Detail: fmt.Sprintf("%d is out of range; use 1 to %d", limit, message.MaxPageSize)}
	}
	after, err := e.table.nameInCursor(ctx, cursor)
	if err != nil {
		return nil, "", err
	}
	list := e.table.Page
	if !e.scope.IsAll() {
		list = e.pageInScope
	}
	page, next, err = list(ctx, after, limit)
	for i, sc := range page {
		page[i], _ = splitFutureTicks(sc)
	}
	return page, next, err
}

// pageInScope reads past hidden schedules, so that a page and its cursor are as they
// would be without them. Only past very many does it stop, with an encrypted cursor.
func (e Editor) pageInScope(ctx context.Context, after string, limit int) (page []*record.Schedule, next string, err error) {
	pageBytes, hiddenBytes := 0, 0
	for hiddenBytes < maxHiddenBytes {
		var stored []*record.Schedule
		if stored, after, err = e.table.Page(ctx, after, max(limit+1, minScanned)); err != nil {
			return nil, "", err
		}
		for _, sc := range stored {
			switch size := overheadBytes + record.RoughBytes(&sc.Message); {
			case !e.scope.Contains(sc.Message.Topic):
				hiddenBytes += size
			case len(page) == limit || pageBytes >= maxPageBytes:
				return page, page[len(page)-1].Name, nil
			default:
				page, pageBytes = append(page, sc), pageBytes+size
			}
		}
		if after == "" {
			return page, "", nil
		}
	}
	next, err = e.table.encryptCursor(ctx, after)
	return page, next, err
}

// Page returns the schedules of every topic that follow a name, as they are stored.
// next is the name to go on after, or empty at the end.
func (t *Table) Page(ctx context.Context, after string, limit int) (page []*record.Schedule, next string, err error) {
	listings := t.ns.OnEachShard(t.list, "", after, limit+1)
	if err := t.ns.Run(ctx, listings); err != nil {
		return nil, "", err
	}
	locationsOf := map[string][]location{}
	for shard, listing := range listings {
		var names []string
		listing.Answer.Scan(&names)
		for _, name := range names {
			locationsOf[name] = append(locationsOf[name], location{name, shard})
		}
	}
	names, size := slices.Sorted(maps.Keys(locationsOf)), 0
	for chunk := range slices.Chunk(names[:min(limit, len(names))], maxSchedulesRead) {
		var locations []location
		for _, name := range chunk {
			locations = append(locations, locationsOf[name]...)
		}
		found, err := t.readAt(ctx, t.read, locations)
		if err != nil {
			return nil, "", err
		}
		for _, name := range chunk {
			if copies := found.copies[name]; len(copies) > 0 {
				page = append(page, copies[0])
			}
		}
		next, size = chunk[len(chunk)-1], size+found.sizeBytes
		if size >= maxPageBytes {
			break
		}
	}
	if len(names) > 0 && next == names[len(names)-1] {
		next = ""
	}
	return page, next, nil
}

// A cursor into the schedules is the name to go on after. If the caller may not
// know of that schedule, the name is padded and encrypted, and so is longer than any name.

// cursorKeyField is in the first shard's meta, so that every node can read any node's cursor.
const cursorKeyField = "cursor_key"

// ErrCursor refuses a cursor that is not from [Editor.Schedules].
var ErrCursor error = &message.InvalidError{
	Field: "cursor", Detail: "it is not one that a listing of schedules gave; pass next_cursor as it is",
}

func (t *Table) encryptCursor(ctx context.Context, name string) (string, error) {
	aead, err := t.cursorCipher(ctx)
	if err != nil {
		return "", err
	}
	padded := make([]byte, message.MaxScheduleNameBytes)
	copy(padded, name)
	return string(aead.Seal(nil, nil, padded, nil)), nil
}

// nameInCursor is empty for the empty cursor of a first page.
func (t *Table) nameInCursor(ctx context.Context, cursor string) (string, error) {
	if cursor == "" || message.ValidateScheduleName(cursor) == nil {
		return cursor, nil
	}
	if len(cursor) <= message.MaxScheduleNameBytes {
		return "", ErrCursor
	}
	aead, err := t.cursorCipher(ctx)
	if err != nil {
		return "", err
	}
	padded, err := aead.Open(nil, nil, []byte(cursor), nil)
	if err != nil {
		return "", ErrCursor
	}
	return strings.TrimRight(string(padded), "\x00"), nil
}

func (t *Table) cursorCipher(ctx context.Context) (cipher.AEAD, error) {
	meta := t.ns.Shards[0].Meta
	// A read comes first, since a full Redis refuses even a write that would change nothing.
	secret, err := t.ns.Redis.HGet(ctx, meta, cursorKeyField).Result()
	if errors.Is(err, redis.Nil) {
		if err = t.ns.Redis.HSetNX(ctx, meta, cursorKeyField, rand.Text()).Err(); err == nil {
			secret, err = t.ns.Redis.HGet(ctx, meta, cursorKeyField).Result()
		}
	}
	if err != nil {
		return nil, connect.Classify(err)
	}
	key := sha256.Sum256([]byte(secret))
	block, err := aes.NewCipher(key[:])
	if err != nil {
		return nil, err
	}
	return cipher.NewGCMWithRandomNonce(block)
}
