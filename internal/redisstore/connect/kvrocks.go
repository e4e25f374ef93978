package connect

import (
	"context"

	"github.com/redis/go-redis/v9"
)

// Transactional returns a client for Kvrocks, which runs every script between MULTI and EXEC.
// Kvrocks writes each command of a bare script by itself, so a crash would leave half a change.
// A transaction is one write, and nothing else runs beside it.
func Transactional(client redis.UniversalClient) redis.UniversalClient { return transactional{client} }

type transactional struct{ redis.UniversalClient }

func (c transactional) Pipeline() redis.Pipeliner { return c.TxPipeline() }

func (c transactional) Eval(ctx context.Context, script string, keys []string, args ...any) *redis.Cmd {
	pipe := c.TxPipeline()
	return execute(ctx, pipe, pipe.Eval(ctx, script, keys, args...))
}

func (c transactional) EvalSha(ctx context.Context, hash string, keys []string, args ...any) *redis.Cmd {
	pipe := c.TxPipeline()
	return execute(ctx, pipe, pipe.EvalSha(ctx, hash, keys, args...))
}

func execute(ctx context.Context, pipe redis.Pipeliner, only *redis.Cmd) *redis.Cmd {
	if _, err := pipe.Exec(ctx); err != nil {
		only.SetErr(err)
	}
	return only
}
