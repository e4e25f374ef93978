package destination

import (
	"errors"
	"io"
	"log/slog"
	"maps"
	"slices"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/delayd/delayd/dispatch"
	"github.com/delayd/delayd/dispatch/rocketmq"
	"github.com/delayd/delayd/internal/observe/overview"
)

// Opened is a destination of a running node, which its routes share. If it is a
// [prometheus.Collector] too, the node serves its metrics. If it has a method
// Brokers() []overview.Broker, the console and doctor show their health.
type Opened interface {
	// ForRoute returns what sends the messages of a route that names this destination first.
	// The route's other destinations, if the kind allows any, are in all.
	ForRoute(route *Route, all Set, memory rocketmq.Memory) (dispatch.Destination, error)
	io.Closer
}

// standalone is the [Opened] of a kind whose routes have one destination, and no keys of their own.
type standalone struct {
	destination dispatch.Destination
	// close is nil if there is nothing to close.
	close func() error
}

func (s standalone) ForRoute(*Route, Set, rocketmq.Memory) (dispatch.Destination, error) {
	return s.destination, nil
}

func (s standalone) Close() error {
	if s.close == nil {
		return nil
	}
	return s.close()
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
		destination, err := s[route.To[0]].ForRoute(&route, s, memory)
		if err != nil {
			return nil, err
		}
		built = append(built, dispatch.Route{Topics: route.Topics, Destination: destination})
	}
	return dispatch.NewRouter(built...)
}

// Collectors returns the metrics of the destinations that have their own.
func (s Set) Collectors() (collectors []prometheus.Collector) {
	for _, opened := range s {
		if collector, ok := opened.(prometheus.Collector); ok {
			collectors = append(collectors, collector)
		}
	}
	return collectors
}

// Brokers returns the health of every broker, as this node sees it.
func (s Set) Brokers() (brokers []overview.Broker) {
	for _, name := range slices.Sorted(maps.Keys(s)) {
		if cluster, ok := s[name].(interface{ Brokers() []overview.Broker }); ok {
			brokers = append(brokers, cluster.Brokers()...)
		}
	}
	return brokers
}

// Close closes every destination.
func (s Set) Close() (err error) {
	for _, opened := range s {
		err = errors.Join(err, opened.Close())
	}
	return err
}
