package storetest

import (
	"context"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/delayd/delayd/internal/redisstore"
	"github.com/delayd/delayd/internal/testing/whole"
	"github.com/delayd/delayd/message"
)

func replayChecks() []check {
	return []check{{"a late replay leaves a newer message alone", lateReplay}}
}

// lateReplay has another node replace a message between a change to it and that change's replay.
func lateReplay(f *fixture) {
	target := message.ByID("x")
	var meanwhile atomic.Pointer[func()]
	addHook(f.client, replayHook{between: func() {
		if act := meanwhile.Swap(nil); act != nil {
			(*act)()
		}
	}})
	for name, change := range map[string]func() (message.Status, error){
		"cancel":     func() (message.Status, error) { return f.Cancel(f.ctx, target, message.CancelOptions{}) },
		"reschedule": func() (message.Status, error) { return f.Reschedule(f.ctx, target, message.After(time.Minute)) },
		"replace": func() (message.Status, error) {
			status, _, err := f.Replace(f.ctx, due("x"))
			return status, err
		},
	} {
		f.open(redisstore.Options{Shards: 1})
		other, err := whole.Open(f.ctx, f.client, redisstore.Options{Namespace: f.namespace})
		f.NoError(err)
		before := f.add(waiting("x"))

		var changed, newer message.Status
		var replaceOnceChanged func()
		replaceOnceChanged = func() {
			if changed, _ = other.Get(f.ctx, target); changed.State == before.State && changed.DueAt.Equal(before.DueAt) {
				meanwhile.Store(&replaceOnceChanged) // That was only the read.
				return
			}
			newer, _, _ = other.Replace(f.ctx, waiting("x"))
		}
		meanwhile.Store(&replaceOnceChanged)
		answer, err := change()
		f.NoError(err, name)
		f.Equal(changed, answer, name)
		f.Equal(newer, f.get("x"), name)
	}
}

// replayHook runs each script twice, and keeps the second reply.
type replayHook struct {
	// between, if set, is called between the two runs of a pipeline.
	between func()
}

func (replayHook) DialHook(next redis.DialHook) redis.DialHook { return next }

func (replayHook) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		if err := next(ctx, cmd); err != nil || !isScript(cmd) {
			return err
		}
		return next(ctx, cmd)
	}
}

func (h replayHook) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return func(ctx context.Context, cmds []redis.Cmder) error {
		if err := next(ctx, cmds); err != nil || !slices.ContainsFunc(cmds, isScript) {
			return err
		}
		if h.between != nil {
			h.between()
		}
		return next(ctx, cmds)
	}
}

func isScript(cmd redis.Cmder) bool { return strings.HasPrefix(cmd.Name(), "eval") }

// addHook lets a hook see every command once. In a Cluster, those that wait to be durable go straight to their master.
func addHook(client redis.UniversalClient, hook redis.Hook) {
	cluster, ok := client.(*redis.ClusterClient)
	if !ok {
		client.AddHook(hook)
		return
	}
	_ = cluster.ForEachMaster(context.Background(), func(_ context.Context, master *redis.Client) error { // The test's next call would fail too.
		master.AddHook(hook)
		return nil
	})
}
