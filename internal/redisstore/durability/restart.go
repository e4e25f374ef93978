package durability

import (
	"context"
	"strconv"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/delayd/delayd/internal/redisstore/connect"
)

// The write counters catch a rollback only for a store that outlives it. This file catches a Redis
// that restarted from a snapshot while no node was running.

const restartCheckTimeout = time.Second

// RestartedFromSnapshot reports whether Redis has started from a snapshot that was taken while a node
// ran, and no node has run since. It changes nothing.
func (m *Monitor) RestartedFromSnapshot(ctx context.Context) (bool, error) {
	key, err := m.findRestarted(ctx)
	return key != "", err
}

// ReportUnseenRestart reports such a restart as a possible rollback. It returns whether it could look.
func (m *Monitor) ReportUnseenRestart(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, restartCheckTimeout)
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
	err = forEachMaster(ctx, m.config.Client, func(ctx context.Context, master redis.Cmdable, _ string) {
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

// startOf returns a time such that whatever the server holds from before it was loaded from disk.
// Redis gives its start only to the second.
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
