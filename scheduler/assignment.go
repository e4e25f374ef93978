package scheduler

import "slices"

// assignment is who owns the shards, as one node sees it. Every node computes the
// same targets from it, so they balance the shards without a leader.
type assignment struct {
	self string
	// nodes are the ids of the live members, sorted.
	nodes []string
	// held counts each node's shards.
	held map[string]int
	// free lists the shards that nobody has, in order.
	free   []int
	shards int
}

// target is how many shards a node should own. The first nodes take the remainder.
func (d assignment) target(node string) int {
	rank := slices.Index(d.nodes, node)
	if rank < 0 {
		return 0
	}
	return (d.shards + len(d.nodes) - 1 - rank) / len(d.nodes)
}

// toAcquire returns the free shards that this node should take. They go in order to the
// nodes that are below their target, so no two nodes race for one.
func (d assignment) toAcquire() []int {
	free := d.free
	for _, node := range d.nodes {
		count := min(max(d.target(node)-d.held[node], 0), len(free))
		if node == d.self {
			return free[:count]
		}
		free = free[count:]
	}
	return nil
}

// surplus returns how many shards this node should give to others.
func (d assignment) surplus() int {
	if len(d.nodes) == 0 {
		return 0
	}
	return max(d.held[d.self]-d.target(d.self), 0)
}
