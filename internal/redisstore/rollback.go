package redisstore

import (
	"context"
	"encoding/json"
	"math/rand/v2"
	"strconv"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
)

const (
	// writeCounters is how many counters a shard has. Each store picks one, so that other
	// stores' writes seldom make up for its lost ones, and the counters need no clearing up.
	writeCounters = 64
	// sameRollbackWithin joins the reports of a Cluster's shards that went back together.
	sameRollbackWithin = 5 * time.Second

	// noteRollback begins with a removal, for a full Redis.
	noteRollback = `redis.call('HDEL', KEYS[1], '') return redis.call('HSET', KEYS[1], 'rollback', ARGV[1])`
)

// Rollback says that Redis came back with older data than it had acknowledged, or with none.
type Rollback struct {
	NoticedAt time.Time `json:"noticed_at"`
	// Certain is false if Redis restarted from a snapshot, and no node is left that knows what came after it.
	Certain bool `json:"certain"`
}

func parseRollback(text string) (r Rollback) {
	if json.Unmarshal([]byte(text), &r) != nil {
		return Rollback{}
	}
	return r
}

// writeCounts notices a rollback. Each pipeline of writes raises a counter in
// Redis, which must then be above what it was after the last acknowledged one.
type writeCounts struct {
	field string

	mu         sync.Mutex
	byShard    map[*shard]writeCount
	reports    int
	reportedAt time.Time
}

type writeCount struct {
	acknowledged int64
	// resets keeps a pipeline from before a rollback from being compared with those after it.
	resets int
	// behind is set if the server with the run id of suspect had a lower count. That is
	// no loss until it confirms a write: a former master is behind too, and never does.
	behind  bool
	suspect string
}

func newWriteCounts() writeCounts {
	return writeCounts{field: "writes:" + strconv.Itoa(rand.IntN(writeCounters)), byShard: map[*shard]writeCount{}}
}

// countWrite adds the counting to a pipeline. Its result takes the server that answered, and whether the writes count.
func (s *Store) countWrite(ctx context.Context, pipe redis.Pipeliner, shards []*shard) (judge func(server string, confirmed bool)) {
	if s.safety.kind == kindOpaque {
		return func(string, bool) {}
	}
	w := &s.safety.writes
	before, counts := make([]writeCount, len(shards)), make([]*redis.IntCmd, len(shards))
	w.mu.Lock()
	defer w.mu.Unlock()
	for i, sh := range shards {
		before[i], counts[i] = w.byShard[sh], pipe.HIncrBy(ctx, sh.meta(), w.field, 1)
	}
	return func(server string, confirmed bool) {
		for i, sh := range shards {
			if counts[i].Err() == nil && w.wentBack(sh, before[i], counts[i].Val(), server, confirmed) {
				s.reportRollback(ctx, sh, Rollback{NoticedAt: s.Now(), Certain: true})
			}
		}
	}
}

// wentBack takes a counter's new value, and what was known of it before its pipeline was sent.
func (w *writeCounts) wentBack(sh *shard, before writeCount, value int64, server string, confirmed bool) (lost bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	count := w.byShard[sh]
	if count.resets != before.resets {
		return false
	}
	if value <= before.acknowledged {
		count.behind, count.suspect = true, server
	}
	switch lost = confirmed && count.behind && count.suspect == server; {
	case lost:
		count = writeCount{acknowledged: value, resets: count.resets + 1}
	case confirmed:
		count.acknowledged, count.behind = max(count.acknowledged, value), false
	}
	w.byShard[sh] = count
	return lost
}

// isNews counts a report, unless one has just been made.
func (w *writeCounts) isNews() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.reports > 0 && time.Since(w.reportedAt) < sameRollbackWithin {
		return false
	}
	w.reports, w.reportedAt = w.reports+1, time.Now()
	return true
}

func (w *writeCounts) reportCount() int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.reports
}

// reportRollback logs it, and notes it in Redis for the metrics and for doctor.
func (s *Store) reportRollback(ctx context.Context, sh *shard, r Rollback) {
	const effects = "submits are gone, and cancelled or delivered messages may be sent; " +
		"submit recent messages and cancels again, and use appendonly yes with --durability auto"
	switch log := s.safety.log; {
	case !s.safety.writes.isNews():
	case r.Certain:
		log.Warn("redis went back to older data, and has lost writes that it had acknowledged: " + effects)
	default:
		log.Warn("redis restarted from a snapshot, and went back to older data if anything was written after that: such " + effects)
	}
	note, _ := json.Marshal(r) // Its fields can't fail.
	if err := s.client.Eval(ctx, noteRollback, []string{sh.meta()}, note).Err(); err != nil {
		s.safety.log.Warn("can't note the rollback in redis, so doctor won't show it", "error", err)
	}
}

// reportUnseenRestart reports what [Store.RestartedFromSnapshot] finds, and returns whether it could look.
func (s *Store) reportUnseenRestart(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, proofTimeout)
	defer cancel()
	sh, err := s.restartedShard(ctx)
	if sh != nil {
		s.reportRollback(ctx, sh, Rollback{NoticedAt: s.Now()})
	}
	return err == nil
}

// RestartedFromSnapshot reports whether Redis has started from a snapshot that was taken
// while a node ran, and no node has run since. It changes nothing.
func (s *Store) RestartedFromSnapshot(ctx context.Context) (bool, error) {
	sh, err := s.restartedShard(ctx)
	return sh != nil, err
}

// restartedShard returns the marked shard of such a master, or nil. The sign is a lease from before the server's start.
func (s *Store) restartedShard(ctx context.Context) (found *shard, err error) {
	if s.safety.kind != kindRedis {
		return nil, nil
	}
	var mu sync.Mutex
	err = forEachMaster(ctx, s.client, func(ctx context.Context, master redis.Cmdable, _ string) {
		server := info(master.Info(ctx).Val())
		if server.text("aof_enabled") != "0" {
			return
		}
		if sh := s.leasedBefore(ctx, master, startOf(server)); sh != nil {
			mu.Lock()
			defer mu.Unlock()
			found = sh
		}
	})
	if found != nil && len(s.markedShards()) == 1 {
		found = s.shards[0]
	}
	return found, classify(err)
}

// startOf returns a time before which whatever a server holds was loaded from disk. Redis gives its start only to the second.
func startOf(server info) time.Time {
	started := time.Unix(server.number("server_time_usec")/1e6-server.number("uptime_in_seconds"), 0)
	if server.number("rdb_last_load_keys_loaded") > 0 {
		return started.Add(time.Second)
	}
	return started
}

// leasedBefore returns a shard of the master that is still leased, if no lease there has been renewed since the time.
func (s *Store) leasedBefore(ctx context.Context, master redis.Cmdable, limit time.Time) (leased *shard) {
	pipe := master.Pipeline()
	leases := make([]*redis.SliceCmd, len(s.shards))
	for i, sh := range s.shards {
		leases[i] = pipe.HMGet(ctx, sh.meta(), "owner", "renewed")
	}
	_, _ = pipe.Exec(ctx) // A Cluster's master refuses the keys of the others.
	for i, lease := range leases {
		if lease.Err() != nil || len(lease.Val()) == 0 {
			continue
		}
		renewed, _ := lease.Val()[1].(string)
		renewedMs, err := strconv.ParseFloat(renewed, 64)
		switch {
		case err != nil:
		case !timeOf(int64(renewedMs)).Before(limit):
			return nil
		case lease.Val()[0] != nil:
			leased = s.shards[i]
		}
	}
	return leased
}
