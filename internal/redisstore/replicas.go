package redisstore

import "time"

const (
	// A replica reports its offset every second. One that is further behind than this doesn't keep up.
	maxReplicaLag = 2 * time.Second
	// greetEvery spaces the waits for a replica that has yet to report, which can take minutes to load its copy.
	greetEvery = time.Second
)

// replicaTracker tells which of a master's replicas keep up with it. The
// master itself lists one that hangs, or is still loading, as online.
type replicaTracker struct {
	server string
	// floor is the master's offset of at least maxReplicaLag ago. next takes its place once it is as old.
	floor, next int64
	nextAt      time.Time
	greetedAt   time.Time
}

// count returns how many replicas keep up, and how many more are worth asking whether they are ready.
func (t *replicaTracker) count(master info, now time.Time) (live, newcomers int) {
	if server := master.text("run_id"); server != t.server {
		*t = replicaTracker{server: server}
	}
	offset := master.number("master_repl_offset")
	if now.Sub(t.nextAt) >= maxReplicaLag {
		t.floor, t.next, t.nextAt = t.next, offset, now
	}
	for _, r := range master.replicas() {
		switch {
		case time.Duration(r.silentSeconds)*time.Second > maxReplicaLag:
		case r.offset == 0:
			newcomers++
		case r.offset >= min(t.floor, offset):
			live++
		}
	}
	if newcomers == 0 || now.Sub(t.greetedAt) < greetEvery {
		return live, 0
	}
	t.greetedAt = now
	return live, newcomers
}
