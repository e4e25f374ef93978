// Package durability keeps the promise that an acknowledged write survives the death of a Redis.
//
// Redis answers a write before its replicas or its disk have it. So a [Monitor] ends each pipeline of
// writes with commands that wait for those, and says whether the writes count. What it waits for is
// the [Level]. It also notices a rollback: Redis coming back with less than it had acknowledged.
package durability

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/delayd/delayd/internal/redisstore/connect"
)

// Level is what Redis must have done with a write before the store relies on it: before it answers a
// submit, cancel or other change, and before it hands out a claim. The zero value is auto: the write
// must be in the master's append-only file, if it has one, and on every replica.
//
// If Redis hasn't done it within two seconds, the call fails with [ErrUnconfirmed], though the change
// may stand.
type Level struct {
	// Memory takes the master's word, which a crash or a failover can undo.
	Memory bool
	// Replicas is how many replicas must have the write, however many there are.
	Replicas int
	// Fsync asks that the master, and those replicas, have it on disk. That
	// needs Redis 7.2 or Valkey, with appendonly on.
	Fsync bool
}

// IsAuto reports whether the store chooses what to wait for.
func (l Level) IsAuto() bool { return l == Level{} }

// Validate refuses a level that contradicts itself.
func (l Level) Validate() error {
	switch {
	case l.Replicas < 0:
		return errors.New("durability: the number of replicas is negative; use 1 or more, or leave it unset")
	case l.Memory && (l.Replicas > 0 || l.Fsync):
		return errors.New("durability: Memory waits for nothing; set it alone, or leave it unset")
	}
	return nil
}

const (
	// waitTimeout outlasts the second that "appendfsync everysec" can take.
	waitTimeout = 2 * time.Second
	// briefTimeout is for a wait that is not expected to succeed.
	briefTimeout = 250 * time.Millisecond
)

// ErrUnconfirmed is the kind of [connect.ErrUnavailable] that comes from a Redis that does answer.
var ErrUnconfirmed = fmt.Errorf("%w: the write is not as durable as was asked", connect.ErrUnavailable)

func unconfirmed(cause error) error { return fmt.Errorf("%w: %w", ErrUnconfirmed, cause) }

// barrier is a script that always writes, even to a full Redis. WAIT looks only at its own connection's
// last write, so after a script that wrote nothing, such as a duplicate submit, it would succeed though
// no replica has the original. The barrier returns the stored [quorum].
const barrier = `redis.call('HDEL', KEYS[1], '') redis.call('HINCRBY', KEYS[1], 'barrier', 1)
return redis.call('HGET', KEYS[1], 'replicas') or ''`

// addBarrier adds a barrier to a pipeline on one of a master's state keys. Given several, it
// adds two, since a Cluster refuses a key whose slot is migrating.
func addBarrier(ctx context.Context, pipe redis.Pipeliner, keys []string) (result func() (string, error)) {
	first := pipe.Eval(ctx, barrier, keys[:1])
	if len(keys) == 1 {
		return first.Text
	}
	last := pipe.Eval(ctx, barrier, keys[len(keys)-1:])
	return func() (string, error) {
		if first.Err() != nil {
			return last.Text()
		}
		return first.Text()
	}
}

// addWait ends a pipeline with the commands that wait for a fixed level, as opposed to auto.
func (l Level) addWait(ctx context.Context, pipe redis.Pipeliner, keys []string) waitResult {
	written := addBarrier(ctx, pipe, keys)
	command := []any{"wait", l.Replicas, waitTimeout.Milliseconds()}
	if l.Fsync && l.Replicas > 0 {
		// A replica answers the first WAIT before its fsync, and then says nothing for a second unless
		// it is asked again. So a plain WAIT goes first, and the WAITAOF is the second question.
		pipe.Do(ctx, "wait", l.Replicas, briefTimeout.Milliseconds())
	}
	if l.Fsync {
		command = []any{"waitaof", 1, l.Replicas, waitTimeout.Milliseconds()}
	}
	waited := pipe.Do(ctx, command...)
	return func() (string, error) {
		_, barrierErr := written()
		if err := errors.Join(barrierErr, waited.Err()); err != nil {
			return "", unconfirmed(err)
		}
		return "", l.checkCounts(waited)
	}
}

// checkCounts reads the reply to WAIT or WAITAOF, which give a count, not an error, when they time out.
func (l Level) checkCounts(waited *redis.Cmd) error {
	replicas, _ := waited.Int64()
	if l.Fsync {
		counts, _ := waited.Int64Slice()
		if len(counts) != 2 || counts[0] == 0 {
			return fmt.Errorf("%w: the master didn't fsync it within %s; check its disk, and appendfsync",
				ErrUnconfirmed, waitTimeout)
		}
		replicas = counts[1]
	}
	if replicas < int64(l.Replicas) {
		return fmt.Errorf("%w: %d of %d replicas confirmed it within %s; bring the replicas back, or ask for less durability",
			ErrUnconfirmed, replicas, l.Replicas, waitTimeout)
	}
	return nil
}
