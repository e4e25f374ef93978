package mqgroup

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"time"

	"github.com/delayd/delayd/internal/rocketmq/protocol"
)

// DefaultRetention is a broker's, unless its operator has set another.
const DefaultRetention = 72 * time.Hour

var retentionSetting = regexp.MustCompile(`(?m)^fileReservedTime=(\d{1,6})\s*$`)

// Retention is how long a broker keeps a message, while its disk has room. It is
// [DefaultRetention] for a broker that won't say, as under an ACL.
func (c *Client) Retention(ctx context.Context, broker string) (time.Duration, error) {
	response, err := c.askKeeper(ctx, broker, &protocol.Frame{Code: protocol.RequestBrokerConfig})
	if response == nil {
		return 0, err
	}
	match := retentionSetting.FindSubmatch(response.Body)
	if match == nil {
		return DefaultRetention, nil
	}
	hours, err := strconv.Atoi(string(match[1]))
	return time.Duration(hours) * time.Hour, err
}

// Pin has each of the topic's brokers send the group's reads to the node with a
// broker id, however far behind they are. The group's other settings stay.
func (c *Client) Pin(ctx context.Context, topic string, id int64) error {
	if err := c.Route(ctx, topic); err != nil {
		return err
	}
	nodes, listed := c.nodes(), map[string]bool{}
	for _, n := range nodes {
		listed[n.broker] = listed[n.broker] || n.id == id
	}
	for _, n := range nodes {
		if !listed[n.broker] {
			return fmt.Errorf("the broker %s has no node with the id %d; start one, or choose another id", n.broker, id)
		}
	}
	pinned := map[string]*protocol.Frame{} // by broker, from its master
	for _, n := range nodes {
		var err error
		if pinned[n.broker] == nil {
			if pinned[n.broker], err = n.pinRequest(ctx, c.group, id); err != nil {
				return err
			}
		}
	}
	// A slave would copy the settings from its master, but only after some time.
	return errors.Join(onEach(nodes, func(n *node) error {
		_, err := n.ask(ctx, pinned[n.broker])
		return err
	})...)
}

// pinRequest starts from the group's present settings, because a request replaces them all.
func (n *node) pinRequest(ctx context.Context, group string, id int64) (*protocol.Frame, error) {
	response, err := n.ask(ctx, &protocol.Frame{Code: protocol.RequestGroups})
	if err != nil {
		return nil, err
	}
	var all struct {
		Groups map[string]map[string]json.RawMessage `json:"subscriptionGroupTable"`
	}
	if err := json.Unmarshal(protocol.QuoteKeys(response.Body), &all); err != nil {
		return nil, fmt.Errorf("the groups of the broker %s can't be read: %w", n.broker, err)
	}
	settings := all.Groups[group]
	if settings == nil {
		return nil, fmt.Errorf("the broker %s has no group %q; check the name, or start a member first", n.broker, group)
	}
	settings["brokerId"], settings["whichBrokerWhenConsumeSlowly"] = json.RawMessage(protocol.Decimal(id)), json.RawMessage(protocol.Decimal(id))
	delete(settings, "attributes") // A request lists only the changes to these.
	return withJSON(protocol.RequestSetGroup, settings), nil
}
