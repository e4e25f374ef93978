package doctor

import (
	"context"
	"errors"
	"net/http"

	"github.com/delayd/delayd/internal/httpapi/wire"
)

const startANode = "start a node with `delayd serve`, or see why the last ones stopped in their logs"

func (f *facts) judgeShards() []Finding {
	b := &f.backlog
	if b.last == nil {
		return f.noSource()
	}
	if !b.hasCluster() {
		return unread("the nodes", b.last.clusterErr)
	}
	cluster := b.last.cluster
	switch unowned := b.unowned(); {
	case b.hasNoNode():
		return []Finding{found(Problem, "no node is running, so none of the %s has an owner and nothing is delivered", count(cluster.Shards, "shard")).
			fixedBy(startANode)}
	case len(unowned) > 0:
		return []Finding{found(Problem, "%d of %s had no owner, and delivered nothing (%s)", len(unowned), count(cluster.Shards, "shard"), some(unowned)).
			fixedBy("a free shard is taken within seconds, so if this lasts, see the nodes' logs: one that meets a newer format must be upgraded")}
	}
	return only(OK, "%s running, and every shard has an owner", count(len(cluster.Nodes), "node"))
}

// noSource says why the namespace was not read at all.
func (f *facts) noSource() []Finding {
	if f.redis == nil && f.node == nil {
		return only(NotChecked, "needs --redis or --server")
	}
	return only(NotChecked, "needs the namespace in Redis, or a node")
}

// unread judges a failure to read the namespace. Only a token that covers too little is no problem.
func unread(what string, err error) []Finding {
	refusal, refused := errors.AsType[*wire.Problem](err)
	switch {
	case refused && refusal.Status == http.StatusUnauthorized:
		return []Finding{found(Problem, "the node wants a valid token to show %s", what).fixedBy("give one with --token file:PATH, or in DELAYD_TOKEN")}
	case refused && refusal.Status == http.StatusForbidden:
		return only(NotChecked, "needs a token that may read every topic")
	case errors.Is(err, context.DeadlineExceeded):
		return []Finding{found(Problem, "can't read %s: no answer in time", what).
			fixedBy("deal with the findings above, or else see whether Redis is overloaded; thousands of topics make counting slow")}
	}
	return []Finding{fromText(Problem, "can't read "+what+": "+briefly(err), "deal with the findings above, or else see the logs of Redis and the nodes")}
}
