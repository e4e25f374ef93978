// Package namespace is what the parts of the store share: one open namespace in Redis, on which
// they run their scripts and from which they read records. It changes no message itself.
package namespace

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/delayd/delayd/internal/intake/topicset"
	"github.com/delayd/delayd/internal/redisstore/durability"
	"github.com/delayd/delayd/internal/redisstore/keys"
	"github.com/delayd/delayd/internal/redisstore/lua"
	"github.com/delayd/delayd/internal/redisstore/record"
	"github.com/delayd/delayd/internal/redisstore/script"
	"github.com/delayd/delayd/message"
)

// Client is an open namespace. It is safe for concurrent use.
type Client struct {
	*script.Runner
	Name string
	// Redis is for plain commands, whose errors must go through [connect.Classify].
	Redis      redis.UniversalClient
	Shards     keys.Shards
	OnKvrocks  bool
	Compressor record.Compressor

	receipts    time.Duration
	read, count *script.Script
}

// Open returns a namespace's client, given how long its receipts last. It fills in the
// config's shards, probe and ping.
func Open(ctx context.Context, name string, shards int, receipts time.Duration, config script.Config) (_ *Client, err error) {
	c := &Client{
		Name: name, Redis: config.Client, Shards: keys.NewShards(name, shards),
		OnKvrocks: config.Server == durability.Kvrocks, receipts: receipts,
	}
	if c.Compressor, err = record.NewCompressor(); err != nil {
		return nil, err
	}
	c.read, c.count = c.Load("read", script.MaxItems).InSections(keys.ToRead), c.Load("count", script.MaxItems)
	for _, sh := range c.Shards {
		config.Shards = append(config.Shards, sh.Shard)
	}
	config.Ping = c.Load("ping", script.MaxItems).Durably()
	config.Probe = func(sh *script.Shard) *script.Op { return c.CountOp(c.Shards[sh.Index], "") }
	if c.Runner, err = script.NewRunner(ctx, config); err != nil {
		return nil, err
	}
	if c.SpansShards() { // Every shard's scripts then read the first shard's set: see RememberingShards.
		for _, sh := range c.Shards {
			sh.Keys[slices.Index(sh.Keys, sh.Remembered)] = c.Shards[0].Remembered
		}
	}
	return c, nil
}

// Load returns a script of package lua, one run of which takes up to maxItems ops.
func (c *Client) Load(name string, maxItems int, settings ...any) *script.Script {
	return script.New(lua.Source(name, c.OnKvrocks), maxItems, settings...)
}

// LoadWithKeys is Load for a script that needs more of its shard's keys than every script gets.
func (c *Client) LoadWithKeys(name string, more func(*keys.Shard) []string, maxItems int, settings ...any) *script.Script {
	return c.Load(name, maxItems, settings...).WithKeys(func(sh *script.Shard) []string { return more(c.Shards[sh.Index]) })
}

// RememberingShards returns the shards that hold remembered cancels. A submit must see one in its
// own script, and its order key can take it to any shard. So each shard of a Cluster has a copy.
// Elsewhere a script can read another shard's keys, and only the first shard has them.
func (c *Client) RememberingShards() keys.Shards {
	if c.SpansShards() {
		return c.Shards[:1]
	}
	return c.Shards
}

// EnqueueOp returns the op with which a script stores a new record.
func (c *Client) EnqueueOp(s *script.Script, r *record.Record) *script.Op {
	encoded, body, sizeBytes := c.Compressor.Encode(r)
	op := c.Shards.Of(r.StoredRef()).Op(s, r.Topic, r.EnqueueArgs(encoded, body)...)
	op.SizeBytes = sizeBytes
	return op
}

// CheckScope refuses a write to a topic outside a caller's scope.
func CheckScope(scope topicset.Set, topic string) error {
	if scope.Contains(topic) {
		return nil
	}
	return &message.InvalidError{Field: "topic", Detail: fmt.Sprintf("%.127q is not among the caller's topics", topic)}
}
