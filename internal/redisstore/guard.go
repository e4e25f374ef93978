package redisstore

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
)

const (
	// aloneFor is how long a master with no replica is taken to have gained none.
	aloneFor = 100 * time.Millisecond
	// proofEvery spaces the attempts to prove that a master is still the master.
	proofEvery = 500 * time.Millisecond
	// redialEvery spaces the checks that Redis's address still leads to a master that goes on without a replica.
	redialEvery = 5 * time.Second
	// maxRounds bounds the round trips that confirm one pipeline. More than one is needed only when the replicas change.
	maxRounds = 3
)

var errOtherServer = errors.New("redis restarted or failed over while it was being confirmed")

// guard gives one master's writes the durability auto. A write counts once
// every replica has it, since any of them could be promoted: with fewer, the old
// master and one replica would still confirm writes after another had taken over.
type guard struct {
	store *Store
	// addr is "" outside a Cluster.
	addr string

	mu       sync.Mutex
	expected expectation
	replicas replicaTracker
	// aloneUntil is how long writes need not ask about replicas. hasLog is set if they must ask about the append-only file.
	aloneUntil time.Time
	hasLog     bool
	// checkedAt is when others were last asked about the master.
	checkedAt time.Time
}

// round is the commands that end a pipeline, to wait for replicas and to learn which there are.
type round struct {
	asked    int
	stored   func() (string, error)
	waited   *redis.Cmd
	sections [3]*redis.StringCmd
}

// reading is what a round learnt.
type reading struct {
	master    info
	stored    expectation
	confirmed int
}

func addRound(ctx context.Context, pipe redis.Pipeliner, shards []*shard, replicas int, timeout time.Duration) round {
	r := round{asked: replicas, stored: addBarrier(ctx, pipe, shards)}
	if replicas > 0 {
		r.waited = pipe.Do(ctx, "wait", replicas, timeout.Milliseconds())
	}
	for i, section := range []string{"server", "replication", "persistence"} { // Redis 6.2 takes one at a time.
		r.sections[i] = pipe.Info(ctx, section)
	}
	return r
}

func (r round) read() (seen reading, err error) {
	stored, err := r.stored()
	if err == nil && r.waited != nil {
		seen.confirmed, err = r.waited.Int()
	}
	for _, section := range r.sections {
		if err == nil {
			err = section.Err()
		}
	}
	seen.master, seen.stored = info(r.sections[0].Val()+r.sections[1].Val()+r.sections[2].Val()), parseExpectation(stored)
	return seen, err
}

// await ends a pipeline to the master. Its verdict has the run id of the server that answered.
func (g *guard) await(ctx context.Context, pipe redis.Pipeliner, master redis.Cmdable, shards []*shard) (verdict func() (string, error)) {
	g.mu.Lock()
	expected, alone, hasLog := g.expected, time.Now().Before(g.aloneUntil), g.hasLog
	g.mu.Unlock()
	switch {
	case !alone:
		first := addRound(ctx, pipe, shards, expected.Want, timeoutFor(expected))
		return func() (string, error) { return g.confirm(ctx, master, shards, first) }
	case !hasLog:
		return func() (string, error) { return expected.Server, nil }
	}
	log := pipe.Info(ctx, "persistence")
	return func() (string, error) {
		if log.Err() != nil {
			return "", unconfirmed(log.Err())
		}
		return expected.Server, awaitLog(ctx, master, expected.Server, info(log.Val()))
	}
}

// timeoutFor lets calls fail fast while a replica is known to be missing.
func timeoutFor(e expectation) time.Duration {
	if e.ShortMs != 0 {
		return briefTimeout
	}
	return durabilityTimeout
}

// confirm judges a pipeline by its round. If the replicas have changed, it stores that and asks
// again. A later write to the same process vouches for the earlier ones, whichever connection made them.
func (g *guard) confirm(ctx context.Context, master redis.Cmdable, shards []*shard, r round) (server string, err error) {
	for rounds := 1; ; rounds++ {
		seen, err := r.read()
		if err != nil {
			return server, unconfirmed(err)
		}
		if rounds > 1 && seen.master.text("run_id") != server {
			return server, unconfirmed(errOtherServer)
		}
		server = seen.master.text("run_id")

		e, live, newcomers := g.update(seen)
		if e = g.review(ctx, master, e, live); g.wasReplaced(ctx, e) {
			return server, unconfirmed(errOtherServer)
		}
		// A master that never had a replica needs no note.
		unsaved := e != seen.stored && (e.Most > 0 || seen.stored != expectation{})
		askAgain := unsaved || newcomers > 0 || r.asked < e.Want && seen.confirmed < e.Want
		switch {
		case askAgain && rounds < maxRounds:
		case seen.confirmed < e.Want:
			return server, fmt.Errorf("%w: %d of %d replicas confirmed it; calls resume once they are back, "+
				"or it is certain that none has replaced the master", errUnconfirmed, seen.confirmed, e.Want)
		default:
			return server, awaitLog(ctx, master, server, seen.master)
		}

		pipe := master.Pipeline()
		if unsaved {
			g.save(ctx, pipe, e)
		}
		if newcomers > 0 {
			pipe.Eval(ctx, barrier, []string{shards[0].meta()})
			pipe.Do(ctx, "wait", e.Want+newcomers, briefTimeout.Milliseconds())
		}
		r = addRound(ctx, pipe, shards, e.Want, timeoutFor(e))
		_, _ = pipe.Exec(ctx) // The round has the errors that matter.
	}
}

