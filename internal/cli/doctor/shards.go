package doctor

import (
	"context"
	"errors"
	"net/http"

	"github.com/delayd/delayd/internal/httpapi/wire"
	"github.com/delayd/delayd/internal/observe/health"
)

const startANode = "start a node with `delayd serve`, or see why the last ones stopped in their logs"

func (f *facts) judgeShards() []health.Finding {
	b := &f.backlog
	if b.last == nil {
		return f.noSource()
	}
	if !b.hasOverview() {
		return judgeReadError("the nodes", b.last.clusterErr)
	}
	cluster := b.last.cluster
	switch unowned := b.unowned(); {
	case b.hasNoNode():
		return []health.Finding{health.Problem.Finding("no node is running, so none of the %s has an owner and nothing is delivered",
			count(cluster.Shards, "shard")).
			FixedBy(startANode)}
	case len(unowned) > 0:
		return []health.Finding{health.Problem.Finding("%d of %s had no owner, and delivered nothing (%s)",
			len(unowned), count(cluster.Shards, "shard"), health.Some(unowned)).
			FixedBy("a free shard is taken within seconds, so if this lasts, see the nodes' logs: one that meets a newer format must be upgraded")}
	}
	return health.OK.Only("%s running, and every shard has an owner", count(len(cluster.Nodes), "node"))
}

// noSource says why the namespace was not read at all.
func (f *facts) noSource() []health.Finding {
	if f.redis == nil && f.node == nil {
		return health.NotChecked.Only("needs --redis or --server")
	}
	return health.NotChecked.Only("needs the namespace in Redis, or a node")
}

// judgeReadError judges a failure to read the namespace. It is a problem, unless the token's scope is the cause.
func judgeReadError(what string, err error) []health.Finding {
	refusal, refused := errors.AsType[*wire.Problem](err)
	switch {
	case refused && refusal.Status == http.StatusUnauthorized:
		return []health.Finding{health.Problem.Finding("the node wants a valid token to show %s", what).
			FixedBy("give one with --token file:PATH, or in DELAYD_TOKEN")}
	case refused && refusal.Status == http.StatusForbidden:
		return health.NotChecked.Only("needs a token that may read every topic")
	case errors.Is(err, context.DeadlineExceeded):
		return []health.Finding{health.Problem.Finding("can't read %s: no answer in time", what).
			FixedBy("deal with the findings above, or else see whether Redis is overloaded; thousands of topics make counting slow")}
	}
	return []health.Finding{fromText(health.Problem, "can't read "+what+": "+health.Briefly(err), "deal with the findings above, or else see the logs of Redis and the nodes")}
}
