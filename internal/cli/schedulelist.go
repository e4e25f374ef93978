package cli

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/delayd/delayd/internal/config/setting"
	"github.com/delayd/delayd/internal/httpapi/wire"
	"github.com/delayd/delayd/message"
)

// scheduleListing lists up to limit schedules by name, over as many pages as that takes.
type scheduleListing struct {
	limit int
	// cursor is where it starts. After a walk it is that of the rest, if there may be any.
	cursor string
}

func (a *app) scheduleListCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "list",
		Short:   "List the schedules, by name",
		Example: "  delayd schedule list --limit 1000",
		Args:    arguments(),
	}
	listing := &scheduleListing{limit: message.DefaultPageSize}
	command.Flags().Var(setting.Int(&listing.limit, 1, maxListed), "limit", "at most `N` schedules")
	command.Flags().StringVar(&listing.cursor, "cursor", "", "go on from the `CURSOR` that an earlier listing gave")
	return withRemote(command, func(ctx context.Context, node *remote, _ []string) error {
		if node.json {
			return a.schedulesJSON(ctx, node, listing)
		}
		return a.schedulesTable(ctx, node, listing)
	})
}

func (l *scheduleListing) walk(ctx context.Context, node *remote, visit func(*message.ScheduleStatus) error) error {
	for left, more := l.limit, true; more; more = left > 0 && l.cursor != "" {
		page, err := node.ListSchedules(ctx, min(left, message.MaxPageSize), l.cursor)
		for i := 0; err == nil && i < len(page.Schedules); i++ {
			err = visit(&page.Schedules[i])
		}
		if err != nil {
			return err
		}
		left, l.cursor = left-len(page.Schedules), page.NextCursor
	}
	return nil
}

func (a *app) schedulesJSON(ctx context.Context, node *remote, listing *scheduleListing) error {
	list := jsonList{out: a.Stdout, name: "schedules"}
	err := listing.walk(ctx, node, func(s *message.ScheduleStatus) error {
		return list.add(wire.AppendScheduleStatus(nil, s))
	})
	if err != nil {
		return err
	}
	return list.finish(nextCursor{listing.cursor})
}

func (a *app) schedulesTable(ctx context.Context, node *remote, listing *scheduleListing) error {
	t, count, now := newTable(a.Stdout), 0, time.Now()
	err := listing.walk(ctx, node, func(s *message.ScheduleStatus) error {
		count++
		if count == 1 {
			t.row("NAME", "CRON", "TIMEZONE", "TOPIC", "STATE", "RUNS", "NEXT")
		}
		next := "-"
		switch {
		case s.LastError != "":
			next = "(held up) " + excerpt([]byte(s.LastError), listErrorBytes)
		case len(s.Next) > 0:
			next = relative(s.Next[0], now)
		}
		t.row(s.Name, s.Cron, s.Timezone, s.Message.Topic, string(s.State), runCount(s), next)
		return nil
	})
	switch err := errors.Join(t.Flush(), err); {
	case err != nil:
		return err
	case listing.cursor != "":
		a.hint("There may be more. Raise --limit, or go on with --cursor=%s", shellWord(listing.cursor))
	case count == 0:
		a.hint("No schedules. `delayd schedule put` makes one.")
	}
	return nil
}
