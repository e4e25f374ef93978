package durability

import (
	"context"
	_ "embed" // for saveQuorum
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/delayd/delayd/internal/redisstore/connect"
)

const (
	// noReplicasFor is how long a master that was seen with no replica is assumed to still have none.
	noReplicasFor = 100 * time.Millisecond
	// masterCheckEvery spaces the checks that a master which is short of replicas is still the master.
	masterCheckEvery = 500 * time.Millisecond
	// redialEvery spaces the checks that Redis's address still leads to a master with a lowered quorum.
	redialEvery = 5 * time.Second
	// maxRounds bounds the round trips that confirm a pipeline. One is enough unless the replicas change.
	maxRounds = 3
)

//go:embed save_quorum.lua
var saveQuorum string

var errOtherServer = errors.New("redis restarted or failed over while it was being confirmed")

// masterState confirms one master's writes at the level auto. A write counts once every replica has
// it, since any of them could be promoted: with fewer, the old master and one replica would still
// confirm writes after another had taken over. How many "every" means is the [quorum].
type masterState struct {
	monitor *Monitor
	// addr is "" outside a Cluster.
	addr string

	mu       sync.Mutex
	quorum   quorum
	replicas replicaTracker
	// noReplicasUntil is until when writes need not ask about replicas.
	noReplicasUntil time.Time
	hasAOF          bool
	// checkedAt is when it was last checked that this is still the master.
	checkedAt time.Time
}

// round is the commands that end a pipeline, to wait for replicas and to learn which there are.
type round struct {
	waitedFor    int
	storedQuorum func() (string, error)
	wait         *redis.Cmd
	info         [3]*redis.StringCmd
}

// roundReply is what a round learnt.
type roundReply struct {
	master connect.Info
	stored quorum
	// confirmed is how many replicas have the writes.
	confirmed int
}

func addRound(ctx context.Context, pipe redis.Pipeliner, keys []string, q quorum) round {
	r := round{waitedFor: q.Required, storedQuorum: addBarrier(ctx, pipe, keys)}
	timeout := waitTimeout
	if q.isShort() {
		timeout = briefTimeout // Calls fail fast while a replica is known to be missing.
	}
	if q.Required > 0 {
		r.wait = pipe.Do(ctx, "wait", q.Required, timeout.Milliseconds())
	}
	for i, section := range []string{"server", "replication", "persistence"} { // Redis 6.2 takes one at a time.
		r.info[i] = pipe.Info(ctx, section)
	}
	return r
}

func (r round) read() (reply roundReply, err error) {
	stored, err := r.storedQuorum()
	if err == nil && r.wait != nil {
		reply.confirmed, err = r.wait.Int()
	}
	for _, section := range r.info {
		if err == nil {
			err = section.Err()
		}
	}
	reply.master = connect.Info(r.info[0].Val() + r.info[1].Val() + r.info[2].Val())
	reply.stored = parseJSON[quorum](stored)
	return reply, err
}

// addWait ends a pipeline with a round, or with less if the master has just been seen with no replica.
func (s *masterState) addWait(ctx context.Context, pipe redis.Pipeliner, master redis.Cmdable, keys []string) waitResult {
	s.mu.Lock()
	q, noReplicas, hasAOF := s.quorum, time.Now().Before(s.noReplicasUntil), s.hasAOF
	s.mu.Unlock()
	switch {
	case !noReplicas:
		first := addRound(ctx, pipe, keys, q)
		return func() (string, error) { return s.confirm(ctx, master, keys, first) }
	case !hasAOF:
		return func() (string, error) { return q.RunID, nil }
	}
	persistence := pipe.Info(ctx, "persistence")
	return func() (string, error) {
		if persistence.Err() != nil {
			return "", unconfirmed(persistence.Err())
		}
		return q.RunID, awaitAOF(ctx, master, q.RunID, connect.Info(persistence.Val()))
	}
}

// confirm judges a pipeline by its round. If the replicas have changed, it stores the new quorum and
// sends another round. That may use another connection, but replication keeps order: a replica that
// has a later write of the same process has the earlier ones.
func (s *masterState) confirm(ctx context.Context, master redis.Cmdable, keys []string, r round) (runID string, err error) {
	for rounds := 1; ; rounds++ {
		reply, err := r.read()
		if err != nil {
			return runID, unconfirmed(err)
		}
		if rounds > 1 && reply.master.RunID() != runID {
			return runID, unconfirmed(errOtherServer)
		}
		runID = reply.master.RunID()

		q, live, joining := s.update(reply)
		q = s.lowerIfSafe(ctx, master, q, live)
		if s.wasReplaced(ctx, q) {
			return runID, unconfirmed(errOtherServer)
		}
		// Nothing is stored for a master that never had a replica.
		unsaved := q != reply.stored && (q.Peak > 0 || reply.stored != quorum{})
		askAgain := unsaved || joining > 0 || r.waitedFor < q.Required && reply.confirmed < q.Required
		switch {
		case askAgain && rounds < maxRounds:
		case reply.confirmed < q.Required:
			return runID, fmt.Errorf("%w: %d of %d replicas confirmed it; calls resume once they are back, "+
				"or it is certain that none has replaced the master", ErrUnconfirmed, reply.confirmed, q.Required)
		default:
			return runID, awaitAOF(ctx, master, runID, reply.master)
		}

		pipe := master.Pipeline()
		if unsaved {
			s.save(ctx, pipe, q)
		}
		if joining > 0 { // A WAIT makes those that are ready report their offset.
			pipe.Eval(ctx, barrier, keys[:1])
			pipe.Do(ctx, "wait", q.Required+joining, briefTimeout.Milliseconds())
		}
		r = addRound(ctx, pipe, keys, q)
		_, _ = pipe.Exec(ctx) // The round has the errors that matter.
	}
}

