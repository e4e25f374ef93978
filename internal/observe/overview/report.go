// Package overview adds up what the nodes report of themselves, so that any of
// them can answer for the whole cluster.
package overview

import "time"

// Window is the time over which a node reports its rates and lateness.
const Window = 30 * time.Second

// Report is what a node keeps in Redis, as JSON, for as long as it counts as
// alive. Nodes of different releases read each other's, so only add to it.
type Report struct {
	Identity
	// ClockSkewMs is how far the node's clock is ahead of Redis's.
	ClockSkewMs int64    `json:"clock_skew_ms"`
	Rates       Rates    `json:"rates"`
	Lateness    []Bucket `json:"lateness,omitempty"`
	Brokers     []Broker `json:"brokers,omitempty"`
	Intakes
}

// Intakes are a node's ways in from RocketMQ. Each is nil if it is off.
type Intakes struct {
	Gateway *Gateway `json:"gateway,omitempty"`
	Relay   *Relay   `json:"relay,omitempty"`
}

// Identity lets an operator tell which process a node is.
type Identity struct {
	Host        string `json:"host"`
	Listen      string `json:"listen"`
	Room        string `json:"room,omitempty"`
	Version     string `json:"version"`
	StartedAtMs int64  `json:"started_at_ms"`
}

// Rates are messages a second. Failed counts attempts.
type Rates struct {
	Accepted  float64 `json:"accepted"`
	Cancelled float64 `json:"cancelled"`
	Delivered float64 `json:"delivered"`
	Failed    float64 `json:"failed"`
}

func (r *Rates) add(more Rates) {
	r.Accepted += more.Accepted
	r.Cancelled += more.Cancelled
	r.Delivered += more.Delivered
	r.Failed += more.Failed
}

// Bucket counts the deliveries that were late by up to a bound, and by more than the next lower one.
type Bucket struct {
	UpToMs float64 `json:"up_to_ms"`
	Count  uint64  `json:"count"`
}

// Broker is a broker that some node has sent to.
type Broker struct {
	Cluster string `json:"cluster"`
	Name    string `json:"name"`
	Up      bool   `json:"up"`
	// DownFor has the nodes that can't reach it. It is empty in a [Report].
	DownFor []string `json:"down_for"`
	// Failures counts the failed requests since each node started.
	Failures uint64 `json:"failures"`
}
