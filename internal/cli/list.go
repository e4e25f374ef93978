package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/delayd/delayd/internal/config/setting"
	"github.com/delayd/delayd/internal/httpapi/wire"
	"github.com/delayd/delayd/message"
)

const (
	// maxListed bounds a table, which is held in memory to line up its columns.
	maxListed        = 100_000
	listExcerptBytes = 40
	listErrorBytes   = 100
)

const stateUsage = "only this `STATE`: scheduled, delivering or dead"

func (a *app) listCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "list [TOPIC]",
		Short: "List or search the messages that wait, by due time",
		Long: `Lists scheduled, delivering and dead messages by due time. Those that wait for
a retry or behind their order key may come first.

` + timesHelp,
		Example: `  delayd list
  delayd list --search 4711               # in any id, order key or key
  delayd list orders --due-before +10m    # what is about to fire
  delayd list orders --state scheduled --limit 1000 --json`,
	}
	var state string
	command.Flags().Var(setting.Text(&state, checkState), "state", stateUsage)
	return a.withListing(command, "list", &state)
}

// withListing makes a command list the messages in a state, or in any if that is empty. name is the
// command's full name, for its environment variables.
func (a *app) withListing(command *cobra.Command, name string, state *string) *cobra.Command {
	limit, cursor := message.DefaultPageSize, ""
	topicOf := addTopicFlag(command)
	filters := addFilterFlags(command.Flags(), name)
	command.Flags().Var(setting.Int(&limit, 1, maxListed), "limit", "at most `N` messages")
	command.Flags().StringVar(&cursor, "cursor", "", "go on from the `CURSOR` that an earlier listing gave")
	command.Args = arguments("[TOPIC]")
	return withRemote(command, func(ctx context.Context, node *remote, args []string) error {
		topic, err := topicOf(args)
		if err != nil {
			return err
		}
		query, err := filters.queryOn(topic, *state)
		if err != nil {
			return err
		}
		query.Limit, query.Cursor = limit, cursor
		if node.json {
			return a.listJSON(ctx, node, query)
		}
		return a.listTable(ctx, node, query)
	})
}

// walkPages visits up to query.Limit messages, over as many pages as that takes,
// and returns the cursor of the rest.
func walkPages(ctx context.Context, node *remote, query message.Query, visit func(*message.Status) error) (string, error) {
	for left := query.Limit; ; {
		query.Limit = min(max(left, 1), message.MaxPageSize)
		page, err := node.List(ctx, query)
		if err != nil {
			return "", err
		}
		// Past the limit, we look for one more message: a cursor that leads to none isn't worth printing.
		if left <= 0 && len(page.Messages) > 0 {
			return query.Cursor, nil
		}
		for i := range page.Messages {
			if err := visit(&page.Messages[i]); err != nil {
				return "", err
			}
		}
		if page.NextCursor == "" {
			return "", nil
		}
		left, query.Cursor = left-len(page.Messages), page.NextCursor
	}
}

// listJSON prints the pages as one, without holding their bodies.
func (a *app) listJSON(ctx context.Context, node *remote, query message.Query) error {
	list := jsonList{out: a.Stdout, name: "messages"}
	cursor, err := walkPages(ctx, node, query, func(s *message.Status) error {
		return list.add(wire.AppendStatus(nil, s))
	})
	if err != nil {
		return err
	}
	return list.finish(nextCursor{cursor})
}

func (a *app) listTable(ctx context.Context, node *remote, query message.Query) error {
	rows := messageTable{table: newTable(a.Stdout)}
	cursor, err := walkPages(ctx, node, query, func(s *message.Status) error {
		rows.add(s)
		return nil
	})
	if err := errors.Join(rows.Flush(), err); err != nil {
		return err
	}
	narrowing := query
	narrowing.Topic, narrowing.State = "", ""
	none := fmt.Sprintf("No %s messages in %s", cmp.Or(query.State, "waiting or dead"), cmp.Or(query.Topic, "any topic"))
	switch filters := describeFilters(&narrowing); {
	case cursor != "":
		a.hint("There are more. Raise --limit, or go on with --cursor=%s", shellWord(cursor))
	case rows.count > 0:
	case filters == "":
		a.hint("%s.", none)
	default:
		a.hint("%s with %s.\nOne that was lately delivered or cancelled is found only by `delayd get ID`.", none, filters)
	}
	return nil
}

// messageTable has a row for each message, and no heading until there is one.
type messageTable struct {
	table
	count int
}

func (t *messageTable) add(s *message.Status) {
	t.count++
	if t.count == 1 {
		t.row("ID", "TOPIC", "ORDER KEY", "STATE", "DUE", "ATTEMPTS", "BODY OR ERROR")
	}
	t.row(s.ID, s.Topic, cmp.Or(s.OrderKey, "-"), string(s.State), relative(s.DueAt, time.Now()), strconv.Itoa(s.Attempts), bodyOrError(s))
}

func bodyOrError(s *message.Status) string {
	switch {
	case s.LastError != "":
		return fmt.Sprintf("(%s) %s", cmp.Or(s.Reason, "failed"), excerpt([]byte(s.LastError), listErrorBytes))
	case s.Reason != "":
		return fmt.Sprintf("(%s) %s", s.Reason, describeReason(s.Reason))
	}
	return excerpt(s.Body, listExcerptBytes)
}
