// Package doctor checks a deployment, and says how to fix what it finds. It changes nothing.
//
// It first gathers facts, side by side and each within a time limit. The
// checks are then pure functions of those facts, in which a failure is a fact too.
package doctor

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/delayd/delayd/internal/config"
	"github.com/delayd/delayd/internal/intake/topicset"
)

const (
	// patience is how long a server has to show that it is there.
	patience = 3 * time.Second
	// maxAsking bounds the requests that one step has under way.
	maxAsking = 16
)

// Deployment is what to check. It has settings, a node, or both.
type Deployment struct {
	// Settings are those of `delayd serve`, and may be only some of them.
	Settings config.Server
	// File is the config file, if one was named. FileErr says why Settings lack what it holds.
	File    string
	FileErr error
	// UnknownVariables are the DELAYD_* variables that are no setting.
	UnknownVariables []string
	// Node, if set, is asked whether it is ready, and for what Redis doesn't tell.
	Node *Node
}

// facts are all that was learnt. A pointer is nil if there was nothing to ask.
type facts struct {
	config   configFacts
	redis    *redisFacts
	node     *nodeFacts
	clusters []*clusterFacts
	webhooks []*webhookFacts
	backlog  backlogFacts
}

// Examine runs every check, and returns at least one finding for each.
func Examine(ctx context.Context, d Deployment) []Finding {
	return gather(ctx, d).judge()
}

func gather(ctx context.Context, d Deployment) *facts {
	f := &facts{config: readConfig(d)}
	var destinations, stores sync.WaitGroup
	for _, entry := range f.config.routing.Clusters {
		cluster := &clusterFacts{Cluster: entry}
		f.clusters = append(f.clusters, cluster)
		destinations.Go(func() { cluster.survey(ctx) })
	}
	for _, entry := range f.config.routing.Webhooks {
		hook := &webhookFacts{Webhook: entry}
		f.webhooks = append(f.webhooks, hook)
		destinations.Go(func() { hook.dial(ctx) })
	}
	if d.Node != nil {
		defer d.Node.http.CloseIdleConnections()
		stores.Go(func() { f.node = d.Node.askReady(ctx) })
	}
	if d.Settings.Redis != "" {
		f.redis = surveyRedis(ctx, d.Settings.Storage)
		defer f.redis.close()
	}
	stores.Wait()

	switch {
	case f.redis != nil && f.redis.store != nil:
		f.backlog = watchBacklog(ctx, storeSource{f.redis.store.Within(topicset.All())})
	case f.node != nil && f.node.answered:
		f.backlog = watchBacklog(ctx, d.Node)
	}
	destinations.Wait()
	topics := f.topicsByCluster()
	forEach(f.clusters, func(cluster *clusterFacts) { cluster.lookUp(ctx, topics[cluster.Name]) })
	return f
}

func (f *facts) judge() []Finding {
	return slices.Concat(
		check("config", f.config.judge()),
		check("node", f.node.judge()),
		f.redis.judge(),
		check("clocks", f.judgeClocks()),
		check("shards", f.judgeShards()),
		check("name-servers", f.judgeNameServers()),
		check("brokers", f.judgeBrokers()),
		check("webhooks", f.judgeWebhooks()),
		check("routes", f.judgeRoutes()),
		check("overdue", f.judgeOverdue()),
		check("dead-letters", f.judgeDead()),
	)
}

// forEach visits the items side by side, a bounded number at a time.
func forEach[T any](items []T, visit func(T)) {
	var visits sync.WaitGroup
	slots := make(chan struct{}, maxAsking)
	for _, item := range items {
		slots <- struct{}{}
		visits.Go(func() {
			defer func() { <-slots }()
			visit(item)
		})
	}
	visits.Wait()
}
