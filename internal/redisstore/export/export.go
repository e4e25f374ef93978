// Package export reads all of a namespace as a stream of entries, and stores such a stream in
// another, while nodes go on delivering. Package backup makes the entries into a file.
package export

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/redis/go-redis/v9"

	"github.com/delayd/delayd/internal/redisstore/connect"
	"github.com/delayd/delayd/internal/redisstore/export/spill"
	"github.com/delayd/delayd/internal/redisstore/keys"
	"github.com/delayd/delayd/internal/redisstore/namespace"
	"github.com/delayd/delayd/internal/redisstore/record"
	"github.com/delayd/delayd/internal/redisstore/schedules"
	"github.com/delayd/delayd/internal/redisstore/script"
	"github.com/delayd/delayd/message"
)

// sortMemoryBytes is how much of a shard an export holds, before it uses temporary files.
const sortMemoryBytes = 16 << 20

var errDataChanged = fmt.Errorf("%w: it restarted, failed over, was emptied or moved a shard during the export", connect.ErrUnavailable)

type exporter struct {
	ns        *namespace.Client
	schedules *schedules.Table
	script    *script.Script
	visit     func(Entry) error
}

// Run passes all that the namespace holds to visit, in the order in which
// [Importer.Import] must get it, and stops at the first error. It writes nothing to
// Redis. It sorts one shard at a time, in temporary files if that is large.
//
// It is no snapshot. Every message that is live from its start to its end is in
// it, as that message was at some moment between. Any other may or may not be.
func Run(ctx context.Context, ns *namespace.Client, table *schedules.Table, visit func(Entry) error) error {
	e := exporter{ns, table, ns.Load("export/scan", 1), visit}
	before, err := e.identities(ctx)
	if err != nil {
		return err
	}
	for _, part := range []func(context.Context) error{
		// These come first, so that an import sends nothing of a paused topic, and moves no order key to another queue.
		e.controls, e.layouts,
		e.messages,
		// Coming earlier, these would stop a message that has replaced a cancelled one, or make a tick again.
		e.cancels, e.allSchedules,
	} {
		if err := part(ctx); err != nil {
			return err
		}
	}
	// A Redis that has lost its data would have answered the rest of the export as if the shards were empty.
	after, err := e.identities(ctx)
	for i, is := range after {
		if was := before[i]; was.runID != is.runID || was.dataID != "" && was.dataID != is.dataID {
			return errDataChanged
		}
	}
	return err
}

// identity names the Redis process that has a shard, and the shard's data. dataID is empty until a node has leased it.
type identity struct{ runID, dataID string }

func (e exporter) identities(ctx context.Context) ([]identity, error) {
	ops := e.ns.OnEachShard(e.script, "", "identity")
	if err := e.ns.Run(ctx, ops); err != nil {
		return nil, err
	}
	all := make([]identity, len(ops))
	for i, op := range ops {
		op.Answer.Scan(&all[i].runID, &all[i].dataID)
	}
	return all, nil
}

func (e exporter) controls(ctx context.Context) error {
	controls, err := e.ns.Controls(ctx)
	if err != nil {
		return err
	}
	for _, topic := range slices.Sorted(maps.Keys(controls)) {
		if err := e.visit(&Control{topic, controls[topic]}); err != nil {
			return err
		}
	}
	return nil
}

func (e exporter) layouts(ctx context.Context) error {
	prefix := keys.Layout(e.ns.Name, "")
	names, err := keysWithPrefix(ctx, e.ns.Redis, prefix)
	if err != nil {
		return connect.Classify(err)
	}
	for _, key := range names {
		layout, err := e.ns.Redis.Get(ctx, key).Bytes()
		if errors.Is(err, redis.Nil) {
			continue
		}
		if err != nil {
			return connect.Classify(err)
		}
		if err := e.visit(&Layout{strings.TrimPrefix(key, prefix), layout}); err != nil {
			return err
		}
	}
	return nil
}

// keysWithPrefix returns its result sorted.
func keysWithPrefix(ctx context.Context, client redis.UniversalClient, prefix string) (names []string, err error) {
	var mu sync.Mutex
	scan := func(ctx context.Context, server redis.Cmdable) error {
		const keysPerCall = 1000
		found := server.Scan(ctx, 0, prefix+"*", keysPerCall).Iterator()
		own := slices.Collect(found.Vals(ctx))
		mu.Lock()
		defer mu.Unlock()
		names = append(names, own...)
		return found.Err()
	}
	if cluster, ok := client.(*redis.ClusterClient); ok {
		err = cluster.ForEachMaster(ctx, func(ctx context.Context, master *redis.Client) error { return scan(ctx, master) })
	} else {
		err = scan(ctx, client)
	}
	slices.Sort(names)
	return slices.Compact(names), err
}

// cancels reads the first shard, which has every remembered cancel that was answered.
func (e exporter) cancels(ctx context.Context) error {
	sorter := spill.New(sortMemoryBytes)
	defer sorter.Close()
	err := e.scan(ctx, e.ns.Shards[0], "remembered", func(page script.Answer) error {
		for page.More() {
			var member string
			var untilMs int64
			page = page.Scan(&member, &untilMs)
			if untilMs >= record.NeverMs { // A pattern by itself, which an import makes again.
				continue
			}
			if err := sorter.Add(member, string(record.AppendU48(nil, untilMs))); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	return sorter.Drain(func(member, until string) error {
		id, topic := record.SplitRememberedCancel(member)
		return e.visit(&Cancel{ID: id, Topic: topic, Until: record.TimeOf(record.U48(until))})
	})
}

func (e exporter) allSchedules(ctx context.Context) error {
	for after := ""; ; {
		page, next, err := e.schedules.Page(ctx, after, message.MaxPageSize)
		if err != nil {
			return err
		}
		for _, sc := range page {
			var entry Entry = sc
			if sc.Read.Corrupt {
				entry = &Corrupt{Schedule: sc.Name}
			}
			sc.Read = record.ScheduleRead{}
			sc.Confirm()
			if err := e.visit(entry); err != nil {
				return err
			}
		}
		if next == "" {
			return nil
		}
		after = next
	}
}

// scan passes on the pages of scan.lua. Whatever is there throughout is in one of them, or in several.
func (e exporter) scan(ctx context.Context, sh *keys.Shard, what string, visit func(page script.Answer) error) error {
	var runID string
	for cursor := "0"; ; {
		a, err := e.ns.RunOne(ctx, sh.Op(e.script, "", what, cursor))
		if err != nil {
			return err
		}
		isFirst, previousRunID := cursor == "0", runID
		page := a.Scan(&runID, &cursor)
		if !isFirst && runID != previousRunID {
			return errDataChanged
		}
		if err := visit(page); err != nil || cursor == "0" {
			return err
		}
	}
}
