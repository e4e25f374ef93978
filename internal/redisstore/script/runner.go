package script

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/singleflight"

	"github.com/delayd/delayd/internal/redisstore/connect"
	"github.com/delayd/delayd/internal/redisstore/durability"
)

// checkPatience is how long [Runner.CheckDurability] waits. The check then goes on without it.
const checkPatience = 100 * time.Millisecond

// Config is what a [Runner] needs. Only Logger is optional.
type Config struct {
	Client redis.UniversalClient
	// Server is what [durability.CheckServer] found.
	Server     durability.Server
	Durability durability.Level
	Shards     []*Shard
	// Probe returns an op that only reads, to see whether a shard answers.
	Probe func(*Shard) *Op
	// Ping is a durable script that changes nothing, but that a full Redis refuses.
	Ping *Script
	// RoundTrip is told how long each pipeline took, whether or not it failed.
	RoundTrip func(time.Duration)
	Logger    *slog.Logger
}

// Runner runs ops on one namespace's shards. It is safe for concurrent use.
type Runner struct {
	config      Config
	monitor     *durability.Monitor
	spansShards bool
	clock       clock
	probes      singleflight.Group
	// Ops that wait for durability have a queue apart, so that reads don't wait with them.
	queue, durableQueue queue
}

// NewRunner returns a runner whose clock is set. It fails if Redis is down or forbids scripts.
func NewRunner(ctx context.Context, config Config) (*Runner, error) {
	r := &Runner{config: config}
	if _, err := r.RunOne(ctx, config.Probe(config.Shards[0])); err != nil {
		return nil, err
	}
	metaKeys := make([]string, len(config.Shards))
	for i, sh := range config.Shards {
		metaKeys[i] = sh.Meta
	}
	if _, isCluster := config.Client.(*redis.ClusterClient); !isCluster {
		// A Cluster refuses this script, even behind a proxy that makes it look like one server.
		err := connect.Classify(config.Client.Eval(ctx, "return 0", metaKeys).Err())
		if errors.Is(err, connect.ErrUnavailable) {
			return nil, err
		}
		r.spansShards = err == nil
	}
	r.monitor = durability.NewMonitor(ctx, durability.Config{
		Client: config.Client, Server: config.Server, Level: config.Durability,
		MetaKeys: metaKeys, Now: r.Now, Logger: config.Logger,
	})
	if r.monitor.TracksReplicas() {
		// This counts the replicas, so that the loss of one is seen even before the first write.
		_ = r.Run(ctx, r.durabilityChecks()) // If it fails, the calls that follow will say so.
	}
	return r, nil
}

// Now estimates Redis's clock from its latest replies. It errs towards the past.
func (r *Runner) Now() time.Time { return r.clock.now() }

// SpansShards reports whether one invocation may have the keys of several shards.
func (r *Runner) SpansShards() bool { return r.spansShards }

// Durability returns the monitor that confirms the runner's writes.
func (r *Runner) Durability() *durability.Monitor { return r.monitor }

// MustWait reports whether the op's answer counts only once replicas or a disk have its writes.
func (r *Runner) MustWait(o *Op) bool { return o.Script.durable && r.monitor.Waits() }

// OnEachShard returns the same op for every shard.
func (r *Runner) OnEachShard(script *Script, topic string, args ...any) []*Op {
	ops := make([]*Op, len(r.config.Shards))
	for i, sh := range r.config.Shards {
		ops[i] = &Op{Script: script, Shard: sh, Topic: topic, Args: args}
	}
	return ops
}

// Ping reports whether Redis would take a write now, as durably as asked. Of a Cluster, one master is
// enough: every node sees the same ones, so taking this node out of service would help nobody.
func (r *Runner) Ping(ctx context.Context) error {
	ops := r.OnEachShard(r.config.Ping, "", 0)
	if err := r.Coalesce(ctx, ops...); err != nil {
		return err
	}
	if slices.ContainsFunc(ops, func(o *Op) bool { return o.Err == nil }) {
		return nil
	}
	return firstError(ops)
}

// CheckDurability makes a write, so that an idle node too notices a lost replica or a rollback.
func (r *Runner) CheckDurability(ctx context.Context) {
	if r.config.Server == durability.Unknown {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, checkPatience)
	defer cancel()
	_ = r.Coalesce(ctx, r.durabilityChecks()...) // The monitor logs what it finds.
}

// durabilityChecks returns a ping for each shard that holds the monitor's state.
func (r *Runner) durabilityChecks() []*Op {
	return r.OnEachShard(r.config.Ping, "", 0)[:len(r.monitor.StateKeys())]
}

// clock follows Redis's clock by this node's monotonic one. It only decides when to ask: whether a
// message is due is decided in Redis.
type clock struct {
	mu sync.Mutex
	// Redis's clock read at least redis when ours read local.
	redis, local time.Time
}

// observe takes a reading that Redis made between two local times. It keeps the old reading while the
// two are consistent, since a slow reply would otherwise set the clock back.
func (c *clock) observe(reading, sent, received time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.local.IsZero() || c.at(received).Before(reading) || c.at(sent).After(reading) {
		c.redis, c.local = reading, received
	}
}

func (c *clock) now() time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.at(time.Now())
}

func (c *clock) at(local time.Time) time.Time {
	return c.redis.Add(local.Sub(c.local))
}