// update takes in a round's reply. It returns the new quorum, and [replicaTracker.count]'s numbers.
func (s *masterState) update(reply roundReply) (q quorum, live, joining int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	live, joining = s.replicas.count(reply.master, time.Now())
	live = max(live, reply.confirmed)
	before := latest(reply.stored, s.quorum, reply.master.RunID())
	q = s.setQuorum(before, before.forMaster(reply.master).withLive(live, s.monitor.config.Now().UnixMilli()))
	s.hasAOF, s.noReplicasUntil = reply.master.Text("aof_enabled") == "1", time.Time{}
	if q.Peak == 0 && reply.master.Number("connected_slaves") == 0 {
		s.noReplicasUntil = time.Now().Add(noReplicasFor)
	}
	return q, live, joining
}

// lowerIfSafe lowers the quorum of a master that is short of replicas, if it is still the master.
func (s *masterState) lowerIfSafe(ctx context.Context, master redis.Cmdable, q quorum, live int) quorum {
	if !q.isShort() || !s.takeCheckTurn(masterCheckEvery) {
		return q
	}
	now := s.monitor.config.Now()
	shortFor := now.Sub(time.UnixMilli(q.ShortSinceMs))
	if !q.mayLower(live, shortFor, s.monitor.checkMaster(ctx, master, q.RunID, shortFor)) {
		return q
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.quorum != q {
		return q // Another pipeline has learnt more meanwhile.
	}
	return s.setQuorum(q, q.loweredTo(live, now.UnixMilli()))
}

// wasReplaced catches a failover that came after the quorum was lowered. The old master no longer
// waits for the replica that replaced it, and would confirm writes for ever.
func (s *masterState) wasReplaced(ctx context.Context, q quorum) bool {
	client, isSingle := s.monitor.config.Client.(*redis.Client)
	if !isSingle || q.isShort() || q.Required == q.Peak || !s.takeCheckTurn(redialEvery) {
		return false
	}
	reached := s.monitor.hook.Redial(ctx, client, q.RunID)
	return reached != "" && reached != q.RunID
}

// takeCheckTurn lets one pipeline in each interval check on the master.
func (s *masterState) takeCheckTurn(interval time.Duration) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if time.Since(s.checkedAt) < interval {
		return false
	}
	s.checkedAt = time.Now()
	return true
}

// setQuorum gives q a new ChangedMs if it differs from the quorum that it was made from, and logs
// what is news to this store. The caller holds mu.
func (s *masterState) setQuorum(from, q quorum) quorum {
	if q != from {
		q.ChangedMs = max(s.monitor.config.Now().UnixMilli(), from.ChangedMs+1)
	}
	old, log := s.quorum, s.monitor.config.Logger
	s.quorum = q
	switch {
	case q.isShort() && !old.isShort():
		log.Warn("a replica of redis is missing; refusing writes until it is back, or it is certain that it hasn't replaced the master",
			"master", connect.MasterName(s.addr), "expected", q.Required)
	case q.isShort():
	case q.Required < q.Peak && (old.isShort() || old.Required != q.Required || old.Peak != q.Peak):
		log.Warn("redis has lost a replica; going on with those that are left, so a second failure can lose messages",
			"master", connect.MasterName(s.addr), "replicas", q.Required, "missing", q.missing())
	case q.Required > old.Required || old.isShort():
		log.Info("writes wait for every replica of redis", "master", connect.MasterName(s.addr), "replicas", q.Required)
	}
	return q
}

// save stores the quorum under each state key that this master has.
func (s *masterState) save(ctx context.Context, pipe redis.Pipeliner, q quorum) {
	cluster, isCluster := s.monitor.config.Client.(*redis.ClusterClient)
	for _, key := range s.monitor.stateKeys {
		if isCluster {
			if owner, err := cluster.MasterForKey(ctx, key); err != nil || owner.Options().Addr != s.addr {
				continue
			}
		}
		pipe.Eval(ctx, saveQuorum, []string{key}, q.encode(), q.ChangedMs)
	}
}
