package mqgroup

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/delayd/delayd/internal/rocketmq/protocol"
)

// defaultRetention is how long a broker keeps messages, unless its operator has set fileReservedTime.
const defaultRetention = 72 * time.Hour

var retentionSetting = regexp.MustCompile(`(?m)^fileReservedTime=(\d{1,6})\s*$`)

// Retention is how long a broker keeps a message, while its disk has room. It is
// [defaultRetention] for a broker that won't say, as under an ACL.
func (c *Client) Retention(ctx context.Context, broker string) (time.Duration, error) {
	response, err := c.askCoordinator(ctx, broker, &protocol.Frame{Code: protocol.RequestBrokerConfig})
	if response == nil {
		return 0, err
	}
	match := retentionSetting.FindSubmatch(response.Body)
	if match == nil {
		return defaultRetention, nil
	}
	hours, err := strconv.Atoi(string(match[1]))
	return time.Duration(hours) * time.Hour, err
}

// Pin tells each of the topic's brokers to direct the group's pulls to the replica with that broker id. The
// group's other settings stay as they are.
func (c *Client) Pin(ctx context.Context, topic string, id int64) error {
	if err := c.Route(ctx, topic); err != nil {
		return err
	}
	replicas := c.replicas()
	for _, r := range replicas {
		if !slices.ContainsFunc(replicas, func(other *replica) bool { return other.broker == r.broker && other.id == id }) {
			return fmt.Errorf("the broker %s has no node with the id %d; start one, or choose another id", r.broker, id)
		}
	}
	pinned := map[string]*protocol.Frame{} // by broker, from its master
	for _, r := range replicas {
		if pinned[r.broker] != nil {
			continue
		}
		request, err := r.pinRequest(ctx, c.group, id)
		if err != nil {
			return err
		}
		pinned[r.broker] = request
	}
	// A slave would copy the settings from its master, but only after some time.
	return errors.Join(onEach(replicas, func(r *replica) error {
		_, err := r.ask(ctx, pinned[r.broker])
		return err
	})...)
}

// pinRequest builds the request from the group's present settings, because it replaces them all.
func (r *replica) pinRequest(ctx context.Context, group string, id int64) (*protocol.Frame, error) {
	response, err := r.ask(ctx, &protocol.Frame{Code: protocol.RequestGroups})
	if err != nil {
		return nil, err
	}
	var all struct {
		Groups map[string]map[string]json.RawMessage `json:"subscriptionGroupTable"`
	}
	if err := json.Unmarshal(protocol.QuoteKeys(response.Body), &all); err != nil {
		return nil, fmt.Errorf("the groups of the broker %s can't be read: %w", r.broker, err)
	}
	settings := all.Groups[group]
	if settings == nil {
		return nil, fmt.Errorf("the broker %s has no group %q; check the name, or create it with `mqadmin updateSubGroup`", r.broker, group)
	}
	settings["brokerId"], settings["whichBrokerWhenConsumeSlowly"] = json.RawMessage(protocol.Decimal(id)), json.RawMessage(protocol.Decimal(id))
	delete(settings, "attributes") // A request lists only the changes to these.
	return withJSON(protocol.RequestSetGroup, settings), nil
}
