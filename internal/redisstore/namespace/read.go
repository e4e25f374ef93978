package namespace

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/delayd/delayd/internal/redisstore/connect"
	"github.com/delayd/delayd/internal/redisstore/keys"
	"github.com/delayd/delayd/internal/redisstore/record"
	"github.com/delayd/delayd/internal/redisstore/script"
	"github.com/delayd/delayd/message"
)

// ReadOp returns the op that reads one record. [RawRecord] takes its answer.
func (c *Client) ReadOp(ref record.Ref) *script.Op {
	return c.Shards.Of(ref).Op(c.read, "", string(ref))
}

// RawRecord returns the record in the answer of a script that found one, or else "",
// and whether its message is in a claim.
func RawRecord(a script.Answer) (raw string, claimed bool) {
	a.Scan(&raw)
	return raw, a.Code == script.Claimed
}

// Read returns the records that exist, in the order given, without the bodies that are stored
// apart. With [record.ErrCorrupt], it still returns those that it could decode.
func (c *Client) Read(ctx context.Context, refs []record.Ref) (records []*record.Snapshot, corruption error) {
	ops := make([]*script.Op, len(refs))
	for i, ref := range refs {
		ops[i] = c.ReadOp(ref)
	}
	if err := c.CoalesceAll(ctx, ops); err != nil {
		return nil, err
	}
	for i, op := range ops {
		if op.Answer.Code == script.Done {
			continue
		}
		raw, claimed := RawRecord(op.Answer)
		r, err := record.DecodeSnapshot(refs[i], raw, claimed)
		switch {
		case errors.Is(err, record.ErrCorrupt):
			corruption = err
		case err != nil:
			return nil, err
		case !c.IsForgotten(r, op.Answer.Now):
			records = append(records, r)
		}
	}
	return records, corruption
}

// ReadSkippingCorrupt is Read for work on many messages, which a corrupt one must not stop.
func (c *Client) ReadSkippingCorrupt(ctx context.Context, refs []record.Ref) ([]*record.Snapshot, error) {
	records, err := c.Read(ctx, refs)
	if errors.Is(err, record.ErrCorrupt) {
		err = nil
	}
	return records, err
}

// IsForgotten reports whether a record is a receipt past its time, which counts as
// absent though it may not have been deleted yet.
func (c *Client) IsForgotten(r *record.Snapshot, now time.Time) bool {
	return r.IsReceipt() && r.MovedMs+c.receipts.Milliseconds() <= now.UnixMilli()
}

// LoadBodies fetches the bodies that are stored apart. A record whose body is
// gone, or is another message's by now, is left without one.
func (c *Client) LoadBodies(ctx context.Context, records ...*record.Record) error {
	lacking := slices.DeleteFunc(slices.Clone(records), func(r *record.Record) bool { return !r.LacksBody() })
	if len(lacking) == 0 {
		return nil
	}
	pipe := c.Redis.Pipeline()
	commands := make([]*redis.SliceCmd, len(lacking))
	for i, r := range lacking {
		commands[i] = pipe.HMGet(ctx, c.Shards.Of(r.StoredRef()).Bodies, string(r.StoredRef()))
	}
	if _, err := pipe.Exec(ctx); err != nil {
		return connect.Classify(err)
	}
	for i, r := range lacking {
		if body, ok := commands[i].Val()[0].(string); ok {
			r.Body = c.Compressor.DecodeBody(r, []byte(body))
		}
	}
	return nil
}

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
