package config

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/delayd/delayd/internal/config/setting"
	"github.com/delayd/delayd/internal/relay"
	"github.com/delayd/delayd/internal/rocketmq/mqgroup"
)

// Relay takes messages from an inbox topic. With no inbox, it is off.
type Relay struct {
	relay.Settings
	// Cluster is the RocketMQ cluster that holds the inbox topic.
	Cluster string
}

func (r *Relay) addFlags(flags *pflag.FlagSet) {
	flags.Var(setting.Text(&r.Inbox, checkWritable), "relay-inbox",
		"turn on the relay, which reads submits and cancels from this RocketMQ `TOPIC`")
	flags.Var(setting.List(&r.Topics, setting.CheckTopicPattern), "relay-topics",
		"let the relay act on topics that match `PATTERN[,PATTERN]`; required with --relay-inbox")
	flags.Var(setting.Text(&r.Rejects, checkWritable), "relay-rejects",
		"`TOPIC` that keeps what the relay refuses; by default INBOX-rejects")
	flags.Var(setting.Text(&r.Group, mqgroup.CheckGroup), "relay-group",
		"consumer `GROUP` that reads the inbox; by default INBOX-relay")
	flags.Var(setting.Duration(&r.Remember, time.Second), "relay-remember",
		"remember a relayed cancel that found no message for this `DURATION`, at least 1s")
	flags.Var(setting.Duration(&r.Hold, 0), "relay-hold",
		"hold due messages for at most this `DURATION` while the relay can't catch up; 0s never holds them")
}

// completed returns a copy with the default rejects topic and group, which are named after the inbox.
func (r *Relay) completed() *Relay {
	c := *r
	if c.Inbox != "" {
		c.Rejects, c.Group = cmp.Or(c.Rejects, c.Inbox+"-rejects"), cmp.Or(c.Group, c.Inbox+"-relay")
	}
	return &c
}

// validate checks the relay's settings, once they are completed.
func (r *Relay) validate() error {
	switch {
	case r.Inbox == "" && (r.Topics != nil || r.Rejects != "" || r.Group != "" || r.Cluster != ""):
		return errors.New("the relay has settings, but no inbox; add --relay-inbox TOPIC, or remove them")
	case r.Inbox == "":
		return nil
	case len(r.Topics) == 0:
		return errors.New("--relay-inbox is set, but not the topics that its messages may name; add --relay-topics a,b, or '*' for any")
	case slices.Contains(r.Topics, r.Inbox) || slices.Contains(r.Topics, r.Rejects):
		return fmt.Errorf("--relay-topics has %s or %s, which are the relay's own; list the topics that consumers read", r.Inbox, r.Rejects)
	case r.Rejects == r.Inbox:
		return errors.New("--relay-rejects is the inbox, so each reject would be read again for ever; name another topic")
	case checkWritable(r.Rejects) != nil || mqgroup.CheckGroup(r.Group) != nil:
		return errors.New("--relay-inbox is too long to make other names from; give --relay-rejects and --relay-group")
	}
	if err := setting.CheckCount(len(r.Topics), setting.MaxItems); err != nil {
		return fmt.Errorf("--relay-topics: %w", err)
	}
	return nil
}

func (r *Routing) validateRelay() error {
	clusters := r.clusters()
	switch {
	case r.Relay.Inbox == "":
		return nil
	case len(clusters) == 0:
		return errors.New("--relay-inbox is a RocketMQ topic, and no RocketMQ is set; " +
			"add --rocketmq HOST:9876, with --webhook-topics '*' if every message is for the webhook")
	case r.Relay.Cluster == "":
		return fmt.Errorf("there are several clusters; name the inbox's with --relay-cluster: %s", strings.Join(clusters, ", "))
	case !slices.Contains(clusters, r.Relay.Cluster):
		return fmt.Errorf("--relay-cluster: %w", unknownName("cluster", r.Relay.Cluster, clusters))
	case r.feeds(r.Relay.Cluster, r.Relay.Rejects, r.Relay.Inbox):
		return fmt.Errorf("mirrors carry %s back to %s, so each reject would be read again for ever; remove one", r.Relay.Rejects, r.Relay.Inbox)
	}
	for _, m := range r.Mirrors {
		if m.Cluster == r.Relay.Cluster && m.Group == r.Relay.Group {
			return setting.ErrorAt(m.LineOf("group"), "the relay has the group %s too; give each its own", m.Group)
		}
	}
	return nil
}
