package cli

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/delayd/delayd/internal/httpapi/wire"
	"github.com/delayd/delayd/internal/spelling"
	"github.com/delayd/delayd/message"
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

const detailExcerptBytes = 400

// printBrief shows the few fields that confirm a change to a message.
func (a *app) printBrief(s *message.Status) error {
	t := newTable(a.Stdout)
	addBrief(t, s, time.Now())
	return t.Flush()
}

func addBrief(t table, s *message.Status, now time.Time) {
	t.field("id", s.ID)
	t.field("topic", s.Topic)
	t.field("order key", s.OrderKey)
	t.field("state", string(s.State))
	if s.State != message.Cancelled {
		t.field("due", formatTime(s.DueAt, now))
	}
}

func (a *app) printDetail(s *message.Status) error {
	now := time.Now()
	t := newTable(a.Stdout)
	addBrief(t, s, now)
	if s.DeliveryID == "" { // a remembered cancel, with no message behind it
		return t.Flush()
	}
	t.field("why", why(s, now))
	t.field("attempts", strconv.Itoa(s.Attempts))
	t.field("last error", s.LastError)
	if s.MaybeSent {
		t.field("maybe sent", "an attempt's outcome is unknown, so the destination may have it from that one")
	}
	t.field("created", formatTime(s.CreatedAt, now))
	t.field("delivery id", s.DeliveryID)
	t.field("source id", s.SourceID)
	if s.TTL > 0 {
		t.field("ttl", spelling.Duration(s.TTL))
	}
	t.field("room", s.Room)
	addMetadata(t, &s.Message)
	if s.State.Live() {
		t.field("body", excerpt(s.Body, detailExcerptBytes))
	}
	return t.Flush()
}

// addMetadata shows the fields that a consumer sees beside the body.
func addMetadata(t table, m *message.Message) {
	if q := m.Queue; !q.IsZero() {
		t.field("queue", strings.TrimSuffix(fmt.Sprintf("%d on %s in %s", q.ID, q.Broker, q.Cluster), " in "))
	}
	t.field("tag", m.Tag)
	t.field("keys", strings.Join(m.Keys, " "))
	for _, name := range slices.Sorted(maps.Keys(m.Properties)) {
		t.field("property", name+"="+m.Properties[name])
	}
	if m.Flag != 0 {
		t.field("flag", strconv.Itoa(int(m.Flag)))
	}
}

// why says what keeps a message from its destination.
func why(s *message.Status, now time.Time) string {
	switch {
	case s.State == message.Dead:
		return describeReason(s.Reason) + "; `delayd reschedule` sends it again, and `delayd cancel` removes it"
	case s.State != message.Scheduled:
		return ""
	case s.NextAttemptAt.After(now):
		return "an attempt failed, and the next is " + relative(s.NextAttemptAt, now)
	case !s.NextAttemptAt.IsZero():
		return "an attempt failed, and the next is as soon as the destination takes messages"
	case s.DueAt.After(now):
		return "it is not due yet"
	case s.OrderKey != "":
		return fmt.Sprintf("it waits behind its order key, a pause or a limit, or for a slow or failing destination; see `delayd stats` and `delayd list %s`", shellWord(s.Topic))
	}
	return fmt.Sprintf("it waits its turn behind a backlog, a pause or a limit, or for a failing destination; see `delayd stats` and `delayd list %s`", shellWord(s.Topic))
}

func describeReason(reason message.Reason) string {
	return cmp.Or(map[message.Reason]string{
		message.ReasonRefused:   "the destination refused it",
		message.ReasonExhausted: "it kept failing while other messages got through",
		message.ReasonExpired:   "its ttl ran out",
		message.ReasonCorrupt:   "its record in Redis was damaged",
	}[reason], string(reason))
}
