package cli

import (
	"cmp"
	"context"
	"math"
	"strconv"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/delayd/delayd/client"
	"github.com/delayd/delayd/internal/config/setting"
	"github.com/delayd/delayd/internal/httpapi/wire"
	"github.com/delayd/delayd/internal/spelling"
	"github.com/delayd/delayd/message"
)

// runLayout is a form that --after, --start and --end accept.
const runLayout = "2006-01-02 15:04:05Z07:00"

func (a *app) scheduleCommand() *cobra.Command {
	schedule := &cobra.Command{
		Use:   "schedule",
		Short: "Send a message again and again, by a cron spec",
		Long:  "Keeps named schedules. Each tick of one becomes one ordinary message.",
		Example: `  delayd schedule put nightly --cron '30 2 * * *' --timezone Europe/Berlin --topic reports --body run
  delayd schedule next nightly
  delayd schedule next '0 9 * * mon-fri'    # needs no node`,
	}
	asJSON := wire.AppendScheduleStatus
	return withSubcommands(schedule,
		a.schedulePutCommand(),
		onSchedule(a, "get", "Show a schedule, its last run and its next ones", (*client.Client).GetSchedule, asJSON, a.printSchedule),
		a.scheduleListCommand(),
		a.scheduleNextCommand(),
		onSchedule(a, "pause", "Stop a schedule's ticks", (*client.Client).PauseSchedule, asJSON, a.printScheduleState),
		onSchedule(a, "resume", "Let a paused schedule tick again", (*client.Client).ResumeSchedule, asJSON, a.printScheduleState),
		onSchedule(a, "run", "Send a schedule's message once more, now", (*client.Client).RunSchedule, wire.AppendStatus, a.printBrief),
		onSchedule(a, "delete", "Remove a schedule", (*client.Client).DeleteSchedule, asJSON, a.printDeleted),
	)
}

// onSchedule returns a command that makes one call with a schedule's name, and prints the answer.
func onSchedule[T any](
	a *app, verb, short string, call func(*client.Client, context.Context, string) (T, error),
	asJSON func([]byte, *T) []byte, asText func(*T) error,
) *cobra.Command {
	command := &cobra.Command{Use: verb + " NAME", Short: short, Example: "  delayd schedule " + verb + " nightly", Args: arguments("NAME")}
	return withRemote(command, func(ctx context.Context, node *remote, args []string) error {
		answer, err := call(node.Client, ctx, args[0])
		return printAnswer(a, node, &answer, err, asJSON, asText)
	})
}

func (a *app) printDeleted(s *message.ScheduleStatus) error {
	return a.printf("%s is deleted\n", safe(s.Name))
}

func (a *app) printScheduleState(s *message.ScheduleStatus) error {
	if s.State != message.ScheduleActive || len(s.Next) == 0 {
		return a.printf("%s is %s\n", safe(s.Name), safe(string(s.State)))
	}
	return a.printf("%s is active, and runs next at %s\n", safe(s.Name), formatRun(s.Next[0], zoneOf(s)))
}

// printSchedule shows all that is known of a schedule, with its times in its own zone.
func (a *app) printSchedule(s *message.ScheduleStatus) error {
	t, zone := newTable(a.Stdout), zoneOf(s)
	t.field("name", s.Name)
	t.field("state", string(s.State))
	t.field("last error", s.LastError)
	t.field("cron", s.Cron)
	t.field("timezone", s.Timezone)
	t.field("missed", string(s.Missed))
	t.field("start", formatRun(s.StartAt, zone))
	t.field("end", formatRun(s.EndAt, zone))
	addTick(t, &s.Message)
	t.field("version", strconv.Itoa(s.Version))
	t.field("created", formatRun(s.CreatedAt, zone))
	t.field("runs", runCount(s))
	t.field("last run", formatRun(s.LastRunAt, zone))
	t.field("last id", s.LastRunID)
	label := "next"
	for _, run := range s.Next {
		t.row(label, formatRun(run, zone))
		label = ""
	}
	return t.Flush()
}

// addTick shows the message that each tick sends.
func addTick(t table, m *message.Message) {
	t.field("topic", m.Topic)
	t.field("body", excerpt(m.Body, detailExcerptBytes))
	t.field("order key", m.OrderKey)
	addMetadata(t, m)
	t.field("room", m.Room)
	if m.TTL > 0 {
		t.field("ttl", spelling.Duration(m.TTL))
	}
}

func runCount(s *message.ScheduleStatus) string {
	if s.MaxRuns == 0 {
		return strconv.Itoa(s.Runs)
	}
	return strconv.Itoa(s.Runs) + " of " + strconv.Itoa(s.MaxRuns)
}

// zoneOf returns the schedule's zone, or UTC if this machine doesn't know it. That misleads nobody,
// since times are shown with their offsets.
func zoneOf(s *message.ScheduleStatus) *time.Location {
	zone, _ := time.LoadLocation(s.Timezone)
	return cmp.Or(zone, time.UTC)
}

// formatRun shows a time in a zone, and how far off it is. The zero time gives "".
func formatRun(t time.Time, zone *time.Location) string {
	if t.IsZero() {
		return ""
	}
	return t.In(zone).Format(runLayout) + " (" + relative(t, time.Now()) + ")"
}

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
