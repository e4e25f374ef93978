package redisstore

import (
	"context"
	"errors"

	"github.com/redis/go-redis/v9"
)

// vetKvrocks fails if an Apache Kvrocks, whose INFO is given, can't do what is asked.
func vetKvrocks(client redis.UniversalClient, server info, durability Durability) error {
	single, isSingle := client.(*redis.Client)
	switch {
	case server.text("kvrocks_mode") == "cluster":
		return errors.New("a Kvrocks cluster is not supported; use one Kvrocks, with cluster-enabled no")
	case isSingle && single.Options().DB != 0:
		return errors.New("the server is Kvrocks, where every database number means the same data; " +
			"leave the number out of the URL, and use a namespace")
	case durability.Fsync:
		return errors.New("durability: Kvrocks can't confirm an fsync; " +
			"use auto, and set rocksdb.write_options.sync yes, with which it syncs before it answers")
	case durability.Replicas > 0 || durability.IsAuto() && server.number("connected_slaves") > 0:
		return errors.New("durability: waiting for replicas is not supported on Kvrocks, so a failover would lose messages; " +
			"use one Kvrocks with no replica, " + acceptLoss)
	}
	return nil
}

// transacting runs every script between MULTI and EXEC. Kvrocks writes each
// command of a bare script by itself, so a crash would leave half a transition,
// such as messages that have left their set for no claim. A transaction is one
// write, and nothing else runs beside it.
type transacting struct{ redis.UniversalClient }

func (c transacting) Pipeline() redis.Pipeliner { return c.TxPipeline() }

func (c transacting) Eval(ctx context.Context, script string, keys []string, args ...any) *redis.Cmd {
	pipe := c.TxPipeline()
	return execute(ctx, pipe, pipe.Eval(ctx, script, keys, args...))
}

func (c transacting) EvalSha(ctx context.Context, hash string, keys []string, args ...any) *redis.Cmd {
	pipe := c.TxPipeline()
	return execute(ctx, pipe, pipe.EvalSha(ctx, hash, keys, args...))
}

func execute(ctx context.Context, pipe redis.Pipeliner, only *redis.Cmd) *redis.Cmd {
	if _, err := pipe.Exec(ctx); err != nil {
		only.SetErr(err)
	}
	return only
}
