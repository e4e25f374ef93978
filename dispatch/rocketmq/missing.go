package rocketmq

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/delayd/delayd/message"
)

// A broker is missing if a message is pinned to it, and the topic's layout lacks it. It may have been down
// since before the topic's first delivery, or may have been removed long ago, and a name server can't say
// which. Its messages wait for MaxWait in either case, but only once: nodes share when the wait began.

// maxMissing bounds the missing brokers that are remembered for a topic in a cluster.
const maxMissing = 256

// missingSince has, by name, when each broker went missing, in milliseconds by [Memory.Now]. Its JSON is
// stored in Redis.
type missingSince map[string]int64

// misses reports whether a message that is pinned to the broker has to wait for it to join the view.
func (r *route) misses(v *view, broker string) bool {
	return !v.static && !v.layout.has(broker) && r.allowsRoom(r.roomOf(broker))
}

// notePinned has the next lookup look for the brokers that are newly missing. It reports whether the view
// lacks a queue that may have been added since the last lookup. It needs r.mu.
func (r *route) notePinned(queues map[message.Queue]bool) (lacksQueue bool) {
	for q := range queues {
		if _, found := r.view.find(q); found != nil || !r.owns(q) || r.missing[q.Broker] != 0 {
			continue
		}
		lacksQueue = true
		if r.misses(r.view, q.Broker) && len(r.sought) < maxMissing && !slices.Contains(r.sought, q.Broker) {
			r.sought = append(r.sought, q.Broker)
		}
	}
	return lacksQueue
}

// missingTarget stands for a missing broker in a plan.
func (r *route) missingTarget(broker string) *target {
	r.mu.Lock()
	defer r.mu.Unlock()
	name := r.cluster.qualify(broker)
	err := fmt.Errorf("broker %s is not in the topic's route, or takes no writes; the messages for its queues wait for it for up to %s",
		name, r.options.MaxWait)
	entry := layoutEntry{Broker: broker, AbsentSinceMs: r.missing[broker]}
	return &target{
		viewBroker: viewBroker{layoutEntry: entry}, route: r,
		condition: down, cause: unavailable(name, err), failingFor: entry.absentFor(r.options.Memory.Now()),
	}
}

// trackMissing returns what succeeds known, after a lookup that sought some more brokers.
func (r *route) trackMissing(ctx context.Context, known missingSince, sought []string, old, next *view) missingSince {
	if next.err != nil {
		return known // A failed lookup doesn't show that any one broker is missing.
	}
	sought = slices.AppendSeq(sought, maps.Keys(known))
	sought = slices.DeleteFunc(sought, func(broker string) bool { return !r.misses(next, broker) })
	removed := slices.DeleteFunc(slices.Clone(old.layout), func(s layoutEntry) bool { return s.AbsentSinceMs == 0 || next.layout.has(s.Broker) })
	if len(known)+len(sought)+len(removed) == 0 {
		return nil
	}

	shared := r.updateMissing(ctx, func(shared missingSince) {
		maps.DeleteFunc(shared, func(broker string, _ int64) bool { return next.layout.has(broker) })
		for _, s := range removed { // Its messages have had their wait.
			shared[s.Broker] = s.AbsentSinceMs
		}
		for _, broker := range sought {
			shared[broker] = cmp.Or(shared[broker], known[broker], r.options.Memory.Now().UnixMilli())
		}
		oldestFirst := slices.SortedFunc(maps.Keys(shared), func(a, b string) int { return cmp.Compare(shared[a], shared[b]) })
		for _, broker := range oldestFirst[:max(0, len(shared)-maxMissing)] {
			delete(shared, broker)
		}
	})
	maps.DeleteFunc(shared, func(broker string, _ int64) bool { return !slices.Contains(sought, broker) })
	return shared
}

// updateMissing changes the record that the nodes share, and returns it. While the [Memory] fails, a node
// goes by its own record, which can only make messages wait longer.
func (r *route) updateMissing(ctx context.Context, change func(missingSince)) missingSince {
	ctx, cancel := context.WithTimeout(ctx, memoryTimeout)
	defer cancel()
	name := r.cluster.qualify(r.topic) + "#missing" // No topic has a # in its name.
	data, err := r.options.Memory.LoadLayout(ctx, name)
	var stored missingSince
	if json.Unmarshal(data, &stored) != nil {
		stored = nil
	}
	next := missingSince{}
	maps.Copy(next, stored)
	change(next)
	if err == nil && !maps.Equal(stored, next) {
		data, _ = json.Marshal(next)
		_ = r.options.Memory.SaveLayout(ctx, name, data) // The next lookup tries again.
	}
	return next
}

// within names the brokers that have been missing for less than some time.
func (m missingSince) within(d time.Duration, now time.Time) (brokers []string) {
	for broker, sinceMs := range m {
		if now.Sub(time.UnixMilli(sinceMs)) < d {
			brokers = append(brokers, broker)
		}
	}
	return brokers
}
