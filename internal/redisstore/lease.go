package redisstore

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/delayd/delayd/internal/redisstore/connect"
	"github.com/delayd/delayd/internal/redisstore/keys"
	"github.com/delayd/delayd/internal/redisstore/record"
	"github.com/delayd/delayd/internal/redisstore/script"
)

// Lease is the right to deliver one shard's messages. Once another node has
// taken the shard over, nothing done through it has any effect.
//
// One goroutine calls its methods. Its batches may be settled from others.
type Lease struct {
	store *Store
	shard *keys.Shard
	// owner names this lease: its node, a dot, and random text.
	owner  string
	length time.Duration

	// lastClaim numbers the lease's claims. A claim's token is the owner and its number.
	lastClaim int64
	// unanswered is the token of a claim that may have been made, though its reply never came.
	unanswered string
	// draining are former owners who still settle their claims: see [Lease.HandOver].
	draining []string
	permits  map[string]permit

	mu sync.Mutex
	// open holds the tokens of the batches that were handed out, and are not yet settled whole.
	open map[string]bool
}

// The actions of lease.lua.
const (
	leaseTake     = "take"
	leaseRenew    = "renew"
	leaseHandOver = "hand over"
	leaseRelease  = "release"
)

func (l *Lease) leaseOp(action string) *script.Op {
	return l.shard.Op(l.store.scripts.lease, "", l.owner, record.CeilMs(l.length), action)
}

// Acquire leases a shard for the given length of time. It returns no lease if
// another has it. A new owner should call [Lease.Recover] first.
func (n *Node) Acquire(ctx context.Context, shard int, length time.Duration) (*Lease, error) {
	s := n.store
	if shard < 0 || shard >= s.Shards() || length <= 0 {
		return nil, fmt.Errorf("can't lease shard %d of %d for %s", shard, s.Shards(), length)
	}
	l := &Lease{
		store: s, shard: s.ns.Shards[shard], owner: n.id + "." + rand.Text()[:12], length: length,
		open: map[string]bool{}, permits: map[string]permit{},
	}
	a, err := s.ns.RunOne(ctx, l.leaseOp(leaseTake))
	if err != nil || a.Code == script.Fenced {
		return nil, err
	}
	var dataID string
	a.Scan(&dataID, &l.draining)
	n.dataIDs[shard] = cmp.Or(n.dataIDs[shard], dataID)
	return l, nil
}

// ShardStatus is what a shard needs from its owner.
type ShardStatus struct {
	// Topics gives, for each topic within the horizon, a time no later than its next claimable message's.
	Topics map[string]time.Time
	// NeedsRecover is set if there are claims that this lease didn't hand out.
	NeedsRecover bool
	// NeedsTidy is set if [Store.Tidy] has work to do.
	NeedsTidy bool
}

// Renew extends the lease by its length, and looks ahead by the horizon. It
// also revives a lease that has run out, if nobody took the shard meanwhile.
// Else it fails with [ErrLeaseLost].
func (l *Lease) Renew(ctx context.Context, horizon time.Duration) (ShardStatus, error) {
	// Counted first, so that a batch that ends meanwhile can't pass for another owner's.
	l.mu.Lock()
	ownClaims := len(l.open)
	l.mu.Unlock()
	renew, look := l.leaseOp(leaseRenew), l.shard.Op(l.store.scripts.shardStatus, "", horizon.Milliseconds())
	if err := l.store.ns.Run(ctx, []*script.Op{renew, look}); err != nil {
		return ShardStatus{}, err
	}
	if renew.Answer.Code == script.Fenced {
		return ShardStatus{}, ErrLeaseLost
	}
	var dataID string
	renew.Answer.Scan(&dataID, &l.draining)
	maps.DeleteFunc(l.permits, func(_ string, p permit) bool { return p.isSpent() })

	status := ShardStatus{Topics: map[string]time.Time{}}
	var claims int
	for a := look.Answer.Scan(&status.NeedsTidy, &claims); a.More(); {
		var topic string
		var atMs int64
		a = a.Scan(&topic, &atMs)
		status.Topics[topic] = record.TimeOf(atMs)
	}
	status.NeedsRecover = claims > ownClaims
	return status, nil
}

// HandOver frees the shard for another node, while the open batches can still
// be settled. That right lasts for the lease's length, and each call renews it.
// Until [Lease.Release], the next owner leaves those batches alone.
func (l *Lease) HandOver(ctx context.Context) error {
	if l.unanswered != "" {
		// If this fails, the next owner takes the claim back, as maybe sent.
		// It can't be tried again, since the shard's claims are then that owner's.
		_, _ = l.Recover(ctx)
		l.unanswered = ""
	}
	_, err := l.store.ns.RunOne(ctx, l.leaseOp(leaseHandOver))
	return err
}

// Release gives up the shard, and whatever is not settled.
func (l *Lease) Release(ctx context.Context) error {
	_, err := l.store.ns.RunOne(ctx, l.leaseOp(leaseRelease))
	return err
}

func (l *Lease) isOpen(token string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.open[token]
}

func (l *Lease) setOpen(token string, open bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if open {
		l.open[token] = true
	} else {
		delete(l.open, token)
	}
}

// Hint says that a shard may have something to claim sooner than its owner knows.
type Hint struct {
	// Nodes says instead that a node has come or gone, or that a shard is free: see [Node.Heartbeat].
	Nodes bool
	Shard int
	// Topic is empty when hints may have been missed, and the owner should look for itself.
	Topic string
	At    time.Time
}

// Watch passes hints to a function that doesn't block, until ctx ends. It
// reconnects by itself. Hints can be lost, so an owner must also poll, by [Lease.Renew].
func (s *Store) Watch(ctx context.Context, receive func(Hint)) {
	byChannel := map[string]Hint{keys.Nodes(s.ns.Name): {Nodes: true}}
	for i, sh := range s.ns.Shards {
		byChannel[sh.Topics] = Hint{Shard: i}
	}
	connect.Subscribe(ctx, s.ns.Redis, slices.Sorted(maps.Keys(byChannel)), func(channel, payload string) {
		hint := byChannel[channel]
		if len(payload) > record.U48Bytes { // A time and a topic: see wake in lua/lib/due.lua.
			hint.At, hint.Topic = record.TimeOf(record.U48(payload)), payload[record.U48Bytes:]
		}
		receive(hint)
	})
}
