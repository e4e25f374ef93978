package redisstore

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/redis/go-redis/v9"
)

// Durability is what Redis must have done with a write before the store relies
// on it: before it answers a submit, cancel or other change, and before it hands
// out a claim. The zero value is auto: the write must be in the master's
// append-only file, if it has one, and on every replica.
//
// If Redis hasn't done it within two seconds, the call fails with
// [ErrUnavailable], though the change may stand.
type Durability struct {
	// Memory takes the master's word, which a crash or a failover can undo.
	Memory bool
	// Replicas is how many replicas must have the write, however many there are.
	Replicas int
	// Fsync asks that the master, and those replicas, have it on disk. That
	// needs Redis 7.2 or Valkey, with appendonly on.
	Fsync bool
}

// IsAuto reports whether the store chooses what to wait for.
func (d Durability) IsAuto() bool { return d == Durability{} }

func (d Durability) validate() error {
	switch {
	case d.Replicas < 0:
		return errors.New("durability: the number of replicas is negative; use 1 or more, or leave it unset")
	case d.Memory && (d.Replicas > 0 || d.Fsync):
		return errors.New("durability: Memory waits for nothing; set it alone, or leave it unset")
	}
	return nil
}

const (
	// durabilityTimeout outlasts the second that "appendfsync everysec" can take.
	durabilityTimeout = 2 * time.Second
	// briefTimeout is for a wait that is not expected to succeed.
	briefTimeout = 250 * time.Millisecond
)

// errUnconfirmed comes from a Redis that does answer.
var errUnconfirmed = errors.New("the write is not as durable as was asked")

func unconfirmed(cause error) error { return fmt.Errorf("%w: %w", errUnconfirmed, cause) }

// barrier always writes, even to a full Redis. WAIT looks only at its own
// connection's last write, so after a script that wrote nothing, such as a
// duplicate submit, it would vouch for an original that no replica has.
// It returns the shard's [expectation].
const barrier = `redis.call('HDEL', KEYS[1], '') redis.call('HINCRBY', KEYS[1], 'barrier', 1)
return redis.call('HGET', KEYS[1], 'replicas') or ''`

// addBarrier adds a barrier to a pipeline for some shards of one master. Of
// several it uses two, since a Cluster refuses the one whose slot is migrating.
func addBarrier(ctx context.Context, pipe redis.Pipeliner, shards []*shard) (result func() (string, error)) {
	first := pipe.Eval(ctx, barrier, []string{shards[0].meta()})
	if len(shards) == 1 {
		return first.Text
	}
	last := pipe.Eval(ctx, barrier, []string{shards[len(shards)-1].meta()})
	return func() (string, error) {
		if first.Err() != nil {
			return last.Text()
		}
		return first.Text()
	}
}

// await ends a pipeline to a master with the commands that wait for a fixed
// level. The function that it returns gives their verdict, once the pipeline has run.
func (d Durability) await(ctx context.Context, pipe redis.Pipeliner, shards []*shard) (verdict func() error) {
	written := addBarrier(ctx, pipe, shards)
	command := []any{"wait", d.Replicas, durabilityTimeout.Milliseconds()}
	if d.Fsync && d.Replicas > 0 {
		// A replica reports before its fsync, and then not for a second unless it is asked again. So it is asked twice.
		pipe.Do(ctx, "wait", d.Replicas, briefTimeout.Milliseconds())
	}
	if d.Fsync {
		command = []any{"waitaof", 1, d.Replicas, durabilityTimeout.Milliseconds()}
	}
	waited := pipe.Do(ctx, command...)
	return func() error {
		_, err := written()
		if err = errors.Join(err, waited.Err()); err != nil {
			return unconfirmed(err)
		}
		return d.judge(waited)
	}
}

// judge reads the counts of WAIT or WAITAOF, to which falling short is no error.
func (d Durability) judge(waited *redis.Cmd) error {
	replicas, _ := waited.Int64()
	if d.Fsync {
		counts, _ := waited.Int64Slice()
		if len(counts) != 2 || counts[0] == 0 {
			return fmt.Errorf("%w: the master didn't fsync it within %s; check its disk, and appendfsync",
				errUnconfirmed, durabilityTimeout)
		}
		replicas = counts[1]
	}
	if replicas < int64(d.Replicas) {
		return fmt.Errorf("%w: %d of %d replicas confirmed it within %s; bring the replicas back, or ask for less durability",
			errUnconfirmed, replicas, d.Replicas, durabilityTimeout)
	}
	return nil
}

// mustWait reports whether the op's answer counts only once it is durable.
func (s *Store) mustWait(o *op) bool {
	return o.script.durable && s.safety.waits
}
