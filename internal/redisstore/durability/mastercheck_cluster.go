package durability

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/delayd/delayd/internal/redisstore/connect"
)

// clusterView is what one server says of its Cluster, and its clock as it said so.
type clusterView struct {
	nodes []clusterNode
	now   time.Time
}

// clusterNode is a line of CLUSTER NODES.
type clusterNode struct {
	id, masterID string
	flags        []string
	// pingSent is zero unless a ping is unanswered.
	pingSent, pongReceived time.Time
	connected, hasSlots    bool
}

// askCluster makes a [masterCheck], with a Cluster's masters as the witnesses.
func askCluster(ctx context.Context, cluster *redis.ClusterClient, master redis.Cmdable, heardWithin time.Duration) masterCheck {
	ctx, cancel := context.WithTimeout(ctx, witnessTimeout)
	defer cancel()
	own, err := readClusterView(ctx, master)
	if err != nil {
		// If an ACL forbids the question, we rely on time: a master that is cut off soon refuses writes.
		return masterCheck{isMaster: isRefusal(err)}
	}
	var mu sync.Mutex
	var views []clusterView
	_ = connect.ForEachMaster(ctx, cluster, func(ctx context.Context, witness redis.Cmdable, _ string) { // A failure only means fewer witnesses.
		if view, err := readClusterView(ctx, witness); err == nil {
			mu.Lock()
			defer mu.Unlock()
			views = append(views, view)
		}
	})
	return judgeCluster(own, views, heardWithin)
}

func readClusterView(ctx context.Context, master redis.Cmdable) (clusterView, error) {
	pipe := master.Pipeline()
	nodes, now := pipe.ClusterNodes(ctx), pipe.Time(ctx)
	_, err := pipe.Exec(ctx)
	return parseClusterView(nodes.Val(), now.Val()), err
}

func parseClusterView(nodes string, now time.Time) clusterView {
	instant := func(text string) time.Time {
		if ms, _ := strconv.ParseInt(text, 10, 64); ms > 0 {
			return time.UnixMilli(ms)
		}
		return time.Time{}
	}
	view := clusterView{now: now}
	for line := range strings.Lines(nodes) {
		// id address flags master ping-sent pong-received epoch link slot...
		if f := strings.Fields(line); len(f) >= 8 {
			view.nodes = append(view.nodes, clusterNode{
				id: f[0], flags: strings.Split(f[2], ","), masterID: f[3], pingSent: instant(f[4]), pongReceived: instant(f[5]),
				connected: f[7] == "connected", hasSlots: len(f) > 8,
			})
		}
	}
	return view
}

func (v clusterView) find(matches func(clusterNode) bool) clusterNode {
	if i := slices.IndexFunc(v.nodes, matches); i >= 0 {
		return v.nodes[i]
	}
	return clusterNode{}
}

func (n clusterNode) isSelf() bool { return slices.Contains(n.flags, "myself") }

func (v clusterView) isUp(n clusterNode) bool {
	return n.connected && !slices.Contains(n.flags, "fail") && !slices.Contains(n.flags, "fail?") &&
		(n.pingSent.IsZero() || v.now.Sub(n.pingSent) < maxPingWait)
}

// judgeCluster judges the master whose own view is given. Enough masters must have heard from it to
// block an election, and none may believe that it has lost its slots.
func judgeCluster(own clusterView, witnesses []clusterView, heardWithin time.Duration) masterCheck {
	self := own.find(clusterNode.isSelf)
	var total, replicasUp int
	for _, n := range own.nodes {
		if n.hasSlots {
			total++
		}
	}
	agreeing := map[string]bool{}
	for _, view := range append(witnesses, own) {
		witness, master := view.find(clusterNode.isSelf), view.find(func(n clusterNode) bool { return n.id == self.id })
		if !master.hasSlots {
			return masterCheck{}
		}
		if witness.hasSlots && (master.isSelf() || view.isUp(master) && view.now.Sub(master.pongReceived) < heardWithin) {
			agreeing[witness.id] = true
		}
		up := slices.DeleteFunc(slices.Clone(view.nodes), func(n clusterNode) bool { return n.masterID != self.id || !view.isUp(n) })
		replicasUp = max(replicasUp, len(up))
	}
	return masterCheck{isMaster: blocksElection(len(agreeing), total), witnessed: true, replicasUp: replicasUp}
}
