package redisstore

import (
	"context"
	"errors"
	"maps"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
)

// maxSentinels bounds the addresses that are remembered.
const maxSentinels = 64

// sentinels asks all of a master's sentinels. go-redis believes whichever answers first.
type sentinels struct {
	options *redis.FailoverOptions

	mu sync.Mutex
	// peers are the addresses that they gave for each other, in case those of the URL go down.
	peers []string
}

// sentinelView is what one sentinel says. Each map is one server's fields.
type sentinelView struct {
	master          map[string]string
	peers, replicas []map[string]string
	err             error
}

// ask returns a view for each address, some of which may lead to the same sentinel.
func (s *sentinels) ask(ctx context.Context) []sentinelView {
	ctx, cancel := context.WithTimeout(ctx, proofTimeout)
	defer cancel()
	s.mu.Lock()
	addrs := slices.Compact(slices.Sorted(slices.Values(slices.Concat(s.options.SentinelAddrs, s.peers))))
	s.mu.Unlock()

	views := make([]sentinelView, len(addrs))
	var asking sync.WaitGroup
	for i, addr := range addrs {
		asking.Go(func() { views[i] = s.askOne(ctx, addr) })
	}
	asking.Wait()

	peers := map[string]bool{}
	for _, view := range views {
		for _, peer := range view.peers {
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

func (s *sentinels) askOne(ctx context.Context, addr string) (view sentinelView) {
	sentinel := redis.NewSentinelClient(oneShot(&redis.Options{
		Addr: addr, Username: s.options.SentinelUsername, Password: s.options.SentinelPassword, TLSConfig: s.options.TLSConfig,
	}))
	defer sentinel.Close()
	name := s.options.MasterName
	if view.peers, view.err = sentinel.Sentinels(ctx, name).Result(); view.err != nil {
		return view
	}
	master, replicas := sentinel.Master(ctx, name), sentinel.Replicas(ctx, name)
	view.master, view.replicas, view.err = master.Val(), replicas.Val(), errors.Join(master.Err(), replicas.Err())
	return view
}

// identity tells sentinels apart, whatever their addresses: each lists every one but itself.
func (v sentinelView) identity() string {
	var others []string
	for _, peer := range v.peers {
		others = append(others, peer["runid"])
	}
	slices.Sort(others)
	return strings.Join(others, " ")
}

// judgeSentinels wants enough sentinels to have heard from the server as their
// master, and none to be replacing it. SENTINEL FAILOVER needs no vote, so a single one can be.
func judgeSentinels(views []sentinelView, server string, heardWithin time.Duration) proof {
	var total, inTouch, replicasUp int
	var agreedEpoch, latestEpoch int64
	agreeing, doubted := map[string]bool{}, false
	for _, view := range views {
		if isRefusal(view.err) {
			return proof{isMaster: true} // Their ACL leaves only the new connection as evidence.
		}
		if view.err != nil {
			continue
		}
		epoch, named := numberIn(view.master, "config-epoch"), view.master["runid"] == server
		total, latestEpoch = max(total, len(view.peers)+1), max(latestEpoch, epoch)
		switch {
		case named && strings.Contains(view.master["flags"], "failover"):
			return proof{}
		case named && isHeard(view.master, "master", heardWithin):
			agreeing[view.identity()], agreedEpoch = true, max(agreedEpoch, epoch)
			inTouch, replicasUp = max(inTouch, 1+view.peersHeard(heardWithin)), max(replicasUp, view.replicasUp())
		default:
			doubted = true
		}
	}
	switch {
	case agreedEpoch < latestEpoch:
		return proof{}
	case blocksElection(len(agreeing), total):
		return proof{isMaster: true, witnessed: true, replicasUp: replicasUp}
	}
	// This node may be able to reach only some. One that is in touch with the rest soon hears of their failover.
	return proof{isMaster: !doubted && blocksElection(inTouch, total)}
}

// isHeard reports whether a sentinel has no doubt about a server in that role, and has lately heard from it.
func isHeard(fields map[string]string, role string, within time.Duration) bool {
	return fields["flags"] == role && numberIn(fields, "last-ok-ping-reply") < within.Milliseconds()
}

func (v sentinelView) peersHeard(within time.Duration) (count int) {
	for _, peer := range v.peers {
		if isHeard(peer, "sentinel", within) {
			count++
		}
	}
	return count
}

func (v sentinelView) replicasUp() (count int) {
	for _, r := range v.replicas {
		if r["flags"] == "slave" && numberIn(r, "last-ping-sent") < maxPingWait.Milliseconds() {
			count++
		}
	}
	return count
}

func numberIn(fields map[string]string, name string) int64 {
	n, _ := strconv.ParseInt(fields[name], 10, 64)
	return n
}
