package storetest

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/delayd/delayd/internal/redisstore"
	"github.com/delayd/delayd/internal/testing/whole"
	"github.com/delayd/delayd/message"
)

const queueShards = 4

func queue(n int) message.Queue {
	return message.Queue{Cluster: "main", Broker: fmt.Sprintf("broker-%c", 'a'+n%2), ID: n / 2}
}

// sent is a message as a producer sends it by a queue, under the id that its client made.
func sent(m message.Message, n int) message.Message {
	m.SourceID, m.Queue = m.ID, queue(n)
	return m
}

// named is a message that has an id of the user's own, which the client knows nothing of.
func named(m message.Message, n int) message.Message {
	m.SourceID, m.Queue = message.NewID(), queue(n)
	return m
}

func withBody(m message.Message, body string) message.Message {
	m.Body = []byte(body)
	return m
}

// end cancels a message, and lets the clock move on, so that receipts have an order.
func (f *fixture) end(id string) {
	f.wait(2 * time.Millisecond)
	f.cancel(id, message.CancelOptions{})
	f.wait(2 * time.Millisecond)
}

// dropBindings does what time does to a Cluster's bindings.
func (f *fixture) dropBindings() {
	for _, key := range f.keys("bound:*") {
		f.NoError(f.client.Del(f.ctx, key).Err())
	}
}

// race calls act on each of several nodes at once.
func (f *fixture) race(nodes int, act func(node int, view redisstore.View)) {
	views := make([]redisstore.View, nodes)
	for node := range views {
		views[node] = must(whole.Open(f.ctx, f.client, redisstore.Options{Namespace: f.namespace}))(f)
	}
	var group sync.WaitGroup
	for node, view := range views {
		group.Go(func() { act(node, view) })
	}
	group.Wait()
}

type replacement struct {
	message.Status
	created bool
}

func (f *fixture) replace(m message.Message) replacement {
	status, created, err := f.Replace(f.ctx, m)
	f.NoError(err)
	return replacement{status, created}
}

// shardsApartHook refuses the script with which a store asks whether one script may use every shard, as a Cluster would.
type shardsApartHook struct{}

func (shardsApartHook) DialHook(next redis.DialHook) redis.DialHook { return next }

func (shardsApartHook) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error { return cmp.Or(refuseToSpan(cmd), next(ctx, cmd)) }
}

// ProcessPipelineHook is for Kvrocks, on which every script is in a transaction.
func (shardsApartHook) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return func(ctx context.Context, cmds []redis.Cmder) error {
		for _, cmd := range cmds {
			if err := refuseToSpan(cmd); err != nil {
				return err
			}
		}
		return next(ctx, cmds)
	}
}

func refuseToSpan(cmd redis.Cmder) error {
	if cmd.Name() == "eval" && cmd.Args()[1] == "return 0" {
		return redis.ErrCrossSlot
	}
	return nil
}