// update takes in a reading, and returns what now holds. Newcomers are replicas that have yet to say whether they are ready.
func (g *guard) update(seen reading) (e expectation, live, newcomers int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	live, newcomers = g.replicas.count(seen.master, time.Now())
	live = max(live, seen.confirmed)
	before := latest(seen.stored, g.expected, seen.master.text("run_id"))
	e = g.adopt(before, before.on(seen.master).with(live, g.store.Now().UnixMilli()))
	g.hasLog, g.aloneUntil = seen.master.text("aof_enabled") == "1", time.Time{}
	if e.Most == 0 && seen.master.number("connected_slaves") == 0 {
		g.aloneUntil = time.Now().Add(aloneFor)
	}
	return e, live, newcomers
}

// review lowers the expectation of a master that is short of replicas, if it is proven to be the master still.
func (g *guard) review(ctx context.Context, master redis.Cmdable, e expectation, live int) expectation {
	if e.ShortMs == 0 || !g.isDue(proofEvery) {
		return e
	}
	now := g.store.Now()
	short := now.Sub(timeOf(e.ShortMs))
	if !e.mayGoOn(live, short, g.store.prove(ctx, master, e.Server, short)) {
		return e
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.expected != e {
		return e // Another pipeline has learnt more meanwhile.
	}
	return g.adopt(e, e.loweredTo(live, now.UnixMilli()))
}

// wasReplaced catches a failover that took longer than the hold. Without its replica, the old master would confirm writes for ever.
func (g *guard) wasReplaced(ctx context.Context, e expectation) bool {
	client, isSingle := g.store.client.(*redis.Client)
	if !isSingle || e.ShortMs != 0 || e.Want == e.Most || !g.isDue(redialEvery) {
		return false
	}
	reached := g.store.safety.link.redial(ctx, client, e.Server)
	return reached != "" && reached != e.Server
}

// isDue lets one pipeline in each interval ask others about the master.
func (g *guard) isDue(interval time.Duration) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if time.Since(g.checkedAt) < interval {
		return false
	}
	g.checkedAt = time.Now()
	return true
}

// adopt dates an expectation if it differs from the one it came from, and logs what is news to this store.
func (g *guard) adopt(before, e expectation) expectation {
	if e != before {
		e.ChangedMs = max(g.store.Now().UnixMilli(), before.ChangedMs+1)
	}
	old, log := g.expected, g.store.safety.log
	g.expected = e
	switch {
	case e.ShortMs != 0 && old.ShortMs == 0:
		log.Warn("a replica of redis is missing; refusing writes until it is back, or it is certain that it hasn't replaced the master",
			"master", nameOfMaster(g.addr), "expected", e.Want)
	case e.ShortMs != 0:
	case e.Want < e.Most && (old.ShortMs != 0 || old.Want != e.Want || old.Most != e.Most):
		log.Warn("redis has lost a replica; going on with those that are left, so a second failure can lose messages",
			"master", nameOfMaster(g.addr), "replicas", e.Want, "missing", e.missing())
	case e.Want > old.Want || old.ShortMs != 0:
		log.Info("writes wait for every replica of redis", "master", nameOfMaster(g.addr), "replicas", e.Want)
	}
	return e
}

// save stores an expectation in each marked shard of the master.
func (g *guard) save(ctx context.Context, pipe redis.Pipeliner, e expectation) {
	cluster, isCluster := g.store.client.(*redis.ClusterClient)
	for _, sh := range g.store.markedShards() {
		if isCluster {
			if owner, err := cluster.MasterForKey(ctx, sh.meta()); err != nil || owner.Options().Addr != g.addr {
				continue
			}
		}
		pipe.Eval(ctx, luaFile("expect"), []string{sh.meta()}, e.encode(), e.ChangedMs)
	}
}
