package redischeck

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/delayd/delayd/internal/redisstore/connect"
)

const (
	// clockReadings are taken of each master, since one may meet a slow command.
	clockReadings = 3

	topologyTries    = 3
	topologyPatience = time.Second
)

// Master is what one master says of itself.
type Master struct {
	// Name is "Redis", or has the address of one in a Cluster.
	Name string
	// Err says why it gave no INFO.
	Err error
	// Clock is nil if it wasn't read.
	Clock *Clock

	inCluster bool
	info      connect.Info
	// settings are those of a Kvrocks, which has them only in CONFIG.
	settings map[string]string
}

// Clock says how far a master's clock is ahead of this machine's, give or take Uncertainty.
type Clock struct{ Ahead, Uncertainty time.Duration }

// Survey reads every master's INFO and clock. It fails only if it can't tell which masters there are.
func Survey(ctx context.Context, client redis.UniversalClient) ([]Master, error) {
	return eachMaster(ctx, client, func(m *Master, ctx context.Context, master redis.Cmdable) {
		m.readInfo(ctx, master)
		m.readClock(ctx, master)
	})
}

// eachMaster reads the masters concurrently, and returns them sorted by name. It makes several short
// tries to list a Cluster's, because go-redis asks a server at random, and one that hangs would take
// all the time.
func eachMaster(ctx context.Context, client redis.UniversalClient, read func(*Master, context.Context, redis.Cmdable)) (masters []Master, err error) {
	_, inCluster := client.(*redis.ClusterClient)
	var mu sync.Mutex
	for range topologyTries {
		try, cancel := context.WithTimeout(ctx, topologyPatience)
		err = connect.ForEachMaster(try, client, func(_ context.Context, master redis.Cmdable, name string) {
			m := Master{Name: name, inCluster: inCluster}
			read(&m, ctx, master) // with the caller's time, not the try's
			mu.Lock()
			defer mu.Unlock()
			masters = append(masters, m)
		})
		cancel()
		if err == nil {
			break
		}
	}
	slices.SortFunc(masters, func(a, b Master) int { return strings.Compare(a.Name, b.Name) })
	return masters, err
}

func (m *Master) readInfo(ctx context.Context, master redis.Cmdable) {
	text, err := master.Info(ctx).Result()
	m.info, m.Err = connect.Info(text), err
	if !m.info.IsKvrocks() {
		return
	}
	settings, err := master.ConfigGet(ctx, "*").Result()
	if _, refused := errors.AsType[redis.Error](err); !refused {
		m.settings, m.Err = settings, err
	}
}

// readClock keeps the reading with the shortest round trip.
func (m *Master) readClock(ctx context.Context, master redis.Cmdable) {
	for range clockReadings {
		sent := time.Now()
		reading, err := master.Time(ctx).Result()
		if err != nil {
			return
		}
		if doubt := time.Since(sent) / 2; m.Clock == nil || doubt < m.Clock.Uncertainty {
			m.Clock = &Clock{Ahead: reading.Sub(sent.Add(doubt)), Uncertainty: doubt}
		}
	}
}

// Release names the server's product and version. It is empty if the server doesn't say.
func (m *Master) Release() string {
	for _, product := range []string{"Kvrocks", "Valkey", "Redis"} {
		if version := m.info.Text(strings.ToLower(product) + "_version"); version != "" {
			return product + " " + version
		}
	}
	return ""
}

// Reports says whether the server's INFO has enough to judge the subject.
func (m *Master) Reports(subject Subject) bool {
	field := map[Subject]string{Kind: "redis_version", Eviction: "maxmemory_policy", Persistence: "aof_enabled", Headroom: "maxmemory"}[subject]
	return cmp.Or(m.info.Text("kvrocks_version"), m.info.Text(field)) != ""
}
