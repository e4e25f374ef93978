// Package cron sends messages on recurring schedules.
//
// A [Table] keeps named schedules in a store, and turns each of their ticks into
// exactly one ordinary message, which a scheduler then delivers. Any number of
// tables can run on one store: they keep no state, and need no leader.
package cron

import (
	"cmp"
	"log/slog"

	"github.com/delayd/delayd/internal/redisstore"
)

// Store is a *store.Store.
type Store interface{ redisstore.Provider }

// Options configure a [Table]. The zero value is ready to use.
type Options struct {
	// Logger defaults to one that discards.
	Logger *slog.Logger
}

// Table is the schedules of one store. It is safe for concurrent use.
//
// A call that names a schedule fails with message.ErrNotFound if there is none.
type Table struct {
	store redisstore.View
	log   *slog.Logger
}

// New returns a table that can be read and changed, but makes no tick until it is run.
func New(st Store, options Options) *Table {
	return &Table{store: redisstore.From(st), log: cmp.Or(options.Logger, slog.New(slog.DiscardHandler))}
}
