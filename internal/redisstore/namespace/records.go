package namespace

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/delayd/delayd/internal/redisstore/connect"
	"github.com/delayd/delayd/internal/redisstore/record"
	"github.com/delayd/delayd/internal/redisstore/script"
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
