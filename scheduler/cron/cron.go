// Package cron sends messages on recurring schedules.
//
// A [Table] keeps named schedules in a store, and turns each tick (a time at which
// a schedule runs) into exactly one ordinary message, which a scheduler then delivers. Any number of
// tables can run on one store: they keep no state, and need no leader.
package cron

import (
	"cmp"
	"context"
	"log/slog"
	"time"

	"github.com/delayd/delayd/internal/redisstore"
	"github.com/delayd/delayd/internal/redisstore/record"
	"github.com/delayd/delayd/internal/redisstore/schedules"
	"github.com/delayd/delayd/message"
)

// Store is where the schedules are kept. Pass a *store.Store.
type Store interface{ redisstore.Provider }

// Options configure a [Table]. The zero value is ready to use.
type Options struct {
	// Logger defaults to one that discards.
	Logger *slog.Logger
}

type scheduleStore interface {
	tickStore
	Schedule(ctx context.Context, name string) (*record.Schedule, error)
	Schedules(ctx context.Context, cursor string, limit int) (page []*record.Schedule, next string, err error)
	EditSchedule(ctx context.Context, name string, edit schedules.Edit) (*record.Schedule, error)
	Submit(ctx context.Context, messages ...message.Message) []message.Result
	Now() time.Time
}

// tickStore is what [Table.Run] asks of the store.
type tickStore interface {
	Shards() int
	WatchSchedules(ctx context.Context, wake func(shard int))
	TakeSchedules(ctx context.Context, shard int, grace time.Duration) (schedules.Due, error)
	Tick(ctx context.Context, steps []schedules.Step) error
}

// Table is the schedules of one store. It is safe for concurrent use.
//
// A call that names a schedule fails with message.ErrNotFound if there is none.
type Table struct {
	store scheduleStore
	log   *slog.Logger
}

// New returns a table that can be read and changed, but makes no tick until it is run.
func New(st Store, options Options) *Table {
	return &Table{store: redisstore.From(st), log: cmp.Or(options.Logger, slog.New(slog.DiscardHandler))}
}
