package script

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/delayd/delayd/internal/redisstore/connect"
	"github.com/delayd/delayd/internal/redisstore/durability"
)

// This file is a circuit breaker for each shard. A call to a shard that has just failed to answer isn't
// sent. It waits briefly for a probe instead, which all such calls share. So callers don't pile up
// behind a Redis that hangs, nor do a Cluster's other masters wait for it, and yet the first call
// after its return succeeds.
const (
	probePatience = 250 * time.Millisecond
	probeTimeout  = 2 * time.Second
)

// setResult marks the shard as down if the error shows that its Redis didn't answer, and else as up.
func (sh *Shard) setResult(err error) {
	if errors.Is(err, connect.ErrUnavailable) && !errors.Is(err, durability.ErrUnconfirmed) {
		cause := err
		sh.down.Store(&cause)
	} else {
		sh.down.Store(nil)
	}
}

// DownErr returns how the shard's Redis last failed, unless it has answered since.
func (sh *Shard) DownErr() error {
	if cause := sh.down.Load(); cause != nil {
		return *cause
	}
	return nil
}

// Probe starts to ask whether a shard is back, unless someone is asking already. The channel, which
// need not be read, says when it has ended.
func (r *Runner) Probe(ctx context.Context, sh *Shard) <-chan singleflight.Result {
	return r.probes.DoChan(sh.Meta, func() (any, error) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), probeTimeout)
		defer cancel()
		_, err := r.RunOne(ctx, r.config.Probe(sh))
		sh.setResult(err)
		return nil, nil
	})
}

// awaitProbes probes the shards, and returns those that haven't answered after a moment.
func (r *Runner) awaitProbes(ctx context.Context, shards []*Shard) (silent []*Shard) {
	probes := make([]<-chan singleflight.Result, len(shards))
	for i, sh := range shards {
		probes[i] = r.Probe(ctx, sh)
	}
	ctx, cancel := context.WithTimeout(ctx, probePatience)
	defer cancel()
	for i, done := range probes {
		select {
		case <-done:
		case <-ctx.Done():
			if len(done) == 0 {
				silent = append(silent, shards[i])
			}
		}
	}
	return silent
}

// probeDownShards gives those of the ops' shards that are down a moment to show that they are back.
func (r *Runner) probeDownShards(ctx context.Context, ops []*Op) {
	var down []*Shard
	for _, o := range ops {
		if o.Shard.DownErr() != nil && !slices.Contains(down, o.Shard) {
			down = append(down, o.Shard)
		}
	}
	if len(down) > 0 {
		r.awaitProbes(ctx, down)
	}
}

// RunUnlessDown is [Runner.Run], but fails at once the ops of a shard that is down, and marks the shards
// that don't answer. Its error is only that of a shard that has just gone down: each op has its own.
func (r *Runner) RunUnlessDown(ctx context.Context, ops []*Op) (outage error) {
	sendable := make([]*Op, 0, len(ops))
	for _, o := range ops {
		o.Err = o.Shard.DownErr()
		if o.Err == nil {
			sendable = append(sendable, o)
		}
	}
	if r.Run(ctx, sendable) == nil {
		return nil
	}
	for _, o := range sendable {
		o.Shard.setResult(o.Err)
		outage = cmp.Or(outage, o.Shard.DownErr())
	}
	return outage
}

// probeOtherShards finds the shards that went down along with one. Otherwise each would cost some
// caller a whole timeout.
func (r *Runner) probeOtherShards(ctx context.Context, cause error) {
	up := slices.DeleteFunc(slices.Clone(r.config.Shards), func(sh *Shard) bool { return sh.DownErr() != nil })
	for _, sh := range r.awaitProbes(ctx, up) {
		sh.setResult(cause)
	}
}
