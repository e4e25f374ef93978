package redisstore

import (
	"encoding/json"
	"time"
)

const (
	// A master that is short of replicas may have been replaced by one of them. These
	// say how long its writes are refused before it may go on without: see [expectation.mayGoOn].
	promotedHold  = time.Second
	witnessedHold = 5 * time.Second
	longHold      = 30 * time.Second

	// missingFor is how long a lost replica is reported. After that it counts as removed on purpose.
	missingFor = 24 * time.Hour
)

// expectation is how many replicas must confirm a write with auto. It is kept in Redis, so
// that all nodes agree, and one that starts on a master that is cut off waits like the others.
type expectation struct {
	// Server is the run id of the master that it holds for, and History that master's replication id.
	Server  string `json:"server"`
	History string `json:"history"`
	// Want replicas must confirm. Most is how many there were before any was lost.
	Want int `json:"want"`
	Most int `json:"most"`
	// Promoted is set if the master was itself one of those Most.
	Promoted bool `json:"promoted,omitempty"`
	// ShortMs is since when fewer than Want keep up, and LoweredMs when Want was last lowered.
	ShortMs   int64 `json:"short_ms,omitempty"`
	LoweredMs int64 `json:"lowered_ms,omitempty"`
	// ChangedMs orders the copies.
	ChangedMs int64 `json:"changed_ms"`
}

// parseExpectation returns the zero value for a shard that has none.
func parseExpectation(text string) (e expectation) {
	if text == "" || json.Unmarshal([]byte(text), &e) != nil {
		return expectation{}
	}
	return e
}

func (e expectation) encode() []byte {
	text, _ := json.Marshal(e) // Its fields can't fail.
	return text
}

// latest chooses between the copy that a server holds, and the one that this store last saw.
func latest(stored, known expectation, server string) expectation {
	if stored.ChangedMs >= known.ChangedMs || stored.Server == server && known.Server != server {
		return stored
	}
	return known
}

// on carries it over to the master that answered. Leave to go on with fewer
// replicas was given to one process, so any other must earn it again.
func (e expectation) on(master info) expectation {
	if server := master.text("run_id"); e.Server != server {
		promoted := e.History != "" && e.History == master.text("master_replid2")
		e = expectation{Server: server, Want: e.Most, Most: e.Most, Promoted: promoted, ChangedMs: e.ChangedMs}
	}
	e.History = master.text("master_replid")
	return e
}

// with takes in how many replicas keep up now. More raise it at once, since any of them could be promoted.
func (e expectation) with(live int, nowMs int64) expectation {
	if live < e.Want {
		if e.ShortMs == 0 {
			e.ShortMs = nowMs
		}
		return e
	}
	e.Want, e.ShortMs = live, 0
	if live >= e.Most || e.LoweredMs != 0 && nowMs-e.LoweredMs > missingFor.Milliseconds() {
		e.Most, e.Promoted, e.LoweredMs = live, false, 0
	}
	return e
}

// mayGoOn reports whether a master that has been short of replicas for a time may go on with those that are live.
func (e expectation) mayGoOn(live int, short time.Duration, p proof) bool {
	switch {
	case !p.isMaster:
		return false
	case p.replicasUp > live:
		// One that is up, but doesn't follow, would be promoted without the writes. As a rule it is on its way back.
		return short >= longHold
	case e.Promoted && live >= e.Most-1:
		return short >= promotedHold // The failover is over, and explains the gap.
	case p.witnessed:
		return short >= witnessedHold // By then, news of a promotion has reached every witness.
	}
	return short >= longHold
}

func (e expectation) loweredTo(live int, nowMs int64) expectation {
	e.Want, e.ShortMs, e.LoweredMs = live, 0, nowMs
	return e
}

// missing is at least one while the master is short, though it isn't yet known how many are gone.
func (e expectation) missing() int {
	if e.ShortMs != 0 {
		return e.Most - e.Want + 1
	}
	return e.Most - e.Want
}
