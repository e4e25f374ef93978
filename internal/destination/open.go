package destination

import (
	"errors"
	"log/slog"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/delayd/delayd/dispatch"
	"github.com/delayd/delayd/dispatch/rocketmq"
)

// Opened is a destination of a running node, which its routes share. Most kinds set only
// Destination, and Close if there is something to close.
type Opened struct {
	Destination dispatch.Destination
	Close       func() error

	// ForRoute takes the place of Destination for a kind whose routes have keys of their own.
	ForRoute func(route *Route, all Set, memory rocketmq.Memory) (dispatch.Destination, error)
	// Metrics, if set, are served with the node's.
	Metrics prometheus.Collector

	cluster *Cluster // only RocketMQ's
}

// Set is a node's open destinations, by name.
type Set map[string]Opened

// Open opens every entry, or none.
func Open(entries []Entry, logger *slog.Logger) (Set, error) {
	set := Set{}
	for _, entry := range entries {
		opened, err := entry.Open(entry.Name, logger)
		if err != nil {
			return nil, errors.Join(err, set.Close())
		}
		set[entry.Name] = opened
	}
	return set, nil
}

// Router returns a new router, which has nothing to close. memory is where a destination keeps what
// all nodes must agree on. It may be nil for a router that only checks messages.
func (s Set) Router(routes []Route, memory rocketmq.Memory) (*dispatch.Router, error) {
	var built []dispatch.Route
	for _, route := range routes {
		opened := s[route.To[0]]
		destination := opened.Destination
		if opened.ForRoute != nil {
			var err error
			if destination, err = opened.ForRoute(&route, s, memory); err != nil {
				return nil, err
			}
		}
		built = append(built, dispatch.Route{Topics: route.Topics, Destination: destination})
	}
	return dispatch.NewRouter(built...)
}

// Collectors returns the metrics of the destinations that have their own.
func (s Set) Collectors() (collectors []prometheus.Collector) {
	for _, opened := range s {
		if opened.Metrics != nil {
			collectors = append(collectors, opened.Metrics)
		}
	}
	return collectors
}

// Close closes every destination.
func (s Set) Close() (err error) {
	for _, opened := range s {
		if opened.Close != nil {
			err = errors.Join(err, opened.Close())
		}
	}
	return err
}
