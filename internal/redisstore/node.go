package redisstore

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/delayd/delayd/internal/redisstore/connect"
	"github.com/delayd/delayd/internal/redisstore/keys"
	"github.com/delayd/delayd/internal/redisstore/lua"
	"github.com/delayd/delayd/internal/redisstore/record"
	"github.com/delayd/delayd/internal/redisstore/script"
)

// Node is one of the peers that share a namespace's shards. One goroutine calls its methods.
type Node struct {
	store *Store
	id    string
	// dataIDs has the id that each shard's data had when it was last seen. Another id means that Redis has lost it.
	dataIDs []string
	// checkedRestart is set once it has looked for a restart of Redis that no node was there to see.
	checkedRestart bool
}

// NewNode returns a node with an id of its own. Redis learns of it by [Node.Heartbeat].
func (s *Store) NewNode() *Node {
	return &Node{store: s, id: rand.Text()[:12], dataIDs: make([]string, s.Shards())}
}

// ID returns the name that a [Membership] gives this node.
func (n *Node) ID() string { return n.id }

// Membership says which nodes there are, and which has each shard.
type Membership struct {
	// Nodes gives the time until which each counts as alive. It is nil if it couldn't be read.
	Nodes map[string]time.Time
	// Shards has an entry for every shard.
	Shards []ShardOwner
	// Emptied lists the shards whose data Redis has lost since the last heartbeat.
	Emptied []int
}

// ShardOwner is the state of a shard's lease.
type ShardOwner struct {
	// Known is false if the shard couldn't be read.
	Known bool
	// Node has the lease until Until. It is empty if the shard is free.
	Node  string
	Until time.Time
}

// Heartbeat counts this node as alive for a time, or as gone if that is zero, and reads the
// membership. With an error, it still returns what it could read: in a Cluster, one master may
// be down alone. After [ErrNewerFormat] or [ErrShardCount], the store is of no more use.
func (n *Node) Heartbeat(ctx context.Context, aliveFor time.Duration) (Membership, error) {
	s, ns := n.store, n.store.ns
	if aliveFor > 0 {
		n.checkedRestart = n.checkedRestart || ns.Durability().ReportUnseenRestart(ctx)
		defer ns.CheckDurability(ctx)
	}
	pipe := ns.Redis.Pipeline()
	nodes := pipe.Eval(ctx, lua.File("heartbeat"), []string{keys.Nodes(ns.Name)}, n.id, record.CeilMs(aliveFor))
	format := pipe.Get(ctx, keys.Format(ns.Name))
	leases := s.askLeases(ctx, pipe)
	if report := s.options.Observer.Report(n.id, s.Now()); report != nil && aliveFor > 0 {
		s.saveReport(ctx, pipe, n.id, report, aliveFor)
	}
	_, err := pipe.Exec(ctx)
	if errors.Is(err, redis.Nil) {
		err = nil
	}

	membership := Membership{Nodes: parseNodes(nodes), Shards: make([]ShardOwner, len(leases))}
	for i, lease := range leases {
		owner, dataID := parseLease(lease, s.Now())
		if !owner.Known {
			continue
		}
		if n.dataIDs[i] != "" && n.dataIDs[i] != dataID {
			membership.Emptied = append(membership.Emptied, i)
		}
		membership.Shards[i], n.dataIDs[i] = owner, dataID
	}
	if errors.Is(format.Err(), redis.Nil) || format.Val() != "" && format.Val() != currentFormat(s.Shards()).String() {
		return membership, errors.Join(s.restoreFormat(ctx), connect.Classify(err))
	}
	return membership, connect.Classify(err)
}

// RefreshReport saves a live node's report now, ahead of its next heartbeat.
func (s *Store) RefreshReport(ctx context.Context, node string, aliveFor time.Duration) error {
	report := s.options.Observer.Report(node, s.Now())
	if report == nil {
		return nil
	}
	return connect.Classify(s.saveReport(ctx, s.ns.Redis, node, report, aliveFor).Err())
}

func (s *Store) saveReport(ctx context.Context, to redis.Scripter, node string, report []byte, aliveFor time.Duration) *redis.Cmd {
	return to.Eval(ctx, lua.File("save_report"), []string{keys.Report(s.ns.Name, node)}, report, record.CeilMs(aliveFor))
}

func parseNodes(reply *redis.Cmd) map[string]time.Time {
	pairs, err := reply.StringSlice()
	if err != nil {
		return nil
	}
	nodes := map[string]time.Time{}
	for pair := range slices.Chunk(pairs, 2) {
		node, score := pair[0], pair[1]
		untilMs, _ := strconv.ParseFloat(score, 64)
		nodes[node] = record.TimeOf(int64(untilMs))
	}
	return nodes
}

func (s *Store) askLeases(ctx context.Context, pipe redis.Pipeliner) []*redis.SliceCmd {
	leases := make([]*redis.SliceCmd, s.Shards())
	for i, sh := range s.ns.Shards {
		leases[i] = pipe.HMGet(ctx, sh.Meta, "owner", "expires", "born")
	}
	return leases
}

func parseLease(reply *redis.SliceCmd, now time.Time) (_ ShardOwner, dataID string) {
	var lease struct {
		Owner     string  `redis:"owner"`
		ExpiresMs float64 `redis:"expires"`
		DataID    string  `redis:"born"`
	}
	if len(reply.Val()) == 0 || reply.Scan(&lease) != nil {
		return ShardOwner{}, ""
	}
	if until := record.TimeOf(int64(lease.ExpiresMs)); lease.Owner != "" && until.After(now) {
		node, _, _ := strings.Cut(lease.Owner, ".")
		return ShardOwner{Known: true, Node: node, Until: until}, lease.DataID
	}
	return ShardOwner{Known: true}, lease.DataID
}

// Overview is a namespace's nodes, as anyone can see them.
type Overview struct {
	Namespace string
	Now       time.Time
	// Owners has the node that leases each shard, or "" if none does.
	Owners []string
	// Reports has each node that is alive or leases a shard, with the latest
	// [Observer.Report] of it. That is nil for a node that makes none.
	Reports map[string][]byte
}

// Overview changes nothing, and so doesn't count its caller as a node.
func (s *Store) Overview(ctx context.Context) (Overview, error) {
	ctx, cancel := context.WithTimeout(ctx, script.Timeout)
	defer cancel()
	overview := Overview{Namespace: s.ns.Name, Now: s.Now(), Reports: map[string][]byte{}}

	pipe := s.ns.Redis.Pipeline()
	later := &redis.ZRangeBy{Min: "(" + strconv.FormatInt(overview.Now.UnixMilli(), 10), Max: "+inf"}
	alive := pipe.ZRangeByScore(ctx, keys.Nodes(s.ns.Name), later)
	leases := s.askLeases(ctx, pipe)
	if _, err := pipe.Exec(ctx); err != nil {
		return Overview{}, connect.Classify(err)
	}
	for _, lease := range leases {
		owner, _ := parseLease(lease, overview.Now)
		overview.Owners = append(overview.Owners, owner.Node)
	}

	reports := map[string]*redis.StringCmd{}
	for _, node := range append(alive.Val(), overview.Owners...) {
		if node != "" && reports[node] == nil {
			reports[node] = pipe.Get(ctx, keys.Report(s.ns.Name, node))
		}
	}
	if _, err := pipe.Exec(ctx); err != nil && !errors.Is(err, redis.Nil) {
		return Overview{}, connect.Classify(err)
	}
	for node, report := range reports {
		overview.Reports[node] = nil
		if report.Err() == nil {
			overview.Reports[node] = []byte(report.Val())
		}
	}
	return overview, nil
}
