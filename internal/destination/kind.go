package destination

import (
	"context"
	"log/slog"
	"slices"

	"github.com/spf13/pflag"

	"github.com/delayd/delayd/dispatch/rocketmq"
	"github.com/delayd/delayd/internal/config/setting"
	"github.com/delayd/delayd/internal/intake/topicset"
	"github.com/delayd/delayd/topology"
)

// Kind is one kind of destination, such as RocketMQ: a row of the table that [Flags.Kinds] returns.
type Kind struct {
	// Name is that of the kind's main flag, of the destination that the flag sets up, and of the
	// kind's package under dispatch.
	Name string
	// Section is the key of the config file under which destinations of the kind are listed by name.
	Section string
	// Title, Noun and Example are for errors: "RocketMQ", "cluster", and "HOST:9876" for the main flag.
	Title, Noun, Example string

	// Flags is the kind's field of [Flags].
	Flags Settings
	// New returns empty settings, for an entry of the config file.
	New func() Settings
	// Survey asks the kind's destinations, of which there may be none, how they are. Most kinds
	// can use [probeEach].
	Survey func(ctx context.Context, entries []Entry) Survey

	// Topics, if set, gives the kind a flag --NAME-topics, and holds its value.
	Topics *[]string
	// RouteKeys, if set, returns the YAML keys that only a route to this kind may have. No two kinds
	// may use the same name.
	RouteKeys func(*Route) []setting.Key
}

// Settings are those of one destination, from flags or from an entry of the config file. If some
// rule spans several of them, a method Validate() error checks it.
type Settings interface {
	// Keys declares each setting once, for the flags, the variables, the file and --print-config.
	// The first is the destination's address. It is required, and its flag is the kind's main one.
	Keys() []setting.Key
	// Open connects to nothing, so that a node starts while its destinations are down.
	Open(name string, logger *slog.Logger) (Opened, error)
}

// AddFlags declares the kind's flags. Each also becomes a variable and a top-level key of the file.
func (k Kind) AddFlags(flags *pflag.FlagSet) {
	keys := k.Flags.Keys()
	setting.AddFlags(flags, keys[0])
	if k.Topics != nil {
		flags.Var(setting.List(k.Topics, setting.CheckTopicPattern), k.Name+"-topics",
			"send topics that match `PATTERN[,PATTERN]` to "+k.Title+", and the rest to RocketMQ")
	}
	setting.AddFlags(flags, keys[1:]...)
}

// IsSet reports whether the kind's main flag was given.
func (k Kind) IsSet() bool { return k.Flags.Keys()[0].Value.String() != "" }

// ListsTopics reports whether --NAME-topics was given.
func (k Kind) ListsTopics() bool { return k.Topics != nil && len(*k.Topics) > 0 }

// Entry is a destination that routes can name.
type Entry struct {
	setting.Origin
	Settings
	Name string
	Kind Kind
}

// Entries returns the destinations that the flags set up, each named after its main flag, and then
// copies of the file's, with the flags' values for what they leave out.
func (f *Flags) Entries(file []Entry) (entries []Entry) {
	defaults := map[string][]setting.Key{}
	for _, kind := range f.Kinds() {
		defaults[kind.Name] = kind.Flags.Keys()
		if kind.IsSet() {
			entries = append(entries, Entry{Settings: kind.Flags, Name: kind.Name, Kind: kind})
		}
	}
	for _, entry := range file {
		given := entry.Keys()
		entry.Settings = entry.Kind.New()
		entry.Fill(entry.Keys(), given, defaults[entry.Kind.Name])
		entries = append(entries, entry)
	}
	return entries
}

// Route sends the topics that match some patterns to one destination, or to several RocketMQ clusters.
type Route struct {
	setting.Origin
	Topics, To []string
	// Topology is the config file's, and so the same for every route.
	Topology topology.Topology
	// RocketMQ holds the values of that kind's RouteKeys.
	RocketMQ RocketMQRoute
}

// NewRoute returns a route with every default.
func NewRoute(topics []string, to ...string) Route {
	route := Route{Topics: topics, To: to}
	route.RocketMQ.Selectors, _ = ParseSelectors(nil) // Only a name can be wrong.
	route.RocketMQ.MaxWait = rocketmq.DefaultMaxWait
	return route
}

// LeadsTo returns a function that reports whether a topic's route has the named destination among its
// own. As in a router, the first route that matches counts.
func LeadsTo(routes []Route, name string) func(topic string) bool {
	topics, leads := make([]topicset.Set, len(routes)), make([]bool, len(routes))
	for i, route := range routes {
		topics[i], leads[i] = topicset.Of(route.Topics...), slices.Contains(route.To, name)
	}
	return func(topic string) bool {
		i := slices.IndexFunc(topics, func(set topicset.Set) bool { return set.Contains(topic) })
		return i >= 0 && leads[i]
	}
}
