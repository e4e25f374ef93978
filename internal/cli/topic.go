package cli

import (
	"cmp"
	"context"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/delayd/delayd/client"
	"github.com/delayd/delayd/internal/config/setting"
	"github.com/delayd/delayd/internal/httpapi/wire"
	"github.com/delayd/delayd/message"
)

func (a *app) topicCommand() *cobra.Command {
	topic := &cobra.Command{
		Use:   "topic",
		Short: "Pause, resume or rate-limit a topic",
		Long: `Holds a topic's deliveries back, on every node, until someone undoes it. The
topic still takes messages, and their ttl still runs. "delayd stats" shows which
topics are held back.`,
		Example: `  delayd topic pause orders
  delayd topic limit orders 200`,
	}
	return withSubcommands(topic,
		a.withControlCall(&cobra.Command{
			Use:     "pause TOPIC",
			Short:   "Stop a topic's deliveries, except those under way",
			Example: "  delayd topic pause orders",
		}, (*client.Client).Pause),
		a.withControlCall(&cobra.Command{
			Use:     "resume TOPIC",
			Short:   "Let a paused topic deliver again, within its limit",
			Example: "  delayd topic resume orders",
		}, (*client.Client).Resume),
		a.limitCommand(),
	)
}

// withControlCall makes a command pause or resume its topic, and print how the topic then stands.
func (a *app) withControlCall(command *cobra.Command, call func(*client.Client, context.Context, string) (message.Control, error)) *cobra.Command {
	command.Args = arguments("TOPIC")
	return withRemote(command, func(ctx context.Context, node *remote, args []string) error {
		control, err := call(node.Client, ctx, args[0])
		if err != nil {
			return err
		}
		return a.printControl(node, args[0], control)
	})
}

func (a *app) limitCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "limit TOPIC N",
		Short: "Send at most N of a topic's messages a second; 0 removes the limit",
		Example: `  delayd topic limit orders 200
  delayd topic limit reports 0.5    # one every two seconds
  delayd topic limit orders 0`,
		Args: arguments("TOPIC", "[N]"),
	}
	flag := command.Flags().String("per-second", "", "the rate `N`, in place of the argument")
	setting.Scope(command.Flags(), "topic limit", "per-second")
	return withRemote(command, func(ctx context.Context, node *remote, args []string) error {
		text := *flag
		if len(args) > 1 {
			text = args[1]
			if setting.Source(command.Flags().Lookup("per-second")) == "--per-second" {
				return usagef("the limit is given twice; keep the argument or --per-second")
			}
		}
		perSecond, err := strconv.ParseFloat(strings.TrimSuffix(text, "/s"), 64)
		if err != nil {
			return usagef("%.40q is not a number of messages a second; give one such as 200 or 0.5, or 0 to remove the limit", text)
		}
		if err := message.ValidateRate(perSecond); err != nil {
			return usageError{err}
		}
		control, err := node.Limit(ctx, args[0], perSecond)
		if err != nil {
			return err
		}
		return a.printControl(node, args[0], control)
	})
}

func (a *app) printControl(node *remote, topic string, control message.Control) error {
	if node.json {
		return a.printJSON(wire.AppendControl(nil, topic, control))
	}
	var parts []string
	if control.Paused {
		parts = append(parts, "paused")
	}
	if control.PerSecond > 0 {
		parts = append(parts, "limited to "+strconv.FormatFloat(control.PerSecond, 'f', -1, 64)+" a second")
	}
	return a.printf("%s is %s\n", topic, cmp.Or(strings.Join(parts, ", and "), "not held back"))
}
