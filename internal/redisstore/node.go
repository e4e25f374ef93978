package redisstore

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
)

// Node is one of the equals that share a namespace's shards. One goroutine calls its methods.
type Node struct {
	store *Store
	id    string
	// births has the mark that each shard bore when it was last seen.
	births []string
	// checkedStart is set once it has looked for a restart of Redis that no node was there to see.
	checkedStart bool
}

// NewNode returns a node with an id of its own. Redis learns of it by [Node.Census].
func (s *Store) NewNode() *Node {
	return &Node{store: s, id: rand.Text()[:12], births: make([]string, len(s.shards))}
}

// ID returns the name that a [Census] gives this node.
func (n *Node) ID() string {
	return n.id
}

// Census says which nodes there are, and which has each shard.
type Census struct {
	// Nodes gives the time until which each counts as alive. It is nil if it couldn't be read.
	Nodes map[string]time.Time
	// Shards has an entry for every shard.
	Shards []Tenure
	// Emptied lists the shards whose data Redis has lost since the last census.
	Emptied []int
}

// Tenure is the state of a shard's lease.
type Tenure struct {
	// Known is false if the shard couldn't be read.
	Known bool
	// Node has the lease until Until. It is empty if the shard is free.
	Node  string
	Until time.Time
}

// Census counts this node among the living for a time, or strikes it off if
// that is zero, and looks at the rest. With an error, it still returns what it
// could read: in a Cluster, one master may be away alone. After
// [ErrNewerFormat] or [ErrShardCount], the store is of no more use.
func (n *Node) Census(ctx context.Context, aliveFor time.Duration) (Census, error) {
	s := n.store
	if aliveFor > 0 {
		n.checkedStart = n.checkedStart || s.reportUnseenRestart(ctx)
		defer s.checkSafety(ctx)
	}
	pipe := s.client.Pipeline()
	roster := s.scripts.roster.Eval(ctx, pipe, []string{nodesKey(s.options.Namespace)}, n.id, ceilMs(aliveFor))
	format := pipe.Get(ctx, formatKey(s.options.Namespace))
	leases := s.askLeases(ctx, pipe)
	if report := s.options.Observer.Report(n.id, s.Now()); report != nil && aliveFor > 0 {
		s.scripts.report.Eval(ctx, pipe, []string{reportKey(s.options.Namespace, n.id)}, report, ceilMs(aliveFor))
	}
	_, err := pipe.Exec(ctx)
	if errors.Is(err, redis.Nil) {
		err = nil
	}

	census := Census{Nodes: parseRoster(roster), Shards: make([]Tenure, len(s.shards))}
	for i, lease := range leases {
		var born string
		if census.Shards[i], born = tenureOf(lease, s.Now()); !census.Shards[i].Known {
			continue
		}
		if n.births[i] != "" && n.births[i] != born {
			census.Emptied = append(census.Emptied, i)
		}
		n.births[i] = born
	}
	if errors.Is(format.Err(), redis.Nil) || format.Val() != "" && format.Val() != formatOf(len(s.shards)) {
		return census, errors.Join(s.restoreFormat(ctx), classify(err))
	}
	return census, classify(err)
}

func parseRoster(roster *redis.Cmd) map[string]time.Time {
	reply, err := roster.StringSlice()
	if err != nil {
		return nil
	}
	nodes := map[string]time.Time{}
	for entry := range slices.Chunk(reply, 2) {
		untilMs, _ := strconv.ParseFloat(entry[1], 64)
		nodes[entry[0]] = timeOf(int64(untilMs))
	}
	return nodes
}

func (s *Store) askLeases(ctx context.Context, pipe redis.Pipeliner) []*redis.SliceCmd {
	leases := make([]*redis.SliceCmd, len(s.shards))
	for i, sh := range s.shards {
		leases[i] = pipe.HMGet(ctx, sh.meta(), "owner", "expires", "born")
	}
	return leases
}

// tenureOf reads an answer to askLeases, which also has the mark of the shard's birth.
func tenureOf(lease *redis.SliceCmd, now time.Time) (tenure Tenure, born string) {
	if lease.Err() != nil || len(lease.Val()) == 0 {
		return Tenure{}, ""
	}
	owner, _ := lease.Val()[0].(string)
	expires, _ := lease.Val()[1].(string)
	born, _ = lease.Val()[2].(string)
	untilMs, _ := strconv.ParseFloat(expires, 64)
	if until := timeOf(int64(untilMs)); owner != "" && until.After(now) {
		node, _, _ := strings.Cut(owner, ".")
		return Tenure{Known: true, Node: node, Until: until}, born
	}
	return Tenure{Known: true}, born
}

// Acquire leases a shard for the given length of time. It returns no lease if
// another has it. A new owner should call [Lease.Recover] first.
func (n *Node) Acquire(ctx context.Context, shard int, length time.Duration) (*Lease, error) {
	s := n.store
	if shard < 0 || shard >= len(s.shards) || length <= 0 {
		return nil, fmt.Errorf("can't lease shard %d of %d for %s", shard, len(s.shards), length)
	}
	l := &Lease{
		store: s, shard: s.shards[shard], owner: n.id + "." + rand.Text()[:12], length: length,
		open: map[string]bool{}, permits: map[string]permit{},
	}
	a, err := s.runOne(ctx, l.leaseOp(leaseTake))
	if err != nil || a.code == codeFenced {
		return nil, err
	}
	l.finishers, n.births[shard] = a.texts[1:], cmp.Or(n.births[shard], a.texts[0])
	return l, nil
}
