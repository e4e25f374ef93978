package cli

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/delayd/delayd/client"
	"github.com/delayd/delayd/internal/config/setting"
	"github.com/delayd/delayd/internal/httpapi/wire"
	"github.com/delayd/delayd/message"
)

func (a *app) sendCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "send TOPIC [BODY]",
		Short: "Schedule a message, or a file of them",
		Long: `Schedules a message. BODY is sent as its exact bytes.

With --file, it schedules a JSON Lines file: one message a line, with the API's
fields. TOPIC and the flags then fill in what a line leaves out. A bad line is
reported with its number, and the others go on.`,
		Example: `  delayd send orders '{"order":4711}' --delay 30m --id close-4711
  delayd send orders reminder --at 2030-01-02T09:00:00+08:00 --order-key user-7
  delayd send --file messages.jsonl
  echo '{"body":"hello"}' | delayd send orders --file - --delay 5s`,
		Args: arguments("[TOPIC]", "[BODY]"),
	}
	var m message.Message
	var file string
	flags := command.Flags()
	when := addDueFlags(flags)
	flags.StringVar(&m.ID, "id", "", "the message's `ID` on its topic, which makes the send safe to repeat")
	readMetadata := addMetadataFlags(flags, &m)
	flags.StringVar(&file, "file", "", "a JSON Lines `FILE` of messages, or - for standard input")
	setting.Scope(flags, "send", "id", "order-key", "tag", "key", "property", "flag", "ttl", "file")

	return withRemote(command, func(ctx context.Context, node *remote, args []string) (err error) {
		if err := readMetadata(); err != nil {
			return err
		}
		if len(args) > 0 {
			m.Topic = args[0]
		}
		if len(args) > 1 {
			m.Body = []byte(args[1])
		}
		fromFile := flags.Changed("file")
		switch {
		case flags.Changed("id") && m.ID == "":
			return usagef("--id is empty; give an id, or leave the flag out and delayd makes one")
		case !fromFile && len(args) == 0:
			return usagef("TOPIC is missing; the form is: delayd send TOPIC [BODY] --delay 90s")
		case !fromFile:
			if m.Due, err = when.requiredDue(); err != nil {
				return err
			}
			return a.sendOne(ctx, node, m)
		case len(args) > 1:
			return usagef(`BODY can't go with --file; give each line its own "body"`)
		case m.ID != "":
			return usagef(`--id can't go with --file, since it names one message; give each line its own "id"`)
		}
		if m.Due, err = when.due(); err != nil {
			return err
		}
		if err := checkDefaults(m); err != nil {
			return usageError{err}
		}
		return a.withInput(file, "--file", func(in io.Reader) error { return a.sendFile(ctx, node, in, m) })
	})
}

const conflictAdvice = "`delayd reschedule` changes a waiting message's time; to change more, `delayd cancel` it and send it again"

func (a *app) sendOne(ctx context.Context, node *remote, m message.Message) error {
	result, err := node.Submit(ctx, m)
	switch {
	case maybeApplied(err):
		// Not wrapped, since withHint would replace the whole text of an ErrUnreachable.
		return fmt.Errorf("%s\nTo be sure, send it again with --id %s; that can't make a second message", err.Error(), shellWord(result.ID))
	case errors.Is(err, message.ErrConflict):
		return fmt.Errorf("%w\n%s", err, conflictAdvice)
	case err != nil:
		return err
	case node.json:
		return a.printJSON(wire.AppendResult(nil, &result))
	case result.Duplicate:
		a.hint("This message is known already, so nothing new was scheduled. It stands as follows.")
	}
	return a.printBrief(&result.Status)
}

// maybeApplied reports whether a failed call may have taken effect all the same.
func maybeApplied(err error) bool {
	failure, ok := errors.AsType[*client.Error](err)
	return ok && failure.MaybeApplied
}
