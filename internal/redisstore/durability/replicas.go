package durability

import (
	"time"

	"github.com/delayd/delayd/internal/redisstore/connect"
)

const (
	// A replica reports its offset every second. One that is further behind than this doesn't keep up.
	maxReplicaLag = 2 * time.Second
	// askJoiningEvery spaces the waits for a new replica, which can take minutes to load its copy.
	askJoiningEvery = time.Second
)

// replicaTracker tells which of a master's replicas keep up with it. The
// master itself lists one that hangs, or is still loading, as online.
type replicaTracker struct {
	runID string
	// floor is the master's offset of at least maxReplicaLag ago, which a live replica has reached.
	// next is its offset at nextAt, and becomes the floor once it is as old.
	floor, next int64
	nextAt      time.Time
	askedAt     time.Time
}

// count returns how many replicas keep up, and how many have yet to report their first offset. The
// second number is zero unless it is time to ask those again.
func (t *replicaTracker) count(master connect.Info, now time.Time) (live, joining int) {
	if runID := master.RunID(); runID != t.runID {
		*t = replicaTracker{runID: runID}
	}
	offset := master.Number("master_repl_offset")
	if now.Sub(t.nextAt) >= maxReplicaLag {
		t.floor, t.next, t.nextAt = t.next, offset, now
	}
	for _, r := range master.Replicas() {
		switch {
		case time.Duration(r.SilentSeconds)*time.Second > maxReplicaLag:
		case r.Offset == 0:
			joining++
		case r.Offset >= min(t.floor, offset):
			live++
		}
	}
	if joining == 0 || now.Sub(t.askedAt) < askJoiningEvery {
		return live, 0
	}
	t.askedAt = now
	return live, joining
}
