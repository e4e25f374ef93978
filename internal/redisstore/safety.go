package redisstore

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
)

// checkPatience is how long a census waits for its check of Redis, which then goes on without it.
const checkPatience = 100 * time.Millisecond

// safety is a store's state for keeping acknowledged writes, and for noticing when Redis hasn't.
type safety struct {
	kind serverKind
	// waits is set if a write counts only once more than the master's answer has come.
	waits bool
	log   *slog.Logger
	// link is nil for a Cluster, whose client follows a failover by itself.
	link   *link
	writes writeCounts

	mu sync.Mutex
	// guards has one for each master of a Cluster, by address. The only master's address is "".
	guards map[string]*guard
}

// startSafety ends [Open]. With auto it also notes the replicas, so that their loss is seen even before the first write.
func (s *Store) startSafety(ctx context.Context, kind serverKind) {
	d := s.options.Durability
	s.safety.kind, s.safety.waits = kind, d.Replicas > 0 || d.Fsync || d.IsAuto() && kind == kindRedis
	s.safety.log = cmp.Or(s.options.Logger, slog.New(slog.DiscardHandler))
	s.safety.guards, s.safety.writes = map[string]*guard{}, newWriteCounts()
	if !d.IsAuto() || kind != kindRedis {
		return
	}
	if client, ok := s.client.(*redis.Client); ok {
		s.safety.link = linkOf(ctx, client)
		s.safety.link.discoverSentinels(ctx)
	}
	_ = s.run(ctx, s.checkOps()) // A failure passes, and the calls report it meanwhile.
}

// checkSafety makes a write like any other, so that an idle node too notices a lost replica or a rollback.
func (s *Store) checkSafety(ctx context.Context) {
	if s.safety.kind == kindOpaque {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, checkPatience)
	defer cancel()
	_ = s.gather(ctx, s.checkOps()...) // What it finds is logged where it is found.
}

func (s *Store) checkOps() []*op {
	return s.onEachShard(s.scripts.ping, "", 0)[:len(s.markedShards())]
}

// markedShards returns the shards whose meta holds the notes on their master.
// Outside a Cluster all have the same master, and the first stands for them.
func (s *Store) markedShards() []*shard {
	if _, isCluster := s.client.(*redis.ClusterClient); isCluster {
		return s.shards
	}
	return s.shards[:1]
}

// markedShardsOf returns the marked shards that stand for those of a pipeline.
func (s *Store) markedShardsOf(invocations []*invocation) (shards []*shard) {
	if marked := s.markedShards(); len(marked) == 1 {
		return marked
	}
	for _, inv := range invocations {
		if !slices.Contains(shards, inv.shard()) {
			shards = append(shards, inv.shard())
		}
	}
	return shards
}

// A confirmer ends a pipeline with the commands that make its writes count.
// The function that it returns gives their verdict, once the pipeline has run.
type confirmer func(ctx context.Context, pipe redis.Pipeliner, invocations []*invocation) (verdict func() error)

func confirmNothing(context.Context, redis.Pipeliner, []*invocation) func() error {
	return func() error { return nil }
}

// confirmerOf returns the confirmer for pipelines to a master, whose address is "" outside a Cluster.
func (s *Store) confirmerOf(master redis.Cmdable, addr string) confirmer {
	return func(ctx context.Context, pipe redis.Pipeliner, invocations []*invocation) func() error {
		shards := s.markedShardsOf(invocations)
		counted := s.countWrite(ctx, pipe, shards)
		verdict := s.await(ctx, pipe, master, addr, shards)
		return func() error {
			server, err := verdict()
			counted(server, err == nil)
			return err
		}
	}
}

// await adds the commands that the durability needs. With auto, the verdict also has the run id of the server that answered.
func (s *Store) await(ctx context.Context, pipe redis.Pipeliner, master redis.Cmdable, addr string, shards []*shard) (verdict func() (string, error)) {
	switch d := s.options.Durability; {
	case !s.safety.waits:
		return func() (string, error) { return "", nil }
	case d.IsAuto():
		return s.guardOf(addr).await(ctx, pipe, master, shards)
	default:
		fixed := d.await(ctx, pipe, shards)
		return func() (string, error) { return "", fixed() }
	}
}

func (s *Store) guardOf(addr string) *guard {
	s.safety.mu.Lock()
	defer s.safety.mu.Unlock()
	if s.safety.guards[addr] == nil {
		s.safety.guards[addr] = &guard{store: s, addr: addr}
	}
	return s.safety.guards[addr]
}

// Safety is what a namespace's stores have found out about its Redis.
type Safety struct {
	// Replicas is how many confirm each write with auto, and Missing how many more did until lately.
	// In a Cluster, both are of the master that is worst off.
	Replicas, Missing int
	// Waiting is set while writes are refused, because a missing replica may be taking over.
	Waiting bool
	// Rollback is the latest, or the zero value.
	Rollback Rollback
	// Rollbacks counts those that this store has reported.
	Rollbacks int
}

// Safety changes nothing.
func (s *Store) Safety(ctx context.Context) (Safety, error) {
	ctx, cancel := context.WithTimeout(ctx, pipelineTimeout)
	defer cancel()
	pipe := s.client.Pipeline()
	var notes []*redis.SliceCmd
	for _, sh := range s.markedShards() {
		notes = append(notes, pipe.HMGet(ctx, sh.meta(), "replicas", "rollback"))
	}
	if _, err := pipe.Exec(ctx); err != nil {
		return Safety{}, classify(err)
	}
	found := Safety{Rollbacks: s.safety.writes.reportCount()}
	for i, note := range notes {
		replicas, _ := note.Val()[0].(string)
		e := parseExpectation(replicas)
		if s.Now().Sub(timeOf(e.ChangedMs)) > missingFor {
			e.Most, e.ShortMs = e.Want, 0 // No node with auto has kept it up.
		}
		if i == 0 || e.Want < found.Replicas {
			found.Replicas = e.Want
		}
		found.Missing, found.Waiting = max(found.Missing, e.missing()), found.Waiting || e.ShortMs != 0
		rollback, _ := note.Val()[1].(string)
		if r := parseRollback(rollback); r.NoticedAt.After(found.Rollback.NoticedAt) {
			found.Rollback = r
		}
	}
	return found, nil
}
