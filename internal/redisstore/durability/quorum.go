package durability

import (
	"encoding/json"
	"time"

	"github.com/delayd/delayd/internal/redisstore/connect"
)

const (
	// A master that is short of replicas may have been replaced by one of them. These say how long
	// its writes are refused before it may go on without: see [quorum.mayLower].
	promotedHold  = time.Second
	witnessedHold = 5 * time.Second
	longHold      = 30 * time.Second

	// missingFor is how long a lost replica is reported. After that it counts as removed on purpose.
	missingFor = 24 * time.Hour
)

// quorum is how many replicas must confirm a write at the level auto. It is kept in Redis as JSON, so
// that all nodes agree, and one that starts on a master that is cut off waits like the others.
type quorum struct {
	// RunID and ReplicationID are those of the master that it holds for.
	RunID         string `json:"server"`
	ReplicationID string `json:"history"`
	// Required replicas must confirm. Peak is how many there were before any was lost.
	Required int `json:"want"`
	Peak     int `json:"most"`
	// Promoted is set if the master was itself one of those replicas, until a failover.
	Promoted bool `json:"promoted,omitempty"`
	// ShortSinceMs is since when fewer than Required keep up, and LoweredMs when that was last lowered.
	ShortSinceMs int64 `json:"short_ms,omitempty"`
	LoweredMs    int64 `json:"lowered_ms,omitempty"`
	// ChangedMs tells which of two copies is the later.
	ChangedMs int64 `json:"changed_ms"`
}

// parseJSON returns the zero value for a field of a meta key that is missing or corrupt.
func parseJSON[T quorum | Rollback](text string) T {
	var value, zero T
	if text == "" || json.Unmarshal([]byte(text), &value) != nil {
		return zero
	}
	return value
}

func (q quorum) encode() []byte {
	text, _ := json.Marshal(q) // Its fields can't fail.
	return text
}

func (q quorum) isShort() bool { return q.ShortSinceMs != 0 }

// latest chooses between the copy that the server with the run id holds, and the one last seen here.
func latest(stored, known quorum, runID string) quorum {
	if stored.ChangedMs >= known.ChangedMs || stored.RunID == runID && known.RunID != runID {
		return stored
	}
	return known
}

// forMaster carries the quorum over to the master that answered. A lowered quorum holds only for the
// process that was shown to be the master, so any other starts from the peak again.
func (q quorum) forMaster(master connect.Info) quorum {
	if runID := master.RunID(); q.RunID != runID {
		promoted := q.ReplicationID != "" && q.ReplicationID == master.Text("master_replid2")
		q = quorum{RunID: runID, Required: q.Peak, Peak: q.Peak, Promoted: promoted, ChangedMs: q.ChangedMs}
	}
	q.ReplicationID = master.Text("master_replid")
	return q
}

// withLive takes in how many replicas keep up now. More raise the quorum at once, since any of them
// could be promoted. Fewer only mark it as short.
func (q quorum) withLive(live int, nowMs int64) quorum {
	if live < q.Required {
		if !q.isShort() {
			q.ShortSinceMs = nowMs
		}
		return q
	}
	q.Required, q.ShortSinceMs = live, 0
	if live >= q.Peak || q.LoweredMs != 0 && nowMs-q.LoweredMs > missingFor.Milliseconds() {
		q.Peak, q.Promoted, q.LoweredMs = live, false, 0
	}
	return q
}

// mayLower reports whether a master that has been short of replicas may go on with the live ones.
func (q quorum) mayLower(live int, shortFor time.Duration, check masterCheck) bool {
	switch {
	case !check.isMaster:
		return false
	case check.replicasUp > live:
		// A replica that is up, but doesn't follow, would be promoted without the writes. Usually it
		// is about to reconnect.
		return shortFor >= longHold
	case q.Promoted && live >= q.Peak-1:
		return shortFor >= promotedHold // The failover is over, and explains the missing replica.
	case check.witnessed:
		return shortFor >= witnessedHold // By then, news of a promotion has reached every witness.
	}
	return shortFor >= longHold
}

func (q quorum) loweredTo(live int, nowMs int64) quorum {
	q.Required, q.ShortSinceMs, q.LoweredMs = live, 0, nowMs
	return q
}

// missing is at least one while the master is short, though it isn't yet known how many are gone.
func (q quorum) missing() int {
	if q.isShort() {
		return q.Peak - q.Required + 1
	}
	return q.Peak - q.Required
}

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
