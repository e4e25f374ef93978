package durability

import (
	"context"
	"errors"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/delayd/delayd/internal/redisstore/connect"
	"github.com/delayd/delayd/internal/wait"
)

const maxAOFPollInterval = 20 * time.Millisecond

var errAOFBehind = errors.New("redis hasn't written it to its append-only file; check its disk")

// awaitAOF waits until the writes that a server took before it gave the INFO are in its append-only
// file (AOF).
//
// Usually Redis writes the file before it answers, and there is nothing to wait for. But with
// "appendfsync everysec" it puts that off for up to two seconds while an fsync is under way, and a
// kill meanwhile would lose what it had acknowledged.
func awaitAOF(ctx context.Context, master redis.Cmdable, runID string, afterWrites connect.Info) error {
	pause := time.Millisecond
	for current := afterWrites; isStillBuffered(current, afterWrites); pause = min(2*pause, maxAOFPollInterval) {
		if !wait.Sleep(ctx, pause) {
			return unconfirmed(errAOFBehind)
		}
		pipe := master.Pipeline()
		server, persistence := pipe.Info(ctx, "server"), pipe.Info(ctx, "persistence")
		if _, err := pipe.Exec(ctx); err != nil {
			return unconfirmed(errors.Join(errAOFBehind, err))
		}
		if connect.Info(server.Val()).RunID() != runID {
			return unconfirmed(errOtherServer)
		}
		current = connect.Info(persistence.Val())
	}
	return nil
}

// isStillBuffered reports whether Redis's buffer may still hold what it held at the earlier INFO.
// Each write to the file empties the buffer, so any change in the file's size says no.
func isStillBuffered(current, earlier connect.Info) bool {
	return current.Number("aof_pending_bio_fsync") > 0 && current.Number("aof_buffer_length") > 0 &&
		current.Text("aof_current_size") == earlier.Text("aof_current_size")
}
