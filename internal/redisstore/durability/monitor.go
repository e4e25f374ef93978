package durability

import (
	"cmp"
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/delayd/delayd/internal/redisstore/connect"
)

// Config describes the namespace that a [Monitor] looks after.
type Config struct {
	Client redis.UniversalClient
	// Server is what [CheckServer] found.
	Server Server
	Level  Level
	// MetaKeys names each shard's hash of metadata, where the monitor keeps its state too.
	MetaKeys []string
	// Now estimates Redis's clock.
	Now    func() time.Time
	Logger *slog.Logger
}

// Monitor confirms one store's writes, and notices rollbacks. It is safe for concurrent use.
type Monitor struct {
	config Config
	// stateKeys are the meta keys that hold a master's quorum, write counters and last rollback.
	// Outside a Cluster all shards have the same master, so the first stands for them.
	stateKeys []string
	// hook is nil for a Cluster, whose client follows a failover by itself.
	hook      *connect.Hook
	rollbacks rollbackDetector

	mu sync.Mutex
	// masters has the state of the level auto, by address. The only master's address is "".
	masters map[string]*masterState
}

// NewMonitor returns a monitor. With auto, it learns the addresses of all sentinels while they are up.
func NewMonitor(ctx context.Context, config Config) *Monitor {
	config.Logger = cmp.Or(config.Logger, slog.New(slog.DiscardHandler))
	m := &Monitor{config: config, stateKeys: config.MetaKeys, rollbacks: newRollbackDetector(), masters: map[string]*masterState{}}
	if _, isCluster := config.Client.(*redis.ClusterClient); !isCluster {
		m.stateKeys = config.MetaKeys[:1]
	}
	if client, ok := config.Client.(*redis.Client); ok && m.TracksReplicas() {
		m.hook = connect.HookOf(ctx, client)
		if m.hook.Sentinels != nil {
			m.hook.Sentinels.Ask(ctx)
		}
	}
	return m
}

// TracksReplicas reports whether the level is auto, on a server that tells of its replicas.
func (m *Monitor) TracksReplicas() bool { return m.config.Level.IsAuto() && m.config.Server == Redis }

// Waits reports whether a write needs more than the master's answer to count.
func (m *Monitor) Waits() bool {
	return m.config.Level.Replicas > 0 || m.config.Level.Fsync || m.TracksReplicas()
}

// StateKeys returns the meta keys that hold the monitor's state: each shard's in a Cluster, and else
// only the first shard's.
func (m *Monitor) StateKeys() []string { return m.stateKeys }

// Confirm ends a pipeline of writes to a master with the commands that make them count. The address is
// "" outside a Cluster, and keys are the [Monitor.StateKeys] of the shards that were written to.
// Call the result once the pipeline has run. If it fails, with [ErrUnconfirmed], no write counts.
func (m *Monitor) Confirm(ctx context.Context, pipe redis.Pipeliner, master redis.Cmdable, addr string, keys []string) (result func() error) {
	checkCounters := m.countWrite(ctx, pipe, keys)
	waited := m.addWait(ctx, pipe, master, addr, keys)
	return func() error {
		runID, err := waited()
		checkCounters(runID, err == nil)
		return err
	}
}

// A waitResult is called once its pipeline has run. Only auto learns which server answered.
type waitResult func() (runID string, err error)

func (m *Monitor) addWait(ctx context.Context, pipe redis.Pipeliner, master redis.Cmdable, addr string, keys []string) waitResult {
	switch {
	case m.TracksReplicas():
		return m.masterAt(addr).addWait(ctx, pipe, master, keys)
	case m.Waits():
		return m.config.Level.addWait(ctx, pipe, keys)
	}
	return func() (string, error) { return "", nil }
}

func (m *Monitor) masterAt(addr string) *masterState {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.masters[addr] == nil {
		m.masters[addr] = &masterState{monitor: m, addr: addr}
	}
	return m.masters[addr]
}

// Status is what a namespace's stores have found out about its Redis.
type Status struct {
	// Replicas is how many must confirm each write at the level auto, and Missing how many were lately
	// lost. In a Cluster, both are of the master that is worst off.
	Replicas, Missing int
	// Waiting is set while writes are refused, because a missing replica may be taking over.
	Waiting bool
	// Rollback is the latest, or the zero value.
	Rollback Rollback
	// Rollbacks counts those that this store has reported.
	Rollbacks int
}

const statusTimeout = 5 * time.Second

// Status reads the state that monitors keep in Redis. It changes nothing.
func (m *Monitor) Status(ctx context.Context) (Status, error) {
	ctx, cancel := context.WithTimeout(ctx, statusTimeout)
	defer cancel()
	pipe := m.config.Client.Pipeline()
	var replies []*redis.SliceCmd
	for _, key := range m.stateKeys {
		replies = append(replies, pipe.HMGet(ctx, key, "replicas", "rollback"))
	}
	if _, err := pipe.Exec(ctx); err != nil {
		return Status{}, connect.Classify(err)
	}
	status := Status{Rollbacks: m.rollbacks.reportCount()}
	for i, reply := range replies {
		var stored struct {
			Quorum   string `redis:"replicas"`
			Rollback string `redis:"rollback"`
		}
		_ = reply.Scan(&stored) // Any value fits a string.
		q := parseJSON[quorum](stored.Quorum)
		if m.config.Now().Sub(time.UnixMilli(q.ChangedMs)) > missingFor {
			q.Peak, q.ShortSinceMs = q.Required, 0 // No node with auto has kept it up to date.
		}
		if i == 0 || q.Required < status.Replicas {
			status.Replicas = q.Required
		}
		status.Missing, status.Waiting = max(status.Missing, q.missing()), status.Waiting || q.isShort()
		if r := parseJSON[Rollback](stored.Rollback); r.NoticedAt.After(status.Rollback.NoticedAt) {
			status.Rollback = r
		}
	}
	return status, nil
}
