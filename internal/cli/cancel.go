package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/delayd/delayd/internal/config/setting"
	"github.com/delayd/delayd/internal/httpapi/wire"
	"github.com/delayd/delayd/message"
)

// cancelFlags are those of all three forms: one id, several, and a filter.
type cancelFlags struct {
	*filterFlags
	message.BulkOptions
	topic, state string
	remember     time.Duration
	yes          bool
}

func (a *app) cancelCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "cancel [ID...] [--topic TOPIC]",
		Short: "Stop messages from being sent, by id or by a filter",
		Long: `Cancels messages, or removes dead letters. Success means that no destination has
accepted them, and none will. It is too late for a message that is being sent,
was sent, or may have been.

With ids, --topic says which topic they are on. With --topic and no id, it
cancels all that "delayd list" shows for the same flags. It counts them and shows
a few first, and asks before it acts.

` + timesHelp,
		Example: `  delayd cancel close-4711 close-4712
  delayd cancel 4711 --topic remind         # if several topics use the id
  delayd cancel close-4711 --remember 1h    # even if its submit is still on the way
  delayd cancel close-4711 --force          # stop the retries of one that may have been sent
  delayd cancel --topic orders --created-after 40m --created-before 10m`,
	}
	f, flags := &cancelFlags{}, command.Flags()
	flags.Var(setting.Text(&f.topic, setting.NotEmpty), "topic", "the `TOPIC` of the ids; with no id, cancel all its messages that pass the filters")
	flags.Var(setting.Text(&f.state, checkState), "state", stateUsage)
	f.filterFlags = addFilterFlags(flags, "cancel")
	flags.BoolVar(&f.DryRun, "dry-run", false, "only count, and cancel nothing")
	flags.BoolVar(&f.yes, "yes", false, "don't ask before a cancel by filter")
	flags.BoolVar(&f.Force, "force", false, "also stop the retries of a message that may have been sent")
	flags.Var(setting.Duration(&f.remember, time.Millisecond), "remember", "also cancel a submit of this id that comes within this `DURATION`")
	setting.Scope(flags, "cancel", "topic", "state", "dry-run", "yes", "force", "remember")

	return withRemote(command, func(ctx context.Context, node *remote, ids []string) error {
		switch err := cmp.Or(f.checkForm(len(ids)), a.refuseEmptyVariables(flags, "topic")); {
		case err != nil:
			return err
		case len(ids) == 0:
			return a.cancelByFilter(ctx, node, f)
		case len(ids) == 1 && !f.DryRun:
			ref := message.Ref{ID: ids[0], Topic: f.topic, OrderKey: f.orderKey, AnyKey: !flags.Changed("order-key")}
			return a.cancelOne(ctx, node, ref, message.CancelOptions{Force: f.Force, Remember: f.remember})
		}
		return a.cancelSeveral(ctx, node, ids, message.BulkOptions{Topic: f.topic, DryRun: f.DryRun, Force: f.Force})
	})
}

// checkForm refuses a flag that would have no effect with this number of ids.
func (f *cancelFlags) checkForm(ids int) error {
	if ids == 0 && f.topic == "" {
		return usagef("ID is missing; give ids, or --topic TOPIC and any filters")
	}
	for _, name := range append(f.filterNames(), "remember") {
		isForOneID := name == "remember" || name == "order-key" && ids > 0
		switch flag := f.flags.Lookup(name); {
		case !flag.Changed, name == "topic":
		case isForOneID && (ids != 1 || f.DryRun):
			return usagef("%s goes with exactly one ID, and no --dry-run", setting.Source(flag))
		case !isForOneID && ids > 0:
			return usagef("%s is a filter, so it can't go with an ID; keep one", setting.Source(flag))
		}
	}
	return nil
}

// filterNames returns the flags that select messages.
func (f *cancelFlags) filterNames() []string {
	return append([]string{"topic", "state"}, f.names...)
}

func (a *app) cancelOne(ctx context.Context, node *remote, ref message.Ref, options message.CancelOptions) error {
	status, err := node.Cancel(ctx, ref, options)
	switch {
	case errors.Is(err, message.ErrNotFound):
		return fmt.Errorf("%w\nIf its submit may still be on the way, add --remember 1h", err)
	case err != nil:
		return err
	case node.json:
		return a.printJSON(wire.AppendStatus(nil, &status))
	case status.MaybeSent:
		a.hint("Its retries are stopped, but the destination may have it from an earlier attempt.")
	case status.DeliveryID == "":
		a.hint("No such message yet. One that is submitted with this id in time will not be sent.")
	}
	return a.printBrief(&status)
}

func (a *app) cancelSeveral(ctx context.Context, node *remote, ids []string, options message.BulkOptions) error {
	// An id in two calls would count twice.
	ids = slices.Compact(slices.Sorted(slices.Values(ids)))
	var total message.BulkResult
	for part := range slices.Chunk(ids, message.MaxBatchMessages) {
		result, err := node.CancelIDs(ctx, part, options)
		if err != nil {
			return stoppedEarly(err, &total)
		}
		addResult(&total, &result)
	}
	if !node.json {
		for _, skipped := range total.Skipped {
			a.hint("%s", safe(skipped.Err.Error()))
		}
	}
	if err := a.printResult(node, &total, options); err != nil || len(total.Skipped) == 0 || options.DryRun {
		return err
	}
	return fmt.Errorf("%d of %s could not be cancelled", len(total.Skipped), plural(len(ids), "id"))
}

func addResult(total, page *message.BulkResult) {
	total.Matched += page.Matched
	total.Cancelled += page.Cancelled
	total.TooLate += page.TooLate
	total.MaybeSent += page.MaybeSent
	total.Skipped = append(total.Skipped, page.Skipped...)
}

func stoppedEarly(err error, total *message.BulkResult) error {
	if total.Cancelled == 0 {
		return err
	}
	return fmt.Errorf("%w\nIt stopped with at least %d cancelled. Run it again for the rest", err, total.Cancelled)
}

func (a *app) printResult(node *remote, total *message.BulkResult, options message.BulkOptions) error {
	switch {
	case node.json:
		return a.printJSON(wire.AppendBulkResult(nil, total))
	case options.DryRun:
		return a.printf("%d would be cancelled, %d too late\n", total.Matched-total.TooLate, total.TooLate)
	case total.MaybeSent > 0:
		a.hint("The destination may have %d of them from an earlier attempt.", total.MaybeSent)
	}
	return a.printf("%d cancelled, %d too late\n", total.Cancelled, total.TooLate)
}
