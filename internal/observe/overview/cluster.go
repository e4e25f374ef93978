package overview

import (
	"cmp"
	"encoding/json"
	"maps"
	"math"
	"slices"

	"github.com/delayd/delayd/internal/redisstore"
)

// Cluster is the answer of GET /v1/cluster.
type Cluster struct {
	NowMs         int64  `json:"now_ms"`
	Namespace     string `json:"namespace"`
	Shards        int    `json:"shards"`
	UnownedShards []int  `json:"unowned_shards"`
	WindowMs      int64  `json:"window_ms"`
	Rates         Rates  `json:"rates"`
	// Lateness is nil if nothing was delivered in the window.
	Lateness *Lateness `json:"lateness,omitempty"`
	Nodes    []Node    `json:"nodes"`
	Brokers  []Broker  `json:"brokers"`
}

// Lateness has percentiles, each rounded up to the bound of its bucket.
type Lateness struct {
	Count uint64  `json:"count"`
	P50Ms float64 `json:"p50_ms"`
	P99Ms float64 `json:"p99_ms"`
}

// Node is a node that is alive, or that still has a lease.
type Node struct {
	ID     string `json:"id"`
	Shards []int  `json:"shards"`
	// Reported is nil for a program that embeds delayd.
	*Reported
}

// Reported is the part of a node's [Report] that is about it alone.
type Reported struct {
	Identity
	ClockSkewMs int64 `json:"clock_skew_ms"`
	Rates       Rates `json:"rates"`
	Intakes
}

// Summarize adds up the nodes' reports. A node whose report is missing or unreadable is
// listed with its shards alone.
func Summarize(view redisstore.Overview) Cluster {
	cluster := Cluster{
		NowMs: view.Now.UnixMilli(), Namespace: view.Namespace, WindowMs: Window.Milliseconds(),
		Shards: len(view.Owners), UnownedShards: shardsOf("", view.Owners), Nodes: []Node{}, Brokers: []Broker{},
	}
	lateness := map[float64]uint64{}
	for _, id := range slices.Sorted(maps.Keys(view.Reports)) {
		node := Node{ID: id, Shards: shardsOf(id, view.Owners)}
		var report Report
		if json.Unmarshal(view.Reports[id], &report) == nil {
			node.Reported = &Reported{report.Identity, report.ClockSkewMs, report.Rates, report.Intakes}
			cluster.Rates.add(report.Rates)
			cluster.addBrokers(id, report.Brokers)
			for _, bucket := range report.Lateness {
				lateness[bucket.UpToMs] += bucket.Count
			}
		}
		cluster.Nodes = append(cluster.Nodes, node)
	}
	cluster.Lateness = percentiles(lateness)
	return cluster
}

func shardsOf(node string, owners []string) []int {
	shards := []int{}
	for shard, owner := range owners {
		if owner == node {
			shards = append(shards, shard)
		}
	}
	return shards
}

// addBrokers merges one node's brokers into the sorted list. A broker counts as up only if
// every node that uses it can reach it.
func (c *Cluster) addBrokers(node string, brokers []Broker) {
	for _, seen := range brokers {
		at, known := slices.BinarySearchFunc(c.Brokers, seen, func(a, b Broker) int {
			return cmp.Or(cmp.Compare(a.Cluster, b.Cluster), cmp.Compare(a.Name, b.Name))
		})
		if !known {
			c.Brokers = slices.Insert(c.Brokers, at, Broker{Cluster: seen.Cluster, Name: seen.Name, Up: true, DownFor: []string{}})
		}
		broker := &c.Brokers[at]
		broker.Failures += seen.Failures
		if !seen.Up {
			broker.Up, broker.DownFor = false, append(broker.DownFor, node)
		}
	}
}

// percentiles reads a histogram, which maps each bucket's upper bound to its count. Nodes
// report histograms because percentiles can't be added up.
func percentiles(counts map[float64]uint64) *Lateness {
	var total uint64
	for _, count := range counts {
		total += count
	}
	if total == 0 {
		return nil
	}
	bounds := slices.Sorted(maps.Keys(counts))
	at := func(percent float64) float64 {
		rank, i := uint64(math.Ceil(float64(total)*percent/100)), 0
		for ; rank > counts[bounds[i]]; i++ {
			rank -= counts[bounds[i]]
		}
		return bounds[i]
	}
	return &Lateness{Count: total, P50Ms: at(50), P99Ms: at(99)}
}
