package config

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/delayd/delayd/dispatch/rocketmq"
	"github.com/delayd/delayd/topology"
)

// The limits of the sections.
const (
	maxClusters = 64
	maxWebhooks = 64
	maxRoutes   = 256
	// maxItems bounds each list and table, and the topic patterns of all routes together.
	maxItems = 1024
)

// Routing says where each topic goes. It is what the sections of the file hold.
type Routing struct {
	Clusters []Cluster
	Webhooks []Webhook
	Topology topology.Topology
	// Routes are in the order in which a topic tries them.
	Routes  []Route
	Mirrors []Mirror
	// Relay comes from the flat settings. It is zero if there is no inbox.
	Relay Relay

	// These place the entries of the topology in the file.
	brokerLines map[string]int
	regionLines map[string]int
}

// Cluster is a RocketMQ cluster that routes can name.
type Cluster struct {
	origin
	Name        string
	NameServers []string
	Room        string
	Timeout     time.Duration
	Login       Login
}

// Webhook is a URL that routes can name.
type Webhook struct {
	origin
	Name        string
	URL         string
	Secret      string
	Timeout     time.Duration
	Concurrency int
}

// Route sends some topics to clusters, or to one webhook.
type Route struct {
	origin
	Topics []string
	To     []string

	// The rest is for clusters only.
	Selectors Selectors
	Rooms     []string
	Locality  topology.Policy
	Listed    bool
	Move      bool
	MaxWait   time.Duration
}

// origin is where an entry and its keys stand in the file. It is zero for one that flags made.
type origin struct {
	line  int
	given map[string]setting
}

// lineOf is the entry's own line for a key that was left out.
func (o origin) lineOf(key string) int { return cmp.Or(o.given[key].line, o.line) }

func newRoute(topics []string, to ...string) Route {
	defaults, _ := ParseSelectors(nil) // only a name can be wrong
	return Route{Topics: topics, To: to, Selectors: defaults, MaxWait: rocketmq.DefaultMaxWait}
}

func (r *Routing) keys() []key {
	return []key{
		{name: "clusters", section: r.readClusters},
		{name: "webhooks", section: r.readWebhooks},
		{name: "topology", section: r.readTopology},
		{name: "routes", section: r.readRoutes},
		{name: "mirrors", section: r.readMirrors},
	}
}

func (c *Cluster) keys() []key {
	return append([]key{
		{name: "name-servers", value: distinct(&c.NameServers, CheckNameServer), required: true},
		{name: "room", value: Text(&c.Room, checkNamedRoom)},
		{name: "timeout", value: Duration(&c.Timeout, time.Millisecond), flat: "rocketmq-timeout"},
	}, c.Login.keys()...)
}

func (w *Webhook) keys() []key {
	return []key{
		{name: "url", value: Text(&w.URL, both(notEmpty, checkWebhook)), required: true, secret: true},
		{name: "secret", value: secrets(&w.Secret, both(notEmpty, checkWebhookSecret)), secret: true, flat: "webhook-secret"},
		{name: "timeout", value: Duration(&w.Timeout, time.Millisecond), flat: "webhook-timeout"},
		{name: "concurrency", value: concurrency(&w.Concurrency), flat: "webhook-concurrency"},
	}
}

// commonKeys are those that a route to a webhook has too.
func (r *Route) commonKeys() []key {
	return []key{
		{name: "topics", value: distinct(&r.Topics, checkTopicPattern), required: true},
		{name: "to", value: distinct(&r.To, checkName)},
	}
}

func (r *Route) clusterKeys() []key {
	return []key{
		{name: "selector", value: selectors(&r.Selectors)},
		{name: "rooms", value: distinct(&r.Rooms, checkNamedRoom)},
		{name: "locality", value: choice(&r.Locality, map[string]topology.Policy{
			"room-first": topology.RoomFirst, "region-first": topology.RegionFirst, "all": topology.All,
		})},
		{name: "balance", value: choice(&r.Listed, map[string]bool{"share": false, "listed": true})},
		{name: "on-failure", value: choice(&r.Move, map[string]bool{"wait": false, "move": true})},
		{name: "max-wait", value: Duration(&r.MaxWait, time.Millisecond)},
	}
}

func (r *Routing) readClusters(section *yaml.Node) error {
	return readNamed(section, maxClusters, checkName, func(name string, line int, node *yaml.Node) error {
		cluster := Cluster{Name: name}
		given, err := readKeys(node, cluster.keys())
		cluster.origin = origin{line, given}
		r.Clusters = append(r.Clusters, cluster)
		return err
	})
}

func (r *Routing) readWebhooks(section *yaml.Node) error {
	return readNamed(section, maxWebhooks, checkName, func(name string, line int, node *yaml.Node) error {
		hook := Webhook{Name: name}
		given, err := readKeys(node, hook.keys())
		hook.origin = origin{line, given}
		r.Webhooks = append(r.Webhooks, hook)
		return err
	})
}

func (r *Routing) readTopology(section *yaml.Node) error {
	_, err := readKeys(section, []key{{name: "brokers", section: r.readBrokers}, {name: "regions", section: r.readRegions}})
	return err
}

func (r *Routing) readBrokers(section *yaml.Node) error {
	r.Topology.Brokers, r.brokerLines = map[string]string{}, map[string]int{}
	return readNamed(section, maxItems, checkLabel, func(broker string, line int, node *yaml.Node) error {
		var room string
		_, err := key{value: Text(&room, checkNamedRoom)}.read(node)
		r.Topology.Brokers[broker], r.brokerLines[broker] = room, line
		return err
	})
}

func (r *Routing) readRegions(section *yaml.Node) error {
	r.Topology.Regions, r.regionLines = map[string]string{}, map[string]int{}
	return readNamed(section, maxItems, checkLabel, func(region string, line int, node *yaml.Node) error {
		r.regionLines[region] = line
		var rooms []string
		if _, err := (key{value: distinct(&rooms, checkNamedRoom)}).read(node); err != nil {
			return err
		}
		for _, room := range rooms {
			if other, ok := r.Topology.Regions[room]; ok {
				return fmt.Errorf("the room %q is already in the region %s; keep it in one", room, other)
			}
			r.Topology.Regions[room] = region
		}
		return nil
	})
}

func (r *Routing) readRoutes(section *yaml.Node) error {
	patterns := 0
	return readList(section, maxRoutes, "route", "topics", func(node *yaml.Node) error {
		route := newRoute(nil)
		given, err := readKeys(node, slices.Concat(route.commonKeys(), route.clusterKeys()))
		if patterns += len(route.Topics); patterns > maxItems {
			return fmt.Errorf("the routes list more than the limit of %d topics; cover several with one *", maxItems)
		}
		route.origin = origin{node.Line, given}
		r.Routes = append(r.Routes, route)
		return err
	})
}
