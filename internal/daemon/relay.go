package daemon

import (
	"slices"

	"github.com/delayd/delayd/internal/config"
	"github.com/delayd/delayd/internal/intake"
	"github.com/delayd/delayd/internal/redisstore"
	"github.com/delayd/delayd/internal/relay"
	"github.com/delayd/delayd/scheduler"
)

// openRelay returns nil for a node that has no inbox.
func (n Node) openRelay(in *intake.Intake, messages *redisstore.Store, d *destinations) (*relay.Relay, error) {
	settings := d.routing.Relay
	if settings.Inbox == "" {
		return nil, nil
	}
	entry := d.routing.Clusters[slices.IndexFunc(d.routing.Clusters, func(c config.Cluster) bool { return c.Name == settings.Cluster })]
	dialer, err := entry.Login.Dialer()
	if err != nil {
		return nil, err
	}
	return relay.New(settings.Settings, relay.Options{
		Intake: in, Redis: messages, Logger: n.Logger,
		Cluster: d.clusters[entry.Name], ClusterName: entry.Name, NameServers: entry.NameServers, Dialer: dialer,
	})
}

// behind returns a sender that has no room for a topic while the relay, if there is one, holds it.
func behind(inbox *relay.Relay, sender scheduler.Sender) scheduler.Sender {
	if inbox == nil {
		return sender
	}
	return held{sender, inbox}
}

type held struct {
	scheduler.Sender
	inbox *relay.Relay
}

func (h held) Capacity(topic string) int {
	if h.inbox.Holds(topic) {
		return 0
	}
	return h.Sender.Capacity(topic)
}
