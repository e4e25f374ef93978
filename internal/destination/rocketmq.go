package destination

import (
	"cmp"
	"log/slog"
	"time"

	"github.com/spf13/pflag"

	"github.com/delayd/delayd/dispatch/rocketmq"
	"github.com/delayd/delayd/internal/config/setting"
	"github.com/delayd/delayd/internal/rocketmq/remoting"
	"github.com/delayd/delayd/topology"
)

// RocketMQ is the settings of a RocketMQ cluster.
type RocketMQ struct {
	NameServers []string
	Room        string
	Timeout     time.Duration
	Login       Login
}

func rocketMQKind(flags *RocketMQ) Kind {
	return Kind{
		Name: "rocketmq", Section: "clusters", Title: "RocketMQ", Noun: "cluster", Example: "HOST:9876",
		Flags: flags, IsSet: len(flags.NameServers) > 0, DevHasOne: true,
		New:          func() Settings { return new(RocketMQ) },
		Survey:       surveyClusters,
		SharesRoutes: true, RouteKeys: rocketMQRouteKeys, CheckRoute: checkRocketMQRoute,
	}
}

// AddFlags implements [Settings].
func (r *RocketMQ) AddFlags(flags *pflag.FlagSet) {
	flags.Var(setting.List(&r.NameServers, remoting.CheckAddress), "rocketmq",
		"name servers of RocketMQ, as `ADDR[,ADDR]`")
	flags.Var(setting.Duration(&r.Timeout, time.Millisecond), "rocketmq-timeout",
		"give up on a send to a broker after this `DURATION`")
	r.Login.AddFlags(flags)
}

// Keys implements [Settings].
func (r *RocketMQ) Keys() []setting.Key {
	return append([]setting.Key{
		{Name: "name-servers", Value: setting.Distinct(&r.NameServers, remoting.CheckAddress), Required: true},
		{Name: "room", Value: setting.Text(&r.Room, setting.CheckNamedRoom)},
		{Name: "timeout", Value: setting.Duration(&r.Timeout, time.Millisecond), Flag: "rocketmq-timeout"},
	}, r.Login.keys()...)
}

// WithDefaults implements [Settings].
func (r *RocketMQ) WithDefaults(flags *Flags, entry setting.Origin) Settings {
	completed := *r
	completed.Timeout = cmp.Or(r.Timeout, flags.RocketMQ.Timeout)
	completed.Login.inherit(flags.RocketMQ.Login, entry)
	return &completed
}

// Validate implements [Settings].
func (r *RocketMQ) Validate() error {
	_, err := r.Login.Dialer()
	return err
}

// Open implements [Settings]. It returns a [*Cluster].
func (r *RocketMQ) Open(name string, logger *slog.Logger) (Opened, error) {
	dialer, err := r.Login.Dialer()
	if err != nil {
		return nil, err
	}
	cluster, err := rocketmq.NewCluster(rocketmq.ClusterOptions{
		Name: name, NameServers: r.NameServers, Room: r.Room, Timeout: r.Timeout, Logger: logger,
		AccessKey: dialer.Credentials.AccessKey, SecretKey: dialer.Credentials.SecretKey, TLS: dialer.TLS,
	})
	return &Cluster{Cluster: cluster, Name: name, NameServers: r.NameServers, Dialer: dialer, metrics: newClusterMetrics(name)}, err
}

// RocketMQRoute is what a route says of its clusters. [rocketmq.Options] describes the fields.
type RocketMQRoute struct {
	Selectors    Selectors
	Rooms        []string
	Locality     topology.Policy
	Listed, Move bool
	MaxWait      time.Duration
}

func defaultRocketMQRoute() RocketMQRoute {
	defaults, _ := ParseSelectors(nil) // Only a name can be wrong.
	return RocketMQRoute{Selectors: defaults, MaxWait: rocketmq.DefaultMaxWait}
}

func rocketMQRouteKeys(route *Route) []setting.Key {
	r := &route.RocketMQ
	return []setting.Key{
		{Name: "selector", Value: selectors(&r.Selectors)},
		{Name: "rooms", Value: setting.Distinct(&r.Rooms, setting.CheckNamedRoom)},
		{Name: "locality", Value: setting.Choice(&r.Locality, map[string]topology.Policy{
			"room-first": topology.RoomFirst, "region-first": topology.RegionFirst, "all": topology.All,
		})},
		{Name: "balance", Value: setting.Choice(&r.Listed, map[string]bool{"share": false, "listed": true})},
		{Name: "on-failure", Value: setting.Choice(&r.Move, map[string]bool{"wait": false, "move": true})},
		{Name: "max-wait", Value: setting.Duration(&r.MaxWait, time.Millisecond)},
	}
}

func checkRocketMQRoute(route *Route) error {
	switch r := route.RocketMQ; {
	case r.Selectors.MachineRoom && r.Rooms == nil:
		return setting.ErrorAt(route.LineOf("selector"), "selector: machine-room needs its rooms; add `rooms: [ROOM, ROOM]`")
	case !r.Selectors.MachineRoom && r.Rooms != nil:
		return setting.ErrorAt(route.LineOf("rooms"), "rooms is for the selector machine-room; add that to `selector`, or remove rooms")
	}
	return nil
}
