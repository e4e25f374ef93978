package config

import (
	"cmp"
	"fmt"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/delayd/delayd/internal/config/setting"
	"github.com/delayd/delayd/internal/destination"
	"github.com/delayd/delayd/topology"
)

// The limits of the file's sections.
const (
	maxDestinations = 64 // of each kind
	maxRoutes       = 256
)

// Routing says where each topic goes.
type Routing struct {
	// Destinations are those of the flags, and then those of the file. They share one set of names.
	Destinations []destination.Entry
	// Routes are in the order in which a topic tries them.
	Routes   []destination.Route
	Topology topology.Topology
	Mirrors  []Mirror
	// Relay is zero if there is no inbox.
	Relay Relay
	// Gateway is zero if it is off.
	Gateway Gateway

	// The lines of the topology's entries, for errors.
	brokerLines, regionLines map[string]int
}

// keys are the sections of the file that a Routing is read from.
func (r *Routing) keys() (keys []setting.Key) {
	for _, kind := range destination.Kinds() {
		keys = append(keys, setting.Key{Name: kind.Section, Section: func(section *yaml.Node) error { return r.readDestinations(kind, section) }})
	}
	return append(keys, []setting.Key{
		{Name: "topology", Section: r.readTopology},
		{Name: "routes", Section: r.readRoutes},
		{Name: "mirrors", Section: r.readMirrors},
	}...)
}

func (r *Routing) readDestinations(kind destination.Kind, section *yaml.Node) error {
	return setting.ReadNamed(section, maxDestinations, checkName, func(name string, line int, node *yaml.Node) (err error) {
		entry := destination.Entry{Name: name, Kind: kind, Settings: kind.New()}
		entry.Origin, err = setting.ReadKeys(node, line, entry.Keys())
		r.Destinations = append(r.Destinations, entry)
		return err
	})
}

// routeKeys returns the YAML keys that every route has, and those of the given kinds of destination.
func routeKeys(route *destination.Route, kinds ...destination.Kind) []setting.Key {
	keys := []setting.Key{
		{Name: "topics", Value: setting.Distinct(&route.Topics, setting.CheckTopicPattern), Required: true},
		{Name: "to", Value: setting.Distinct(&route.To, checkName)},
	}
	for _, kind := range kinds {
		if kind.RouteKeys != nil {
			keys = append(keys, kind.RouteKeys(route)...)
		}
	}
	return keys
}

// readRoutes takes the keys of every kind, since a route's destinations may not have been read yet.
func (r *Routing) readRoutes(section *yaml.Node) error {
	patterns := 0
	return setting.ReadList(section, maxRoutes, "route", "topics", func(node *yaml.Node) (err error) {
		route := destination.NewRoute(nil)
		route.Origin, err = setting.ReadKeys(node, node.Line, routeKeys(&route, destination.Kinds()...))
		patterns += len(route.Topics)
		if patterns > setting.MaxItems {
			return fmt.Errorf("the routes list more than the limit of %d topics; cover several with one *", setting.MaxItems)
		}
		r.Routes = append(r.Routes, route)
		return err
	})
}

// Routing returns the file's sections together with the destinations of the flags, and with every
// default filled in. The flags' destinations get the topics that the file's routes leave.
func (s *Server) Routing() Routing {
	r := s.sections
	r.Destinations = s.Entries(r.Destinations)
	r.Routes, r.Mirrors = slices.Concat(r.Routes, s.flagRoutes()), slices.Clone(r.Mirrors)
	for i, route := range r.Routes {
		r.Routes[i].Topology = r.Topology
		if route.To == nil && len(r.Destinations) == 1 {
			r.Routes[i].To = r.names()
		}
	}
	var onlyCluster string
	if clusters := r.clusters(); len(clusters) == 1 {
		onlyCluster = clusters[0]
	}
	for i, m := range r.Mirrors {
		r.Mirrors[i].Cluster = cmp.Or(m.Cluster, onlyCluster)
	}
	if s.Relay.Inbox != "" {
		r.Relay = *s.Relay.completed()
		r.Relay.Cluster = cmp.Or(r.Relay.Cluster, onlyCluster)
	}
	if s.Gateway.Listen != "" {
		r.Gateway = s.Gateway
		r.Gateway.Cluster = cmp.Or(r.Gateway.Cluster, onlyCluster)
	}
	return r
}

// flagKinds returns the kinds whose flags set up a destination: those with --NAME-topics, and those
// that want all other topics. A kind that a route names leaves those topics to an earlier kind.
func (s *Server) flagKinds() (listing, rest []destination.Kind) {
	for _, kind := range s.Kinds() {
		switch {
		case !kind.IsSet():
		case kind.ListsTopics():
			listing = append(listing, kind)
		case len(rest) == 0 || !s.sections.routesTo(kind.Name):
			rest = append(rest, kind)
		}
	}
	return listing, rest
}

func (s *Server) flagRoutes() (routes []destination.Route) {
	listing, rest := s.flagKinds()
	for _, kind := range listing {
		routes = append(routes, destination.NewRoute(*kind.Topics, kind.Name))
	}
	// Only `delayd dev` can have two of these, and there the user's own goes before its broker.
	for _, kind := range slices.Backward(rest) {
		routes = append(routes, destination.NewRoute([]string{"*"}, kind.Name))
	}
	return routes
}

func (r *Routing) names() (names []string) {
	for _, entry := range r.Destinations {
		names = append(names, entry.Name)
	}
	return names
}

// OfKind returns the destinations of one kind.
func (r *Routing) OfKind(kind destination.Kind) []destination.Entry {
	return slices.DeleteFunc(slices.Clone(r.Destinations), func(e destination.Entry) bool { return e.Kind.Name != kind.Name })
}

// kindOf returns the kind of any of the named destinations, or the zero Kind if none exists.
func (r *Routing) kindOf(names ...string) destination.Kind {
	for _, entry := range r.Destinations {
		if slices.Contains(names, entry.Name) {
			return entry.Kind
		}
	}
	return destination.Kind{}
}

// clusters names the RocketMQ clusters, which alone can have a gateway, a relay's inbox or a mirror.
func (r *Routing) clusters() (names []string) {
	for _, entry := range r.Destinations {
		if _, ok := entry.Settings.(*destination.RocketMQ); ok {
			names = append(names, entry.Name)
		}
	}
	return names
}

// Cluster returns the settings of the named RocketMQ cluster, or nil if there is none.
func (r *Routing) Cluster(name string) *destination.RocketMQ {
	for _, entry := range r.Destinations {
		if cluster, ok := entry.Settings.(*destination.RocketMQ); ok && entry.Name == name {
			return cluster
		}
	}
	return nil
}

func (r *Routing) routesTo(name string) bool {
	return slices.ContainsFunc(r.Routes, func(route destination.Route) bool { return slices.Contains(route.To, name) })
}
