package cli

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/rocketmq-client-go/v2/primitive"
	"github.com/spf13/cobra"

	"github.com/delayd/delayd/consumerdelay/allocate"
	"github.com/delayd/delayd/internal/config/setting"
	"github.com/delayd/delayd/internal/rocketmq/mqgroup"
	"github.com/delayd/delayd/internal/rocketmq/protocol"
)

const maxMembers = 1000

// groupFlags are those of "explain group", which runs an allocation strategy without joining a group.
type groupFlags struct {
	explainFlags
	strategy, inner              string
	members, newMembers          []string
	memberRooms, regions, assign []string
	virtualNodes                 int
	share                        bool
}

func (a *app) explainGroupCommand() *cobra.Command {
	f := &groupFlags{strategy: "averagely", inner: "averagely", virtualNodes: allocate.DefaultVirtualNodes}
	command := &cobra.Command{
		Use:   "group",
		Short: "Show how a consumer group would split a topic's queues",
		Example: `  delayd explain group --members 10.0.0.8@x,10.0.0.9@x --rocketmq namesrv:9876 --topic orders
  delayd explain group --strategy consistent-hash --topic orders --route broker-a:8 --members A,B --new-members A,B,C
  delayd explain group --strategy locality --route hz@a:4,sh@b:4 --members A,B --member-rooms A=hz,B=sh`,
		Args: arguments(),
		RunE: func(command *cobra.Command, _ []string) error {
			result, err := a.explainGroup(command.Context(), f)
			if err != nil {
				return err
			}
			return a.printTabular(result, f.json)
		},
	}
	flags := command.Flags()
	flags.Var(setting.Text(&f.strategy, oneOf(strategyNames)), "strategy", "the group's `STRATEGY`: "+strings.Join(strategyNames, ", "))
	flags.Var(setting.List(&f.members, anyItem), "members", "the members' client ids, as `ID[,ID]`")
	flags.Var(setting.List(&f.newMembers, anyItem), "new-members", "show what moves if the members become `ID[,ID]`")
	f.addTo(flags)
	flags.Var(setting.List(&f.memberRooms, anyItem), "member-rooms", "members' rooms, as `ID=ROOM[,...]`; an IP address or a network can stand for ID")
	flags.Var(setting.List(&f.regions, anyItem), "regions", "for locality, the rooms' regions, as `ROOM=REGION[,...]`")
	flags.BoolVar(&f.share, "share", false, "for locality, split a broker's queues among its whole region, and not only its room")
	flags.Var(setting.Text(&f.inner, oneOf(innerStrategyNames)), "inner", "for nearby and locality, the `STRATEGY` that splits each room's queues: "+strings.Join(innerStrategyNames, ", "))
	flags.Var(setting.Int(&f.virtualNodes, 1, allocate.MaxVirtualNodes), "virtual-nodes", "for consistent-hash, `N` points on the ring for each member")
	flags.Var(setting.List(&f.assign, anyItem), "assign", "for config, the queues of each member, as `ID=BROKER:QUEUE[,...]`")
	return command
}

func (a *app) explainGroup(ctx context.Context, f *groupFlags) (*groupSplit, error) {
	newMembers := f.newMembers
	if len(newMembers) == 0 {
		newMembers = f.members
	}
	if err := cmp.Or(f.checkMembers("members", f.members), f.checkMembers("new-members", newMembers)); err != nil {
		return nil, err
	}
	rooms, err := f.topology()
	if err != nil {
		return nil, err
	}
	strategy, err := f.buildStrategy(f.strategy, rooms)
	if err != nil {
		return nil, err
	}
	queues, newQueues, err := f.queues(ctx, func(b protocol.Broker) int { return b.ReadQueues })
	if err != nil {
		return nil, err
	}
	for _, note := range f.notes(rooms, slices.Concat(queues, newQueues)) {
		a.hint("%s", safe(note))
	}
	split := splitGroup(strategy, queues, f.members)
	if len(f.newRoute)+len(f.newMembers) > 0 {
		split.compare(splitGroup(strategy, newQueues, newMembers))
	}
	return split, nil
}

func (f *groupFlags) checkMembers(flag string, members []string) error {
	switch {
	case len(members) == 0:
		return usagef("say who is in the group: --members 10.0.0.8@x,10.0.0.9@x")
	case len(members) > maxMembers:
		return usagef("%s: a group may have at most %d members", f.source(flag), maxMembers)
	}
	for i, member := range members {
		if slices.Contains(members[:i], member) {
			return usagef("%s: %.80q is given twice; two processes with one id read the same queues, so give each its own instance name", f.source(flag), member)
		}
	}
	return nil
}

// groupSplit is who reads each queue, and what a change would make of that.
type groupSplit struct {
	queues    []string
	readers   map[string][]string // by queue, sorted
	Owners    map[string][]string `json:"owners"`
	Unread    []string            `json:"unread"`
	ReadTwice []string            `json:"read_twice,omitempty"`
	After     *groupSplit         `json:"after,omitzero"`
	Moved     []string            `json:"moved,omitzero"`
}

func splitGroup(strategy allocate.Strategy, queues []*primitive.MessageQueue, members []string) *groupSplit {
	assigned := allocate.Split(strategy, "", queues, members)
	report := allocate.Check(queues, assigned)
	s := &groupSplit{queues: queueNames(queues), readers: map[string][]string{}, Owners: map[string][]string{}, Unread: queueNames(report.Unread)}
	for _, member := range slices.Sorted(slices.Values(members)) {
		s.Owners[member] = queueNames(assigned[member])
		for _, queue := range s.Owners[member] {
			s.readers[queue] = append(s.readers[queue], member)
		}
	}
	for _, overlap := range report.ReadTwice {
		s.ReadTwice = append(s.ReadTwice, mqgroup.QueueName(overlap.Queue))
	}
	return s
}

// queueNames is never nil, which JSON would show as null.
func queueNames(queues []*primitive.MessageQueue) []string {
	names := make([]string, len(queues))
	for i, queue := range queues {
		names[i] = mqgroup.QueueName(queue)
	}
	return names
}

// compare notes the queues that would change readers, or lose them by leaving the route.
func (s *groupSplit) compare(after *groupSplit) {
	s.After, s.Moved = after, []string{}
	for _, queue := range s.queues {
		if !slices.Equal(s.readers[queue], after.readers[queue]) {
			s.Moved = append(s.Moved, queue)
		}
	}
}

func (s *groupSplit) writeTo(t table) {
	row := func(name string, queues []string) {
		t.row(name, strconv.Itoa(len(queues)), cmp.Or(strings.Join(queues, " "), "(idle)"))
	}
	t.row("MEMBER", "COUNT", "QUEUES")
	for _, member := range slices.Sorted(maps.Keys(s.Owners)) {
		row(member, s.Owners[member])
	}
	if len(s.Unread) > 0 {
		row("(unread)", s.Unread)
	}
	if len(s.ReadTwice) > 0 {
		row("(read twice)", s.ReadTwice)
	}
	if s.After == nil {
		return
	}
	t.row()
	t.row("After the change:")
	s.After.writeTo(t)
	t.row()
	t.row(fmt.Sprintf("%d of %s would move.", len(s.Moved), plural(len(s.queues), "queue")))
	for _, queue := range s.Moved {
		from, to := strings.Join(s.readers[queue], " "), strings.Join(s.After.readers[queue], " ")
		t.row(queue, "from "+cmp.Or(from, "nobody"), "to "+cmp.Or(to, "nobody"))
	}
}
