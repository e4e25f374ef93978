package cli

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/rocketmq-client-go/v2/primitive"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/delayd/delayd/internal/config/setting"
	"github.com/delayd/delayd/internal/destination"
	"github.com/delayd/delayd/internal/rocketmq/mqgroup"
	"github.com/delayd/delayd/internal/rocketmq/protocol"
)

func (a *app) explainCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "explain",
		Short: "Show which queue a key goes to, or how a group is split",
		Example: `  delayd explain key order-1001 --route broker-a:4,broker-b:8
  delayd explain group --members A,B --rocketmq namesrv:9876 --topic orders`,
	}
	return withSubcommands(command, a.explainKeyCommand(), a.explainGroupCommand())
}

// explainFlags are what "explain key" and "explain group" share: mostly a topic's RocketMQ route,
// which is its brokers and their queues.
type explainFlags struct {
	login                        destination.Login
	set                          *pflag.FlagSet
	nameServers, route, newRoute []string
	topic                        string
	rooms, brokerRooms           []string
	json                         bool
}

func (f *explainFlags) addTo(flags *pflag.FlagSet) {
	f.set = flags
	// These two are checked only when used, so that a stray variable for one can't stop the other.
	flags.Var(setting.List(&f.nameServers, anyItem), "rocketmq", "ask these name servers for the route, as `ADDR[,ADDR]`")
	flags.Var(setting.List(&f.route, anyItem), "route", "assume this `ROUTE` of brokers and their queue counts, such as broker-a:4,broker-b:8")
	flags.StringVar(&f.topic, "topic", "", "the `TOPIC`")
	flags.Var(setting.List(&f.newRoute, anyItem), "new-route", "show what moves if the route becomes this `ROUTE`")
	flags.Var(setting.List(&f.rooms, anyItem), "rooms", "the rooms for machine-room, as `ROOM[,ROOM]`")
	flags.Var(setting.List(&f.brokerRooms, anyItem), "broker-rooms", "the rooms of brokers not named room@name, as `BROKER=ROOM[,...]`")
	flags.BoolVar(&f.json, "json", false, "print JSON")
	f.login.AddFlags(flags)
}

// anyItem is the check of a flag that takes anything, or is checked later.
func anyItem(string) error { return nil }

// source names the flag or variable that set a value.
func (f *explainFlags) source(name string) string { return setting.Source(f.set.Lookup(name)) }

// queues returns the route's queues, and those of --new-route, which are the same
// if it is not given. count chooses between a broker's read and write queues.
func (f *explainFlags) queues(ctx context.Context, count func(protocol.Broker) int) (before, after []*primitive.MessageQueue, err error) {
	live, err := f.isLive()
	if err != nil {
		return nil, nil, err
	}
	if err := mqgroup.CheckTopic(f.topic); err != nil && f.topic != "" {
		return nil, nil, usageError{err}
	}
	newBrokers, err := parseRoute(f.newRoute)
	if err != nil {
		return nil, nil, usagef("%s: %w", f.source("new-route"), err)
	}
	var brokers []protocol.Broker
	if live {
		brokers, err = f.liveRoute(ctx)
	} else if brokers, err = parseRoute(f.route); err != nil {
		err = usagef("%s: %w", f.source("route"), err)
	}
	if err != nil {
		return nil, nil, err
	}
	if newBrokers == nil {
		newBrokers = brokers
	}
	return listQueues(f.topic, brokers, count), listQueues(f.topic, newBrokers, count), nil
}

// isLive chooses between --rocketmq and --route. The command line wins over a variable.
func (f *explainFlags) isLive() (bool, error) {
	live, whatIf := len(f.nameServers) > 0, len(f.route) > 0
	if !live && !whatIf {
		return false, usagef("say which route: --rocketmq ADDR --topic TOPIC, or --route broker-a:4,broker-b:8")
	}
	if live && whatIf {
		live, whatIf = f.source("rocketmq") == "--rocketmq", f.source("route") == "--route"
		if live == whatIf {
			return false, usagef("%s and %s are both given; keep one, or compare with --new-route", f.source("rocketmq"), f.source("route"))
		}
	}
	return live, nil
}

func (f *explainFlags) liveRoute(ctx context.Context) ([]protocol.Broker, error) {
	if f.topic == "" {
		return nil, usagef("%s needs --topic, to say whose route to ask for", f.source("rocketmq"))
	}
	dialer, err := dialerOf(&f.login)
	if err != nil {
		return nil, err
	}
	servers, err := dialer.NewNameServers(f.nameServers)
	if err != nil {
		return nil, usagef("%s: %w", f.source("rocketmq"), err)
	}
	defer servers.Close()
	route, err := servers.Route(ctx, f.topic)
	return route, withBrokerHint(err)
}

// parseRoute reads items such as broker-a:4, and sorts them as a name server's client does.
func parseRoute(items []string) ([]protocol.Broker, error) {
	var brokers []protocol.Broker
	total, seen := 0, map[string]bool{}
	for _, item := range items {
		name, count, ok := cutNumber(item)
		switch {
		case !ok:
			return nil, fmt.Errorf("%.80q is not BROKER:QUEUES; write it as broker-a:4", item)
		case seen[name]:
			return nil, fmt.Errorf("the broker %.80q is given twice; keep one", name)
		case count > protocol.MaxQueues-total:
			return nil, fmt.Errorf("a route may have at most %d queues", protocol.MaxQueues)
		}
		total, seen[name] = total+count, true
		brokers = append(brokers, protocol.Broker{Name: name, ReadQueues: count, WriteQueues: count})
	}
	slices.SortFunc(brokers, func(a, b protocol.Broker) int { return strings.Compare(a.Name, b.Name) })
	return brokers, nil
}

// cutNumber splits a broker's name from the count or the id that follows its last colon.
func cutNumber(item string) (broker string, n int, ok bool) {
	colon := strings.LastIndex(item, ":")
	n, err := strconv.Atoi(strings.TrimSpace(item[colon+1:]))
	if colon < 1 || err != nil || n < 0 {
		return "", 0, false
	}
	return strings.TrimSpace(item[:colon]), n, true
}

func listQueues(topic string, brokers []protocol.Broker, count func(protocol.Broker) int) (queues []*primitive.MessageQueue) {
	if protocol.IsStatic(brokers) {
		return protocol.LogicalQueues(brokers)
	}
	for _, broker := range brokers {
		for id := range count(broker) {
			queues = append(queues, &primitive.MessageQueue{Topic: topic, BrokerName: broker.Name, QueueId: id})
		}
	}
	return queues
}

// cutPair splits NAME=VALUE at its last =, since a client's id may hold one.
func cutPair(item string) (name, value string, ok bool) {
	at := strings.LastIndex(item, "=")
	name, value = strings.TrimSpace(item[:max(at, 0)]), strings.TrimSpace(item[at+1:])
	return name, value, name != "" && value != ""
}

// pairs reads a flag's NAME=VALUE items into a map. form is how an error describes one.
func (f *explainFlags) pairs(flag, form string, items []string) (map[string]string, error) {
	values := make(map[string]string, len(items))
	for _, item := range items {
		name, value, ok := cutPair(item)
		if !ok {
			return nil, usagef("%s: %.80q is not %s", f.source(flag), item, form)
		}
		if first, seen := values[name]; seen && first != value {
			return nil, usagef("%s: %.80q has both %.40q and %.40q; keep one", f.source(flag), name, first, value)
		}
		values[name] = value
	}
	return values, nil
}
