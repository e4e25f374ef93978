package redisstore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/delayd/delayd/internal/redisstore/internal/spill"
	"github.com/delayd/delayd/message"
)

// sortMemoryBytes is how much of a shard an export holds, before it uses temporary files.
const sortMemoryBytes = 16 << 20

// ErrNoNamespace means that Redis doesn't have the namespace.
var ErrNoNamespace = errors.New("redis has no such namespace")

var errScanBroken = fmt.Errorf("%w: it restarted, failed over, was emptied or moved a shard during the export", ErrUnavailable)

// OpenExisting is [Open] for a look at a namespace, which it leaves as it is. It fails with
// [ErrNoNamespace] rather than create one, and upgrades none, so nodes of an earlier
// release go on. The store can list, count and export. An import upgrades it first.
func OpenExisting(ctx context.Context, client redis.UniversalClient, options Options) (*Store, error) {
	if err := requireNamespace(ctx, client, cmp.Or(options.Namespace, DefaultNamespace)); err != nil {
		return nil, err
	}
	return openAsIs(ctx, client, options)
}

func requireNamespace(ctx context.Context, client redis.UniversalClient, namespace string) error {
	count, err := client.Exists(ctx, formatKey(namespace)).Result()
	if err == nil && count == 0 {
		return fmt.Errorf("%w: %q", ErrNoNamespace, namespace)
	}
	return classify(err)
}

// Export passes all that the namespace holds to visit, in the order in which
// [Importer.Import] must get it, and stops at the first error. It writes nothing to
// Redis. It sorts one shard at a time, in temporary files if that is large.
//
// It is no snapshot. Every message that is live from its start to its end is in
// it, as that message was at some moment between. Any other may or may not be.
func (s *Store) Export(ctx context.Context, visit func(Entry) error) error {
	before := s.onEachShard(s.scripts.export, "", "birth")
	if err := s.run(ctx, before); err != nil {
		return err
	}
	// These come first, so that an import sends nothing of a paused topic, and no key to another queue.
	if err := s.exportControls(ctx, visit); err != nil {
		return err
	}
	if err := s.exportLayouts(ctx, visit); err != nil {
		return err
	}
	for _, sh := range s.shards {
		if err := s.exportShard(ctx, sh, visit); err != nil {
			return err
		}
	}
	// Coming earlier, these would stop a message that has replaced a cancelled one, or make a tick again.
	if err := s.exportCancels(ctx, visit); err != nil {
		return err
	}
	if err := s.exportSchedules(ctx, visit); err != nil {
		return err
	}
	return s.requireSameData(ctx, before)
}

// requireSameData fails if Redis may have lost data since the shards gave these
// answers. It would have answered the rest of an export as if they were empty.
func (s *Store) requireSameData(ctx context.Context, before []*op) error {
	after := s.onEachShard(s.scripts.export, "", "birth")
	if err := s.run(ctx, after); err != nil {
		return err
	}
	for i := range before {
		was, is := before[i].answer.texts, after[i].answer.texts
		if was[0] != is[0] || was[1] != "" && was[1] != is[1] {
			return errScanBroken
		}
	}
	// A shard has no birth mark until a node has had it.
	return requireNamespace(ctx, s.client, s.options.Namespace)
}

func (s *Store) exportControls(ctx context.Context, visit func(Entry) error) error {
	controls, err := s.Controls(ctx)
	if err != nil {
		return err
	}
	for _, topic := range slices.Sorted(maps.Keys(controls)) {
		if err := visit(&SavedControl{topic, controls[topic]}); err != nil {
			return err
		}
	}
	return nil
}

func (s *Store) exportLayouts(ctx context.Context, visit func(Entry) error) error {
	prefix := layoutKey(s.options.Namespace, "")
	keys, err := s.keysWithPrefix(ctx, prefix)
	if err != nil {
		return classify(err)
	}
	for _, key := range keys {
		layout, err := s.client.Get(ctx, key).Bytes()
		if errors.Is(err, redis.Nil) {
			continue
		}
		if err != nil {
			return classify(err)
		}
		if err := visit(&SavedLayout{strings.TrimPrefix(key, prefix), layout}); err != nil {
			return err
		}
	}
	return nil
}

// keysWithPrefix returns them sorted.
func (s *Store) keysWithPrefix(ctx context.Context, prefix string) ([]string, error) {
	var mu sync.Mutex
	keys := map[string]bool{}
	scan := func(ctx context.Context, server redis.Cmdable) error {
		const keysPerCall = 1000
		found := server.Scan(ctx, 0, prefix+"*", keysPerCall).Iterator()
		for key := range found.Vals(ctx) {
			mu.Lock()
			keys[key] = true
			mu.Unlock()
		}
		return found.Err()
	}
	var err error
	if cluster, ok := s.client.(*redis.ClusterClient); ok {
		err = cluster.ForEachMaster(ctx, func(ctx context.Context, master *redis.Client) error { return scan(ctx, master) })
	} else {
		err = scan(ctx, s.client)
	}
	return slices.Sorted(maps.Keys(keys)), err
}

// exportCancels reads the first shard, which has every cancel that was answered.
func (s *Store) exportCancels(ctx context.Context, visit func(Entry) error) error {
	sorter := spill.New(sortMemoryBytes)
	defer sorter.Close()
	err := s.scan(ctx, s.shards[0], "remembered", func(members []string, untilMs []int64) error {
		for i, member := range members {
			if untilMs[i] >= neverMs { // A pattern by itself: an import makes those again.
				continue
			}
			if err := sorter.Add(member, string(appendU48(nil, untilMs[i]))); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	return sorter.Drain(func(member, until string) error {
		id, topic := splitRemembered(member)
		return visit(&SavedCancel{ID: id, Topic: topic, Until: timeOf(u48(until))})
	})
}

func (s *Store) exportSchedules(ctx context.Context, visit func(Entry) error) error {
	for after := ""; ; {
		page, next, err := s.storedSchedules(ctx, after, message.MaxPageSize)
		if err != nil {
			return err
		}
		for _, sc := range page {
			sc.shard, sc.revision, sc.readAt = nil, "", time.Time{}
			sc.settle()
			var entry Entry = sc
			if sc.damaged {
				entry = &Damaged{Schedule: sc.Name}
			}
			if err := visit(entry); err != nil {
				return err
			}
		}
		if after = next; after == "" {
			return nil
		}
	}
}

// scan passes on the pages of export.lua. Whatever is there throughout is in one of them, or in several.
func (s *Store) scan(ctx context.Context, sh *shard, what string, visit func(texts []string, numbers []int64) error) error {
	var server string
	for cursor := "0"; ; {
		a, err := s.runOne(ctx, &op{script: s.scripts.export, shard: sh, args: []any{what, cursor}})
		if err != nil {
			return err
		}
		if cursor != "0" && a.texts[0] != server {
			return errScanBroken
		}
		server, cursor = a.texts[0], a.texts[1]
		if err := visit(a.texts[2:], a.numbers); err != nil || cursor == "0" {
			return err
		}
	}
}
