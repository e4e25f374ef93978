package connect

import (
	"context"
	"errors"
	"maps"
	"net"
	"slices"
	"sync"

	"github.com/redis/go-redis/v9"
)

// maxSentinels bounds the addresses that are remembered.
const maxSentinels = 64

// Sentinels asks all of a master's sentinels about it. go-redis believes whichever answers first.
type Sentinels struct {
	options *redis.FailoverOptions

	mu sync.Mutex
	// peers are the addresses that they gave for each other, in case those of the URL go down.
	peers []string
}

// SentinelView is what one sentinel says. Each map has its fields for one server.
type SentinelView struct {
	Master          map[string]string
	Peers, Replicas []map[string]string
	Err             error
}

// Ask returns a view for each address, some of which may lead to the same sentinel.
func (s *Sentinels) Ask(ctx context.Context) []SentinelView {
	ctx, cancel := context.WithTimeout(ctx, sentinelTimeout)
	defer cancel()
	s.mu.Lock()
	addrs := slices.Compact(slices.Sorted(slices.Values(slices.Concat(s.options.SentinelAddrs, s.peers))))
	s.mu.Unlock()

	views := make([]SentinelView, len(addrs))
	var asking sync.WaitGroup
	for i, addr := range addrs {
		asking.Go(func() { views[i] = s.askOne(ctx, addr) })
	}
	asking.Wait()

	peers := map[string]bool{}
	for _, view := range views {
		for _, peer := range view.Peers {
			peers[net.JoinHostPort(peer["ip"], peer["port"])] = true
		}
	}
	if len(peers) > 0 {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.peers = slices.Sorted(maps.Keys(peers))[:min(len(peers), maxSentinels)]
	}
	return views
}

func (s *Sentinels) askOne(ctx context.Context, addr string) (view SentinelView) {
	sentinel := redis.NewSentinelClient(oneShot(&redis.Options{
		Addr: addr, Username: s.options.SentinelUsername, Password: s.options.SentinelPassword, TLSConfig: s.options.TLSConfig,
	}))
	defer sentinel.Close()
	name := s.options.MasterName
	view.Peers, view.Err = sentinel.Sentinels(ctx, name).Result()
	if view.Err != nil {
		return view
	}
	master, replicas := sentinel.Master(ctx, name), sentinel.Replicas(ctx, name)
	view.Master, view.Replicas, view.Err = master.Val(), replicas.Val(), errors.Join(master.Err(), replicas.Err())
	return view
}
