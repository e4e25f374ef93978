package redisstore

import (
	"context"
	"crypto/rand"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
)

// pipelineTimeout is how long callers wait to learn that Redis hangs. It also
// ends the client's retries while the replies that scripts keep for them still exist.
const pipelineTimeout = 5 * time.Second

// pipeline sends runs of ops in one round trip, and answers them.
func (s *Store) pipeline(ctx context.Context, runs [][]*op) {
	ctx, cancel := context.WithTimeout(ctx, pipelineTimeout)
	defer cancel()
	name, reliedOn := rand.Text(), false
	invocations := s.invocationsOf(runs)
	for i, inv := range invocations {
		inv.name, reliedOn = name+strconv.Itoa(i), reliedOn || inv.ops[0].script.durable
	}
	sent := time.Now()
	switch {
	case reliedOn && s.safety.waits:
		s.exchangeDurably(ctx, invocations)
	case reliedOn:
		exchange(ctx, s.client, invocations, s.confirmerOf(s.client, ""))
	default:
		exchange(ctx, s.client, invocations, confirmNothing)
	}
	s.options.Observer.RoundTrip(time.Since(sent))
	for _, inv := range invocations {
		s.deliver(inv, sent)
	}
}

// exchange runs scripts by their hash, and then by their text those that Redis
// has lost to a restart or a failover.
func exchange(ctx context.Context, client redis.Cmdable, invocations []*invocation, confirm confirmer) {
	for _, eval := range []func(*redis.Script, context.Context, redis.Scripter, []string, ...any) *redis.Cmd{
		(*redis.Script).EvalSha, (*redis.Script).Eval,
	} {
		pipe := client.Pipeline()
		commands := make([]*redis.Cmd, len(invocations))
		for i, inv := range invocations {
			commands[i] = eval(inv.ops[0].script.Script, ctx, pipe, inv.keys(), inv.arguments()...)
		}
		verdict := confirm(ctx, pipe, invocations)
		_, err := pipe.Exec(ctx)
		unconfirmed := verdict()
		for i, inv := range invocations {
			if commands[i].Err() == nil && commands[i].Val() == nil {
				commands[i].SetErr(err) // The pipeline failed before this one had a reply.
			}
			if inv.reply, inv.err = commands[i].Slice(); inv.err == nil {
				inv.err = unconfirmed
			}
		}
		invocations = slices.DeleteFunc(slices.Clone(invocations), func(inv *invocation) bool {
			return inv.err == nil || !redis.HasErrorPrefix(inv.err, "NOSCRIPT")
		})
		if len(invocations) == 0 {
			return
		}
	}
}

// exchangeDurably is exchange, with the store's durability.
func (s *Store) exchangeDurably(ctx context.Context, invocations []*invocation) {
	cluster, ok := s.client.(*redis.ClusterClient)
	if !ok {
		exchange(ctx, s.client, invocations, s.confirmerOf(s.client, ""))
		return
	}
	// A Cluster client would send WAIT to any master. So each is asked directly, and its redirections come to us.
	for _, pause := range []time.Duration{0, 20 * time.Millisecond, 250 * time.Millisecond} {
		time.Sleep(pause)
		s.exchangeWithMasters(ctx, cluster, invocations)
		if slices.ContainsFunc(invocations, func(inv *invocation) bool { return inv.err != nil }) {
			cluster.ReloadState(ctx) // It returns at once.
		}
		invocations = slices.DeleteFunc(slices.Clone(invocations), func(inv *invocation) bool {
			_, moved := redis.IsMovedError(inv.err)
			return !moved
		})
		if len(invocations) == 0 {
			return
		}
	}
}

func (s *Store) exchangeWithMasters(ctx context.Context, cluster *redis.ClusterClient, invocations []*invocation) {
	byMaster := map[*redis.Client][]*invocation{}
	for _, inv := range invocations {
		var master *redis.Client
		if master, inv.err = cluster.MasterForKey(ctx, inv.shard().meta()); inv.err == nil {
			byMaster[master] = append(byMaster[master], inv)
		}
	}
	var group sync.WaitGroup
	for master, own := range byMaster {
		group.Go(func() { exchange(ctx, master, own, s.confirmerOf(master, master.Options().Addr)) })
	}
	group.Wait()
}

// deliver hands each op its part of the reply.
func (s *Store) deliver(inv *invocation, sent time.Time) {
	if inv.err != nil {
		fail(inv.ops, classify(inv.err))
		return
	}
	answers, err := parseReply(inv.reply, len(inv.ops))
	if err != nil {
		fail(inv.ops, err)
		return
	}
	s.clock.observe(answers[0].now, sent, time.Now())
	for i, o := range inv.ops {
		o.answer, o.err = answers[i], nil
	}
}
