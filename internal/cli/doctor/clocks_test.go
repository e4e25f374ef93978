package doctor

import (
	"testing"
	"time"

	"github.com/delayd/delayd/internal/observe/health"
	"github.com/delayd/delayd/internal/observe/overview"
	"github.com/delayd/delayd/internal/redisstore/redischeck"
)

func TestSkewIsBlamedOnTheRightClockAndOnlyBeyondDoubt(t *testing.T) {
	judged := func(nodeAheadMs int64, clocks ...redischeck.Clock) []health.Finding {
		seen := &snapshot{cluster: overview.Cluster{Nodes: []overview.Node{{ID: "embedded"}, {ID: "n", Reported: &overview.Reported{ClockSkewMs: nodeAheadMs}}}}}
		f := facts{redis: &redisFacts{}, backlog: backlogFacts{first: seen, last: seen}}
		for i := range clocks {
			f.redis.masters = append(f.redis.masters, redischeck.Master{Name: string(rune('A' + i)), Clock: &clocks[i]})
		}
		return f.judgeClocks()
	}
	right, fast := redischeck.Clock{}, redischeck.Clock{Ahead: 2 * time.Second}

	expect(t, judged(500, right, redischeck.Clock{Ahead: maxSkew}), said{health.OK, "", "this machine, 2 masters, 1 node"})
	expect(t, judged(0, redischeck.Clock{Ahead: 2 * time.Second, Uncertainty: 2 * time.Second}), said{health.OK, "", ""})
	expect(t, judged(0, fast, fast), said{health.Warning, "", "A is 2s ahead of this machine's"})
	expect(t, judged(0, right, fast), said{health.Warning, "", "B is 2s ahead of that of A"})
	expect(t, judged(-3000, right), said{health.Warning, "", "3s behind Redis's. That makes no message early or late"})
}
