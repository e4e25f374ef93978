package redisstore

import (
	"context"
	"errors"
	"time"

	"github.com/redis/go-redis/v9"
)

const maxLogPollInterval = 20 * time.Millisecond

var errLogBehind = errors.New("redis hasn't written it to its append-only file; check its disk")

// awaitLog waits until what a server had taken when it gave the INFO is in its append-only file.
//
// As a rule Redis writes the file before it answers, and there is nothing to wait
// for. But with "appendfsync everysec" it puts that off for up to two seconds while
// an fsync is under way, and a kill meanwhile would lose what it had acknowledged.
func awaitLog(ctx context.Context, master redis.Cmdable, server string, taken info) error {
	for log, pause := taken, time.Millisecond; holdsBack(log, taken); pause = min(2*pause, maxLogPollInterval) {
		select {
		case <-ctx.Done():
			return unconfirmed(errLogBehind)
		case <-time.After(pause):
		}
		pipe := master.Pipeline()
		identity, persistence := pipe.Info(ctx, "server"), pipe.Info(ctx, "persistence")
		if _, err := pipe.Exec(ctx); err != nil {
			return unconfirmed(errors.Join(errLogBehind, err))
		}
		if info(identity.Val()).text("run_id") != server {
			return unconfirmed(errOtherServer)
		}
		log = info(persistence.Val())
	}
	return nil
}

// holdsBack reports whether Redis's buffer may still hold what it held at the earlier INFO. Each write to the file takes all of it.
func holdsBack(log, earlier info) bool {
	return log.number("aof_pending_bio_fsync") > 0 && log.number("aof_buffer_length") > 0 &&
		log.text("aof_current_size") == earlier.text("aof_current_size")
}
