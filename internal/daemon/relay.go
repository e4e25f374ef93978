package daemon

import (
	"github.com/delayd/delayd/internal/destination"
	"github.com/delayd/delayd/internal/intake"
	"github.com/delayd/delayd/internal/redisstore"
	"github.com/delayd/delayd/internal/relay"
)

// openRelay returns nil for a node that has no inbox.
func (n Node) openRelay(in *intake.Intake, messages *redisstore.Store, destinations destination.Set) (*relay.Relay, error) {
	settings := n.Settings.Routing().Relay
	if settings.Inbox == "" {
		return nil, nil
	}
	cluster := destinations.Cluster(settings.Cluster)
	return relay.New(settings.Settings, relay.Options{
		Intake: in, Redis: messages, Logger: n.Logger,
		Cluster: cluster.Cluster, ClusterName: cluster.Name, NameServers: cluster.NameServers, Dialer: cluster.Dialer,
	})
}
