package redisstore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/redis/go-redis/v9"
)

// formatMark is the value of a namespace's format key.
type formatMark struct {
	version, shards int
	// upgrading is set until the data has the version's form. Earlier releases refuse it all the same.
	upgrading bool
}

const upgradingSuffix = " upgrading"

func (m formatMark) String() string {
	text := strconv.Itoa(m.version) + " " + strconv.Itoa(m.shards)
	if m.upgrading {
		return text + upgradingSuffix
	}
	return text
}

func formatOf(shards int) string {
	return formatMark{version: formatVersion, shards: shards}.String()
}

// agreeOnFormat returns the namespace's mark. It writes only to a
// new namespace, so that a node can start on a full Redis and drain it.
func agreeOnFormat(ctx context.Context, client redis.UniversalClient, options Options) (formatMark, error) {
	key := formatKey(options.Namespace)
	stored, err := client.Get(ctx, key).Result()
	if errors.Is(err, redis.Nil) {
		ours := formatOf(cmp.Or(options.Shards, DefaultShards))
		if err = client.SetNX(ctx, key, ours, 0).Err(); err == nil {
			stored, err = client.Get(ctx, key).Result()
		}
	}
	if err != nil {
		return formatMark{}, classify(err)
	}

	mark := formatMark{upgrading: strings.HasSuffix(stored, upgradingSuffix)}
	_, err = fmt.Sscanf(stored, "%d %d", &mark.version, &mark.shards)
	switch {
	case mark.version > formatVersion:
		return mark, fmt.Errorf("namespace %q has format %d: %w", options.Namespace, mark.version, ErrNewerFormat)
	case err != nil || mark.String() != stored || mark.version < 1 || mark.shards < 1 || mark.shards > MaxShards:
		return mark, fmt.Errorf("the Redis key %s holds something that delayd didn't write; use another namespace", key)
	case options.Shards != 0 && options.Shards != mark.shards:
		return mark, fmt.Errorf("namespace %q has %d shards, not %d: %w", options.Namespace, mark.shards, options.Shards, ErrShardCount)
	}
	return mark, nil
}

// readFormat is agreeOnFormat for a store that is open.
func (s *Store) readFormat(ctx context.Context) (formatMark, error) {
	options := s.options
	options.Shards = len(s.shards)
	return agreeOnFormat(ctx, s.client, options)
}

// changeFormat does nothing if another node has changed the mark since it was read.
func (s *Store) changeFormat(ctx context.Context, read, next formatMark) error {
	return classify(s.client.Eval(ctx, luaFile("format"), []string{formatKey(s.options.Namespace)}, read.String(), next.String()).Err())
}

// restoreFormat marks the namespace again after Redis has lost the mark, unless another node was first,
// with another. If Redis has gone back to before an upgrade, [Store.Tidy] does that work again.
func (s *Store) restoreFormat(ctx context.Context) error {
	mark, err := s.readFormat(ctx)
	if err != nil {
		return err
	}
	return s.changeFormat(ctx, mark, formatMark{version: formatVersion, shards: mark.shards})
}
