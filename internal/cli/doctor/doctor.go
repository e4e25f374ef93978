// Package doctor checks a deployment, and says how to fix what it finds. It changes nothing.
//
// It first gathers facts, concurrently and each within a time limit. The
// checks are then pure functions of those facts, in which a failure is a fact too.
package doctor

import (
	"context"
	"slices"
	"sync"

	"github.com/delayd/delayd/internal/config"
	"github.com/delayd/delayd/internal/destination"
	"github.com/delayd/delayd/internal/intake/topicset"
	"github.com/delayd/delayd/internal/observe/health"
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
	config  configFacts
	redis   *redisFacts
	node    *nodeFacts
	surveys []destination.Survey // one for each kind of destination
	backlog backlogFacts
	gateway gatewayFacts
	// inbox is what RocketMQ said of the inbox in the settings.
	inbox *inboxFacts
}

// Examine runs every check, and returns at least one finding for each. Only the gateway and the relay
// have none, where nothing says that they are in use.
func Examine(ctx context.Context, d Deployment) []health.Finding {
	return gather(ctx, d).judge()
}

func gather(ctx context.Context, d Deployment) *facts {
	f := &facts{config: readConfig(d)}
	var destinations, stores sync.WaitGroup
	kinds := destination.Kinds()
	f.surveys = make([]destination.Survey, len(kinds))
	for i, kind := range kinds {
		destinations.Go(func() { f.surveys[i] = kind.Survey(ctx, f.config.routing.OfKind(kind)) })
	}
	destinations.Go(func() { f.gateway.inspectCluster(ctx, &f.config) })
	destinations.Go(func() { f.inbox = checkInbox(ctx, &f.config) })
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
	destinations.Go(func() { f.gateway.probeNodes(ctx, f.backlog.cluster()) })
	destinations.Wait()
	topics := f.topicsByDestination()
	health.ForEach(f.surveys, func(survey destination.Survey) { survey.LookUp(ctx, topics) })
	return f
}

func (f *facts) judge() []health.Finding {
	return slices.Concat(
		check("config", f.config.judge()),
		check("node", f.node.judge()),
		f.redis.judge(),
		check("clocks", f.judgeClocks()),
		check("shards", f.judgeShards()),
		f.judgeDestinations(),
		check("gateway", f.judgeGateway()),
		check("relay", f.judgeRelay()),
		check("routes", f.judgeRoutes()),
		check("overdue", f.judgeOverdue()),
		check("dead-letters", f.judgeDead()),
	)
}
