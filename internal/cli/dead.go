package cli

import (
	"context"
	"maps"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/delayd/delayd/client"
	"github.com/delayd/delayd/internal/config/setting"
	"github.com/delayd/delayd/internal/httpapi/wire"
	"github.com/delayd/delayd/message"
)

func (a *app) deadCommand() *cobra.Command {
	dead := &cobra.Command{
		Use:   "dead",
		Short: "List, count, send again or delete dead letters",
		Long: `A dead letter is a message that its destination refused, that kept failing
while others got through, or whose ttl ran out. It stays until someone acts, or
for as long as the node's --dead-retention says.`,
		Example: `  delayd dead list
  delayd dead redrive orders`,
	}
	return withSubcommands(dead,
		a.withListing(&cobra.Command{
			Use:     "list [TOPIC]",
			Short:   "List dead letters, each with its reason",
			Long:    "Lists dead letters by due time, each with its reason.\n\n" + timesHelp,
			Example: "  delayd dead list orders\n  delayd dead list --reason refused --due-after -1h",
		}, "dead list", new(string(message.Dead))),
		a.deadCountCommand(),
		a.withDeadLetterAction(&cobra.Command{
			Use:     "redrive TOPIC",
			Short:   "Send a topic's dead letters again, now",
			Example: "  delayd dead redrive orders\n  delayd dead redrive orders --reason max_attempts",
		}, (*client.Client).Redrive, wire.Redriven),
		a.withDeadLetterAction(&cobra.Command{
			Use:     "purge TOPIC",
			Short:   "Delete a topic's dead letters for good",
			Example: "  delayd dead purge orders\n  delayd dead purge orders --reason expired",
		}, (*client.Client).Purge, wire.Purged),
	)
}

func (a *app) deadCountCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "count TOPIC",
		Short:   "Count a topic's dead letters by reason",
		Example: "  delayd dead count orders",
	}
	topicOf := addDeadTopicFlag(command)
	return withRemote(command, func(ctx context.Context, node *remote, args []string) error {
		topic, err := topicOf(args)
		if err != nil {
			return err
		}
		counts, err := node.CountDead(ctx, topic)
		switch {
		case err != nil:
			return err
		case node.json:
			return a.printJSON(wire.AppendDeadCounts(nil, wire.DeadCounts{Reasons: counts}))
		case len(counts) == 0:
			a.hint("No dead letters in %s.", topic)
			return nil
		}
		t := newTable(a.Stdout)
		t.row("REASON", "LETTERS", "MEANING")
		for _, reason := range slices.Sorted(maps.Keys(counts)) {
			t.row(string(reason), strconv.Itoa(counts[reason]), describeReason(reason))
		}
		return t.Flush()
	})
}

// addDeadTopicFlag is [addTopicFlag] for a command that needs a topic.
func addDeadTopicFlag(command *cobra.Command) func(args []string) (string, error) {
	command.Args = arguments("[TOPIC]")
	topicOf := addTopicFlag(command)
	return func(args []string) (string, error) {
		topic, err := topicOf(args)
		if err == nil && topic == "" {
			err = usagef("TOPIC is missing; `delayd stats` shows the topics that have dead letters")
		}
		return topic, err
	}
}

// deadLetterAction redrives or purges a topic's dead letters, and returns how many.
type deadLetterAction func(node *client.Client, ctx context.Context, topic string, only ...message.Reason) (int, error)

// withDeadLetterAction makes a command run the action. done is the word for its result, such as "purged".
func (a *app) withDeadLetterAction(command *cobra.Command, call deadLetterAction, done string) *cobra.Command {
	var reason string
	flags, topicOf := command.Flags(), addDeadTopicFlag(command)
	flags.Var(setting.Text(&reason, checkReason), "reason", "only those with this `REASON`: "+reasonChoices)
	setting.Scope(flags, "dead "+command.Name(), "topic", "reason")
	return withRemote(command, func(ctx context.Context, node *remote, args []string) error {
		topic, err := topicOf(args)
		if err == nil {
			err = a.refuseEmptyVariables(flags, "reason")
		}
		if err != nil {
			return err
		}
		var only []message.Reason
		if reason != "" {
			only = append(only, message.Reason(reason))
		}
		count, err := call(node.Client, ctx, topic, only...)
		switch {
		case err != nil:
			return err
		case node.json:
			return a.printJSON(wire.AppendCount(nil, done, count))
		}
		return a.printf("%s of %s %s\n", plural(count, "dead letter"), topic, done)
	})
}
