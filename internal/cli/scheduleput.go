package cli

import (
	"context"
	"math"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/delayd/delayd/internal/config/setting"
	"github.com/delayd/delayd/internal/httpapi/wire"
	"github.com/delayd/delayd/message"
)

const (
	cronUsage     = "the cron `SPEC`, in quotes: five fields, six with seconds first, @daily, or '@every 90s'"
	timezoneUsage = "the IANA `ZONE` that the spec is read in, such as Europe/Berlin (default UTC)"
)

func (a *app) schedulePutCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "put NAME",
		Short: "Create a schedule, or replace its definition",
		Long: `Creates a schedule, or replaces its whole definition: a flag that is left out
goes back to its default. The same definition again changes nothing.`,
		Example: `  delayd schedule put nightly --cron '30 2 * * *' --timezone Europe/Berlin --topic reports --body run
  delayd schedule put poll --cron '@every 90s' --topic jobs --body '{"job":"poll"}' --missed skip --max-runs 40`,
		Args: arguments("NAME"),
	}
	var s message.Schedule
	var body string
	flags, m := command.Flags(), &s.Message
	flags.StringVar(&s.Cron, "cron", "", cronUsage)
	flags.StringVar(&s.Timezone, "timezone", "", timezoneUsage)
	flags.StringVar(&m.Topic, "topic", "", "the `TOPIC` of each tick's message")
	flags.StringVar(&body, "body", "", "the `BODY` of each tick's message, sent as its exact bytes")
	flags.StringVar((*string)(&s.Missed), "missed", "", "`WHAT` becomes of ticks that fall into downtime: skip, once or all (default once)")
	flags.Var(setting.Time(&s.StartAt), "start", "make no tick before this `TIME`, such as 2030-01-02T09:00:00+08:00")
	flags.Var(setting.Time(&s.EndAt), "end", "make no tick after this `TIME`")
	flags.Var(setting.Int(&s.MaxRuns, 1, math.MaxInt32), "max-runs", "finish after `N` ticks")
	readMetadata := addMetadataFlags(flags, m)
	flags.VisitAll(func(flag *pflag.Flag) { setting.Scope(flags, "schedule put", flag.Name) })

	return withRemote(command, func(ctx context.Context, node *remote, args []string) error {
		switch {
		case s.Cron == "":
			return usagef("say when: --cron '30 2 * * *', or --cron '@every 90s'")
		case m.Topic == "":
			return usagef("say where to: --topic TOPIC")
		}
		if err := readMetadata(); err != nil {
			return err
		}
		s.Name, m.Body = args[0], []byte(body)
		status, _, err := node.PutSchedule(ctx, s)
		return printAnswer(a, node, &status, err, wire.AppendScheduleStatus, a.printSchedule)
	})
}
