package script

import (
	"context"
	"crypto/rand"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/delayd/delayd/internal/redisstore/connect"
)

// Timeout bounds a pipeline, and so how long callers wait to learn that Redis hangs. It also ends
// go-redis's retries while the replies that scripts keep for them still exist.
const Timeout = 5 * time.Second

// pipeline sends sections in one round trip to each master, and gives every op its result.
func (r *Runner) pipeline(ctx context.Context, sections [][]*Op) {
	ctx, cancel := context.WithTimeout(ctx, Timeout)
	defer cancel()
	id, durable := rand.Text(), false
	invocations := r.invocationsOf(sections)
	for i, inv := range invocations {
		inv.id = id + strconv.Itoa(i)
		durable = durable || inv.ops[0].Script.durable
	}
	sent := time.Now()
	if cluster, ok := r.config.Client.(*redis.ClusterClient); ok && durable && r.monitor.Waits() {
		r.sendToCluster(ctx, cluster, invocations)
	} else {
		r.send(ctx, r.config.Client, "", invocations, durable)
	}
	r.config.RoundTrip(time.Since(sent))
	for _, inv := range invocations {
		r.setResults(inv, sent)
	}
}

// send runs scripts by their hash, and then by their text those that Redis has lost to a restart or a
// failover. If they are durable, the monitor confirms them. addr is "" but for a Cluster's master.
func (r *Runner) send(ctx context.Context, client redis.Cmdable, addr string, invocations []*invocation, durable bool) {
	for _, eval := range []func(*redis.Script, context.Context, redis.Scripter, []string, ...any) *redis.Cmd{
		(*redis.Script).EvalSha, (*redis.Script).Eval,
	} {
		pipe := client.Pipeline()
		commands := make([]*redis.Cmd, len(invocations))
		for i, inv := range invocations {
			commands[i] = eval(inv.ops[0].Script.Script, ctx, pipe, inv.keys(), inv.arguments()...)
		}
		confirm := func() error { return nil }
		if durable {
			confirm = r.monitor.Confirm(ctx, pipe, client, addr, r.stateKeysOf(invocations))
		}
		_, err := pipe.Exec(ctx)
		unconfirmed := confirm()
		for i, inv := range invocations {
			if commands[i].Err() == nil && commands[i].Val() == nil {
				commands[i].SetErr(err) // The pipeline failed before this one had a reply.
			}
			inv.reply, inv.err = commands[i].Slice()
			if inv.err == nil {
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

// stateKeysOf returns those of the monitor's state keys that stand for the invocations' shards.
func (r *Runner) stateKeysOf(invocations []*invocation) (keys []string) {
	if all := r.monitor.StateKeys(); len(all) == 1 {
		return all
	}
	for _, inv := range invocations {
		if !slices.Contains(keys, inv.shard().Meta) {
			keys = append(keys, inv.shard().Meta)
		}
	}
	return keys
}

// sendToCluster sends durable scripts. go-redis would send their WAIT to any master, so we talk to
// each master directly, and must follow its redirections ourselves.
func (r *Runner) sendToCluster(ctx context.Context, cluster *redis.ClusterClient, invocations []*invocation) {
	for _, pause := range []time.Duration{0, 20 * time.Millisecond, 250 * time.Millisecond} {
		time.Sleep(pause)
		r.sendToMasters(ctx, cluster, invocations)
		if slices.ContainsFunc(invocations, func(inv *invocation) bool { return inv.err != nil }) {
			cluster.ReloadState(ctx) // It returns at once, and reloads during the pause.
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

func (r *Runner) sendToMasters(ctx context.Context, cluster *redis.ClusterClient, invocations []*invocation) {
	byMaster := map[*redis.Client][]*invocation{}
	for _, inv := range invocations {
		master, err := cluster.MasterForKey(ctx, inv.shard().Meta)
		inv.err = err
		if err == nil {
			byMaster[master] = append(byMaster[master], inv)
		}
	}
	var group sync.WaitGroup
	for master, own := range byMaster {
		group.Go(func() { r.send(ctx, master, master.Options().Addr, own, true) })
	}
	group.Wait()
}

// setResults hands each op its part of the invocation's reply, and sets the clock by it.
func (r *Runner) setResults(inv *invocation, sent time.Time) {
	if inv.err != nil {
		fail(inv.ops, connect.Classify(inv.err))
		return
	}
	answers, err := parseReply(inv.reply, len(inv.ops))
	if err != nil {
		fail(inv.ops, err)
		return
	}
	r.clock.observe(answers[0].Now, sent, time.Now())
	for i, o := range inv.ops {
		o.Answer, o.Err = answers[i], nil
	}
}
