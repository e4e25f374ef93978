package cli

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/delayd/delayd/internal/httpapi/wire"
	"github.com/delayd/delayd/message"
)

func (a *app) statsCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "stats",
		Short: "Count the messages of each topic",
		Long: `Counts the messages of each topic. DUE is those of SCHEDULED whose time has
passed: if it stays above zero, a destination is slow or failing, or the topic is
held back.`,
		Example: `  delayd stats
  delayd stats --json | jq .due`,
		Args: arguments(),
	}
	return withRemote(command, func(ctx context.Context, node *remote, _ []string) error {
		stats, err := node.Stats(ctx)
		switch {
		case err != nil:
			return err
		case node.json:
			return a.printJSON(wire.AppendStats(nil, stats))
		}
		t := newTable(a.Stdout)
		row := func(name string, c message.Counts) {
			t.row(name, strconv.Itoa(c.Scheduled), strconv.Itoa(c.Due), strconv.Itoa(c.Delivering), strconv.Itoa(c.Dead))
		}
		t.row("TOPIC", "SCHEDULED", "DUE", "DELIVERING", "DEAD")
		for _, topic := range slices.Sorted(maps.Keys(stats.Topics)) {
			row(topic, stats.Topics[topic])
		}
		row("(total)", stats.Counts)
		err = t.Flush()
		for _, topic := range slices.Sorted(maps.Keys(stats.Controls)) {
			err = cmp.Or(err, a.printControl(node, topic, stats.Controls[topic]))
		}
		return err
	})
}
