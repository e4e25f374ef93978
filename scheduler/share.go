package scheduler

import "slices"

// division is how the shards are spread, as one node sees it.
type division struct {
	self string
	// nodes are those that take shards, sorted.
	nodes []string
	// held counts each node's shards.
	held map[string]int
	// free lists the shards that nobody has, in order.
	free   []int
	shards int
}

// quota is a node's even share. The first nodes have the odd ones.
func (d division) quota(node string) int {
	rank := slices.Index(d.nodes, node)
	if rank < 0 {
		return 0
	}
	return (d.shards + len(d.nodes) - 1 - rank) / len(d.nodes)
}

// dealt returns the free shards that are this node's to take. Every node deals alike, so none race for one.
func (d division) dealt() []int {
	free := d.free
	for _, node := range d.nodes {
		count := min(max(d.quota(node)-d.held[node], 0), len(free))
		if node == d.self {
			return free[:count]
		}
		free = free[count:]
	}
	return nil
}

// surplus returns how many shards this node should give to others.
func (d division) surplus() int {
	if len(d.nodes) == 0 {
		return 0
	}
	return max(d.held[d.self]-d.quota(d.self), 0)
}
