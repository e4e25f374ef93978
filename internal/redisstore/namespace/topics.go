package namespace

import (
	"context"
	"strconv"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/delayd/delayd/internal/redisstore/connect"
	"github.com/delayd/delayd/internal/redisstore/keys"
	"github.com/delayd/delayd/internal/redisstore/script"
	"github.com/delayd/delayd/message"
)

// Topics returns, for each shard, the topics that have a live message there.
func (c *Client) Topics(ctx context.Context) ([][]string, error) {
	return c.FromEachShard(ctx, func(pipe redis.Pipeliner, sh *keys.Shard) *redis.StringSliceCmd {
		return pipe.ZRange(ctx, sh.Topics, 0, -1)
	})
}

// FromEachShard runs one command a shard, in one pipeline.
func (c *Client) FromEachShard(ctx context.Context, ask func(redis.Pipeliner, *keys.Shard) *redis.StringSliceCmd) ([][]string, error) {
	ctx, cancel := context.WithTimeout(ctx, script.Timeout)
	defer cancel()
	pipe := c.Redis.Pipeline()
	commands := make([]*redis.StringSliceCmd, len(c.Shards))
	for i, sh := range c.Shards {
		commands[i] = ask(pipe, sh)
	}
	if _, err := pipe.Exec(ctx); err != nil {
		return nil, connect.Classify(err)
	}
	replies := make([][]string, len(commands))
	for i, command := range commands {
		replies[i] = command.Val()
	}
	return replies, nil
}

// CountOp returns the op that counts a topic's messages in one shard. [Counts] takes its answer.
func (c *Client) CountOp(sh *keys.Shard, topic string) *script.Op {
	op := sh.Op(c.count, "", topic)
	op.Keys = []string{sh.Set(keys.Due, topic), sh.Set(keys.Held, topic), sh.Set(keys.Dead, topic)}
	return op
}

// Counts decodes an answer of count.lua.
func Counts(a script.Answer) (c message.Counts) {
	a.Scan(&c.Scheduled, &c.Due, &c.Delivering, &c.Dead)
	return c
}

// Controls returns the topics that are paused or limited. Every shard has a copy, and it reads the first.
func (c *Client) Controls(ctx context.Context) (map[string]message.Control, error) {
	stored, err := c.Redis.HGetAll(ctx, c.Shards[0].Controls).Result()
	if err != nil {
		return nil, connect.Classify(err)
	}
	controls := make(map[string]message.Control, len(stored))
	for topic, text := range stored {
		paused, rest, _ := strings.Cut(text, " ")
		if rate, _, ok := strings.Cut(rest, " "); ok {
			controls[topic] = ParseControl(paused, rate)
		}
	}
	return controls, nil
}

// ParseControl reads the two settings of a topic as lua/lib/controls.lua writes them.
func ParseControl(paused, rate string) message.Control {
	perSecond, _ := strconv.ParseFloat(rate, 64)
	return message.Control{Paused: paused == "1", PerSecond: perSecond}
}
