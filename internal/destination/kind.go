package destination

import (
	"context"
	"log/slog"

	"github.com/spf13/pflag"

	"github.com/delayd/delayd/internal/config/setting"
	"github.com/delayd/delayd/topology"
)

// Kind is a row of the table.
type Kind struct {
	// Name is that of the kind's main flag, of the destination that the flag sets up, and of the
	// kind's package under dispatch.
	Name string
	// Section is the key of the config file under which destinations of the kind are listed by name.
	Section string
	// Title, Noun and Example are for errors: "RocketMQ", "cluster", and "HOST:9876" for the main flag.
	Title, Noun, Example string

	// Flags is the kind's field of [Flags], and IsSet says whether its main flag was given.
	Flags Settings
	IsSet bool
	// New returns empty settings, for an entry of the config file.
	New func() Settings
	// Survey asks the kind's destinations, of which there may be none, how they are. Most kinds
	// can use [probeEach].
	Survey func(ctx context.Context, entries []Entry) Survey

	// The rest is optional.

	// HasTopicsFlag is set if the kind has a flag --NAME-topics, and Topics is its value.
	HasTopicsFlag bool
	Topics        []string
	// DevHasOne is set if `delayd dev` runs a destination of the kind, and so lacks its flags.
	DevHasOne bool
	// SharesRoutes lets one route name several destinations of the kind.
	SharesRoutes bool
	// RouteKeys are what only a route to this kind may have. No two kinds may use the same name.
	RouteKeys func(*Route) []setting.Key
	// CheckRoute checks those keys together.
	CheckRoute func(*Route) error
}

// Settings are those of one destination, from flags or from an entry of the config file.
type Settings interface {
	// AddFlags declares the kind's flags. Each also becomes a variable and a top-level key of the file.
	AddFlags(flags *pflag.FlagSet)
	// Keys are those that an entry of the file may have. They serve to read it and to print it.
	Keys() []setting.Key
	// WithDefaults returns a copy that takes from the flags what the entry left out.
	WithDefaults(flags *Flags, entry setting.Origin) Settings
	// Validate checks the rules that span several settings. Each parser has checked its own.
	Validate() error
	// Open connects to nothing, so that a node starts while its destinations are down.
	Open(name string, logger *slog.Logger) (Opened, error)
}

// Entry is a destination that routes can name.
type Entry struct {
	setting.Origin
	Settings
	Name string
	Kind Kind
}

// Entries returns the destinations that the flags set up, each named after its main flag.
func (f *Flags) Entries() (entries []Entry) {
	for _, kind := range f.Kinds() {
		if kind.IsSet {
			entries = append(entries, Entry{Settings: kind.Flags, Name: kind.Name, Kind: kind})
		}
	}
	return entries
}

// Route sends the topics that match some patterns to destinations of one kind.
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
	return Route{Topics: topics, To: to, RocketMQ: defaultRocketMQRoute()}
}
