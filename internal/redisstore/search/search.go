// Package search finds and counts the live messages of many shards at once: listings with their
// filters, stats, and the forecast. A call's work never grows with the backlog.
package search

import (
	"context"
	"slices"
	"time"

	"github.com/delayd/delayd/internal/intake/topicset"
	"github.com/delayd/delayd/internal/redisstore/keys"
	"github.com/delayd/delayd/internal/redisstore/namespace"
	"github.com/delayd/delayd/internal/redisstore/script"
)

// A call that names no topic reads every topic in every shard. To bound the memory and the Redis time that
// such calls take, only maxAllTopicCalls run at once, and another waits up to allTopicWait.
const (
	maxAllTopicCalls = 2
	allTopicWait     = 2 * time.Second
)

// Engine is what all searches of one namespace share. It is safe for concurrent use.
type Engine struct {
	ns       *namespace.Client
	pageWork int
	// allTopicCalls is a semaphore.
	allTopicCalls chan struct{}

	list, filterMembers, repairDead, oldestDue, forecast *script.Script
}

// New returns an engine. pageWork is about how many messages a page passes over in search of those that match.
func New(ns *namespace.Client, pageWork int) *Engine {
	setsToForecast, maxCounted := forecastSetsAtOnce, 0
	if ns.OnKvrocks {
		setsToForecast, maxCounted = 1, maxCountedOnKvrocks
	}
	return &Engine{
		ns: ns, pageWork: pageWork, allTopicCalls: make(chan struct{}, maxAllTopicCalls),
		list:          ns.Load("search/list", maxListedSets, ns.OnKvrocks),
		filterMembers: ns.Load("search/filter_members", script.MaxItems),
		repairDead:    ns.Load("search/repair_dead", script.MaxItems),
		oldestDue:     ns.Load("search/oldest_due", 1),
		forecast:      ns.Load("search/forecast", setsToForecast, maxCounted),
	}
}

// Finder searches the topics in one scope. To it, other topics have no messages.
type Finder struct {
	engine *Engine
	scope  topicset.Set
}

// Within returns the finder for a scope.
func (e *Engine) Within(scope topicset.Set) Finder { return Finder{e, scope} }

// awaitTurn makes a call that names no topic wait for its turn. Unless it fails, the caller must call done.
func (e *Engine) awaitTurn(ctx context.Context, topic string) (done func(), err error) {
	if topic != "" {
		return func() {}, nil
	}
	ctx, cancel := context.WithTimeout(ctx, allTopicWait)
	defer cancel()
	select {
	case e.allTopicCalls <- struct{}{}:
		return func() { <-e.allTopicCalls }, nil
	case <-ctx.Done():
		return nil, script.ErrBusy
	}
}

// source is one of a topic's sorted sets in one shard.
type source struct {
	shard *keys.Shard
	topic string
	set   keys.Set
}

func (s source) key() string { return s.shard.Set(s.set, s.topic) }

// dueSets returns the due sets of one topic, or of all if that is empty, less those outside the scope.
func (f Finder) dueSets(ctx context.Context, topic string) (sources []source, err error) {
	byShard := slices.Repeat([][]string{{topic}}, len(f.engine.ns.Shards))
	if topic == "" {
		byShard, err = f.engine.ns.Topics(ctx)
	}
	for i, topics := range byShard {
		for _, topic := range topics {
			if f.scope.Contains(topic) {
				sources = append(sources, source{f.engine.ns.Shards[i], topic, keys.Due})
			}
		}
	}
	return sources, err
}
