package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/delayd/delayd/internal/httpapi/wire"
)

func (a *app) getCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "get ID",
		Short: "Show a message: its state, and why it waits",
		Long: `Shows a message, and why it waits. The table has the start of the body, and
--json has all of it, exactly. A delivered or cancelled message leaves a receipt
without its body, for as long as the node's --receipts says.`,
		Example: `  delayd get close-4711
  delayd get 4711 --topic remind    # if several topics use the id
  delayd get close-4711 --json | jq -j .body`,
		Args: arguments("ID"),
	}
	ref := addRefFlags(command)
	return withRemote(command, func(ctx context.Context, node *remote, args []string) error {
		status, err := node.Get(ctx, ref(args[0]))
		return printAnswer(a, node, &status, err, wire.AppendStatus, a.printDetail)
	})
}

func (a *app) rescheduleCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "reschedule ID",
		Short: "Give a message a new due time",
		Long:  "Gives a message a new due time. A delay counts from now. A dead letter is sent again.",
		Example: `  delayd reschedule close-4711 --delay 2h
  delayd reschedule close-4711 --delay 0s    # send it now`,
		Args: arguments("ID"),
	}
	when := addDueFlags(command.Flags())
	ref := addRefFlags(command)
	return withRemote(command, func(ctx context.Context, node *remote, args []string) error {
		due, err := when.requiredDue()
		if err != nil {
			return err
		}
		status, err := node.Reschedule(ctx, ref(args[0]), due)
		return printAnswer(a, node, &status, err, wire.AppendStatus, a.printBrief)
	})
}
