package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/rocketmq-client-go/v2/primitive"
	"github.com/spf13/cobra"

	"github.com/delayd/delayd/dispatch/selector"
	"github.com/delayd/delayd/internal/config/setting"
	"github.com/delayd/delayd/internal/destination"
	"github.com/delayd/delayd/internal/rocketmq/mqgroup"
	"github.com/delayd/delayd/internal/rocketmq/protocol"
	"github.com/delayd/delayd/topology"
)

// keyFlags are those of "explain key", which runs a route's queue selector without sending anything.
type keyFlags struct {
	explainFlags
	selectors, newSelectors []string
}

func (a *app) explainKeyCommand() *cobra.Command {
	f := &keyFlags{selectors: []string{"hash"}}
	command := &cobra.Command{
		Use:   "key KEY...",
		Short: "Show which queue each order key goes to",
		Example: `  delayd explain key order-1001 order-1002 --rocketmq namesrv:9876 --topic orders
  delayd explain key a b c --selector rendezvous --route broker-a:4 --new-route broker-a:4,broker-b:4`,
		Args: func(command *cobra.Command, keys []string) error {
			if slices.Contains(keys, "") {
				return errors.New("a KEY is empty; a message with no order key has no fixed queue")
			}
			return arguments("KEY")(command, keys[:min(1, len(keys))])
		},
		RunE: func(command *cobra.Command, keys []string) error {
			result, err := a.explainKeys(command.Context(), f, keys)
			if err != nil {
				return err
			}
			return a.printTabular(result, f.json)
		},
	}
	flags := command.Flags()
	flags.Var(setting.List(&f.selectors, anyItem), "selector", "the route's selectors, as `NAME[,NAME]`: "+strings.Join(destination.SelectorNames(), ", "))
	flags.Var(setting.List(&f.newSelectors, anyItem), "new-selector", "show what moves if the selectors become `NAME[,NAME]`")
	f.addTo(flags)
	return command
}

func (a *app) explainKeys(ctx context.Context, f *keyFlags, keys []string) (*keyPlaces, error) {
	choose, err := a.keySelector(f, "selector", f.selectors)
	if err != nil {
		return nil, err
	}
	newChoose := choose
	if len(f.newSelectors) > 0 {
		if newChoose, err = a.keySelector(f, "new-selector", f.newSelectors); err != nil {
			return nil, err
		}
	}
	queues, newQueues, err := f.queues(ctx, func(b protocol.Broker) int { return b.WriteQueues })
	if err != nil {
		return nil, err
	}
	places, err := placeKeys(keys, choose, queues)
	if err != nil || len(f.newRoute)+len(f.newSelectors) == 0 {
		return places, err
	}
	if places.After, err = placeKeys(keys, newChoose, newQueues); err != nil {
		return nil, fmt.Errorf("after the change, %w", err)
	}
	places.Moved = []string{}
	for _, key := range places.keys {
		if places.Queues[key] != places.After.Queues[key] {
			places.Moved = append(places.Moved, key)
		}
	}
	return places, nil
}

// keySelector returns what a route with these selectors uses for a message with an order key.
func (a *app) keySelector(f *keyFlags, flag string, names []string) (selector.Func, error) {
	s, err := destination.ParseSelectors(names)
	if err != nil {
		return nil, usagef("%s: %w", f.source(flag), err)
	}
	if s.NamesUnkeyed {
		a.hint("%s ignores the key, so delayd uses it only for messages that have none. These keys go by %s.", s.UnkeyedName, s.KeyedName)
	}
	if !s.MachineRoom {
		if len(f.rooms) > 0 {
			a.hint("--%s doesn't name machine-room, so it ignores %s.", flag, f.source("rooms"))
		}
		return s.Keyed, nil
	}
	if len(f.rooms) == 0 {
		return nil, usagef("machine-room needs --rooms, such as --rooms hz,sh")
	}
	brokerRooms, err := f.pairs("broker-rooms", "BROKER=ROOM", f.brokerRooms)
	if err != nil {
		return nil, err
	}
	return selector.MachineRoom(topology.Topology{Brokers: brokerRooms}, f.rooms, s.Keyed), nil
}

// keyPlaces is the queue of each key, and what a change would make of that.
type keyPlaces struct {
	keys   []string          // as given, less repeats
	Queues map[string]string `json:"queues"`
	After  *keyPlaces        `json:"after,omitzero"`
	Moved  []string          `json:"moved,omitzero"`
}

func placeKeys(keys []string, choose selector.Func, queues []*primitive.MessageQueue) (*keyPlaces, error) {
	if len(queues) == 0 {
		return nil, errors.New("the route has no writable queue, so messages would wait; check its brokers and the topic's permissions")
	}
	places := &keyPlaces{Queues: make(map[string]string, len(keys))}
	for _, key := range keys {
		queue := choose(key, queues)
		if queue == nil {
			return nil, errors.New("no writable queue is in --rooms, so messages would wait; name brokers room@name, or give --broker-rooms")
		}
		if places.Queues[key] == "" {
			places.keys, places.Queues[key] = append(places.keys, key), mqgroup.QueueName(queue)
		}
	}
	return places, nil
}

func (p *keyPlaces) writeTo(t table) {
	if p.After == nil {
		t.row("KEY", "QUEUE")
		for _, key := range p.keys {
			t.row(key, p.Queues[key])
		}
		return
	}
	t.row("KEY", "QUEUE", "AFTER")
	for _, key := range p.keys {
		after := p.After.Queues[key]
		if after == p.Queues[key] {
			after = "(stays)"
		}
		t.row(key, p.Queues[key], after)
	}
	t.row()
	t.row(fmt.Sprintf("%d of %s would move.", len(p.Moved), plural(len(p.keys), "key")))
}
