package durability

import (
	"context"
	"encoding/json"
	"math/rand/v2"
	"strconv"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/delayd/delayd/internal/redisstore/connect"
)

const (
	// writeCounters is how many counters a meta key has. Each store picks one at random, so other
	// stores' writes seldom hide its lost ones. A counter for each store would have to be cleaned up.
	writeCounters = 64
	// sameRollbackWithin joins the reports of a Cluster's shards that went back together.
	sameRollbackWithin = 5 * time.Second

	// saveRollback begins with a removal, without which a full Redis would refuse it.
	saveRollback = `redis.call('HDEL', KEYS[1], '') return redis.call('HSET', KEYS[1], 'rollback', ARGV[1])`
)

// Rollback says that Redis came back with older data than it had acknowledged, or with none.
type Rollback struct {
	NoticedAt time.Time `json:"noticed_at"`
	// Certain is false if Redis restarted from a snapshot, and no node is left that knows what came after it.
	Certain bool `json:"certain"`
}

// rollbackDetector notices a rollback. Each pipeline of writes raises a counter in
// Redis, which must then be above what it was after the last acknowledged one.
type rollbackDetector struct {
	// field is this store's counter in the meta keys.
	field string

	mu         sync.Mutex
	byKey      map[string]writeCount
	reports    int
	reportedAt time.Time
}

// writeCount is what a store knows of its counter under one key.
type writeCount struct {
	acknowledged int64
	// resets keeps a pipeline from before a rollback from being compared with those after it.
	resets int
	// behind is set if the server whose run id is suspect had a lower count. That is no loss until
	// it confirms a write: a former master is behind too, and never confirms one.
	behind  bool
	suspect string
}

func newRollbackDetector() rollbackDetector {
	return rollbackDetector{field: "writes:" + strconv.Itoa(rand.IntN(writeCounters)), byKey: map[string]writeCount{}}
}

// countWrite raises the counters in a pipeline. Once that has run, call check with the server that
// answered, and whether it confirmed the writes.
func (m *Monitor) countWrite(ctx context.Context, pipe redis.Pipeliner, keys []string) (check func(runID string, confirmed bool)) {
	if m.config.Server == Unknown {
		return func(string, bool) {}
	}
	d := &m.rollbacks
	before, counts := make([]writeCount, len(keys)), make([]*redis.IntCmd, len(keys))
	d.mu.Lock()
	defer d.mu.Unlock()
	for i, key := range keys {
		before[i], counts[i] = d.byKey[key], pipe.HIncrBy(ctx, key, d.field, 1)
	}
	return func(runID string, confirmed bool) {
		for i, key := range keys {
			if counts[i].Err() == nil && d.wentBack(key, before[i], counts[i].Val(), runID, confirmed) {
				m.reportRollback(ctx, key, Rollback{NoticedAt: m.config.Now(), Certain: true})
			}
		}
	}
}

// wentBack compares a counter's new value with what was known before its pipeline was sent.
func (d *rollbackDetector) wentBack(key string, before writeCount, value int64, runID string, confirmed bool) (lost bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	count := d.byKey[key]
	if count.resets != before.resets {
		return false
	}
	if value <= before.acknowledged {
		count.behind, count.suspect = true, runID
	}
	lost = confirmed && count.behind && count.suspect == runID
	switch {
	case lost:
		count = writeCount{acknowledged: value, resets: count.resets + 1}
	case confirmed:
		count.acknowledged, count.behind = max(count.acknowledged, value), false
	}
	d.byKey[key] = count
	return lost
}

// isNews counts a report and returns true, unless one has just been made.
func (d *rollbackDetector) isNews() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.reports > 0 && time.Since(d.reportedAt) < sameRollbackWithin {
		return false
	}
	d.reports, d.reportedAt = d.reports+1, time.Now()
	return true
}

func (d *rollbackDetector) reportCount() int {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.reports
}

