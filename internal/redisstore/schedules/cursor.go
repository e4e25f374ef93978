package schedules

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/delayd/delayd/internal/redisstore/connect"
	"github.com/delayd/delayd/message"
)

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
