package redisstore

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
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

func askCluster(ctx context.Context, cluster *redis.ClusterClient, master redis.Cmdable, heardWithin time.Duration) proof {
	ctx, cancel := context.WithTimeout(ctx, proofTimeout)
	defer cancel()
	own, err := readClusterView(ctx, master)
	if err != nil {
		// Under an ACL that forbids the question, time is the evidence: a master that is cut off soon refuses writes itself.
		return proof{isMaster: isRefusal(err)}
	}
	var mu sync.Mutex
	var views []clusterView
	_ = forEachMaster(ctx, cluster, func(ctx context.Context, witness redis.Cmdable, _ string) { // A failure leaves too few.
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

// judgeCluster wants enough masters to have heard from the one whose own view is given, and none to know of a successor.
func judgeCluster(own clusterView, witnesses []clusterView, heardWithin time.Duration) proof {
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
			return proof{}
		}
		if witness.hasSlots && (master.isSelf() || view.isUp(master) && view.now.Sub(master.pongReceived) < heardWithin) {
			agreeing[witness.id] = true
		}
		up := slices.DeleteFunc(slices.Clone(view.nodes), func(n clusterNode) bool { return n.masterID != self.id || !view.isUp(n) })
		replicasUp = max(replicasUp, len(up))
	}
	return proof{isMaster: blocksElection(len(agreeing), total), witnessed: true, replicasUp: replicasUp}
}
