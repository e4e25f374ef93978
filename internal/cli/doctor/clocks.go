package doctor

import (
	"cmp"
	"slices"
	"time"

	"github.com/delayd/delayd/internal/observe/health"
	"github.com/delayd/delayd/internal/observe/overview"
	"github.com/delayd/delayd/internal/redisstore/redischeck"
	"github.com/delayd/delayd/internal/spelling"
)

const (
	// maxSkew is far more than NTP leaves.
	maxSkew = 500 * time.Millisecond

	runNTP = "run NTP on both hosts"
)

// judgeClocks compares Redis's clock with this machine's and the nodes', and a Cluster's masters' with each other.
func (f *facts) judgeClocks() (findings []health.Finding) {
	var masters []redischeck.Master
	if f.redis != nil {
		masters = slices.DeleteFunc(slices.Clone(f.redis.masters), func(m redischeck.Master) bool { return m.Clock == nil })
	}
	if len(masters) == 0 && !f.backlog.hasOverview() {
		return health.NotChecked.Only("needs Redis's time")
	}
	compared := []string{"this machine"}
	if len(masters) == 0 {
		seen := f.backlog.last
		doubt := seen.at.Sub(seen.asked) / 2
		masters = []redischeck.Master{{Name: "Redis", Clock: &redischeck.Clock{Ahead: seen.now.Add(doubt).Sub(seen.at), Uncertainty: doubt}}}
	}
	// The nearest master, so that one that is wrong doesn't get this machine blamed as well.
	nearest := slices.MinFunc(masters, func(a, b redischeck.Master) int { return cmp.Compare(a.Clock.Ahead.Abs(), b.Clock.Ahead.Abs()) })
	if c := nearest.Clock; c.Ahead.Abs()-c.Uncertainty > maxSkew {
		findings = append(findings, health.Warning.Finding("the clock of %s is %s this machine's. Redis's decides what is due: "+
			"if it is the wrong one, a message with `at` goes that much early or late, but a `delay` still takes its time", nearest.Name, relative(c.Ahead)).
			FixedBy("%s, and let it slew Redis's clock: a step moves every waiting message", runNTP))
	}

	if len(masters) > 1 {
		compared = append(compared, count(len(masters), "master"))
		byClock := func(a, b redischeck.Master) int { return cmp.Compare(a.Clock.Ahead, b.Clock.Ahead) }
		slow, fast := slices.MinFunc(masters, byClock), slices.MaxFunc(masters, byClock)
		if gap := fast.Clock.Ahead - slow.Clock.Ahead; gap-fast.Clock.Uncertainty-slow.Clock.Uncertainty > maxSkew {
			findings = append(findings, health.Warning.Finding("the clock of %s is %s that of %s. Each decides what is due on its own shards, "+
				"so messages for one moment go that far apart; one order key's stay in order", fast.Name, relative(gap), slow.Name).FixedBy(runNTP))
		}
	}

	if f.backlog.hasOverview() && !f.backlog.hasNoNode() {
		// A program that embeds delayd reports nothing about itself, so its clock is unknown.
		nodes := slices.DeleteFunc(slices.Clone(f.backlog.last.cluster.Nodes), func(n overview.Node) bool { return n.Reported == nil })
		compared = append(compared, count(len(nodes), "node"))
		for _, node := range nodes {
			if skew := time.Duration(node.ClockSkewMs) * time.Millisecond; skew.Abs() > maxSkew {
				findings = append(findings, health.Warning.Finding("the clock of node %s, on %s, is %s Redis's. That makes no message early or late, "+
					"but it puts off the times in its log, and the webhook-timestamp that receivers check", node.ID, node.Host, relative(skew)).FixedBy(runNTP))
			}
		}
	}
	return health.OrOK(findings, "in step with Redis: %s", health.Some(compared))
}

func relative(ahead time.Duration) string {
	if ahead < 0 {
		return spelling.Roughly(-ahead) + " behind"
	}
	return spelling.Roughly(ahead) + " ahead of"
}