// reportRollback logs it, and notes it in Redis for the metrics and for doctor.
func (m *Monitor) reportRollback(ctx context.Context, key string, r Rollback) {
	const effects = "submits are gone, and cancelled or delivered messages may be sent; " +
		"submit recent messages and cancels again, and use appendonly yes with --durability auto"
	log := m.config.Logger
	switch {
	case !m.rollbacks.isNews():
	case r.Certain:
		log.Warn("redis went back to older data, and has lost writes that it had acknowledged: " + effects)
	default:
		log.Warn("redis restarted from a snapshot, and went back to older data if anything was written after that: such " + effects)
	}
	note, _ := json.Marshal(r) // Its fields can't fail.
	if err := m.config.Client.Eval(ctx, saveRollback, []string{key}, note).Err(); err != nil {
		log.Warn("can't note the rollback in redis, so doctor won't show it", "error", err)
	}
}

// RestartedFromSnapshot reports whether Redis has started from a snapshot that was taken while a node
// ran, and no node has run since. The write counters can't catch that, since no store outlived it.
// It changes nothing.
func (m *Monitor) RestartedFromSnapshot(ctx context.Context) (bool, error) {
	key, err := m.findRestarted(ctx)
	return key != "", err
}

// ReportUnseenRestart reports a restart from a snapshot as a possible rollback. It returns false if
// it couldn't check.
func (m *Monitor) ReportUnseenRestart(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	key, err := m.findRestarted(ctx)
	if key != "" {
		m.reportRollback(ctx, key, Rollback{NoticedAt: m.config.Now()})
	}
	return err == nil
}

// findRestarted returns a state key of a master that restarted from a snapshot, or "". The sign is a
// lease from before the server's start: a node that stops cleanly releases its leases.
func (m *Monitor) findRestarted(ctx context.Context) (found string, err error) {
	if m.config.Server != Redis {
		return "", nil
	}
	var mu sync.Mutex
	err = connect.ForEachMaster(ctx, m.config.Client, func(ctx context.Context, master redis.Cmdable, _ string) {
		server := connect.Info(master.Info(ctx).Val())
		if server.Text("aof_enabled") != "0" {
			return
		}
		if key := m.leasedBefore(ctx, master, startOf(server)); key != "" {
			mu.Lock()
			defer mu.Unlock()
			found = key
		}
	})
	if found != "" && len(m.stateKeys) == 1 {
		found = m.stateKeys[0]
	}
	return found, connect.Classify(err)
}

// startOf estimates when the server started, which Redis gives only to the second. Data from before
// that time was loaded from disk.
func startOf(server connect.Info) time.Time {
	started := time.Unix(server.Number("server_time_usec")/1e6-server.Number("uptime_in_seconds"), 0)
	if server.Number("rdb_last_load_keys_loaded") > 0 {
		return started.Add(time.Second)
	}
	return started
}

// leasedBefore returns the meta key of one of the master's shards that still has an owner. It returns
// "" if there is none, or if any lease there has been renewed since the limit.
func (m *Monitor) leasedBefore(ctx context.Context, master redis.Cmdable, limit time.Time) (leased string) {
	pipe := master.Pipeline()
	replies := make([]*redis.SliceCmd, len(m.config.MetaKeys))
	for i, key := range m.config.MetaKeys {
		replies[i] = pipe.HMGet(ctx, key, "owner", "renewed")
	}
	_, _ = pipe.Exec(ctx) // A Cluster's master refuses the keys of the others.
	for i, reply := range replies {
		var lease struct {
			Owner     string `redis:"owner"`
			RenewedMs string `redis:"renewed"`
		}
		_ = reply.Scan(&lease) // A refused key leaves it empty.
		renewedMs, err := strconv.ParseFloat(lease.RenewedMs, 64)
		switch {
		case err != nil:
		case !time.UnixMilli(int64(renewedMs)).Before(limit):
			return ""
		case lease.Owner != "":
			leased = m.config.MetaKeys[i]
		}
	}
	return leased
}
