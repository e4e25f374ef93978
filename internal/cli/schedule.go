package cli

import (
	"cmp"
	"context"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/delayd/delayd/client"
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
	return withSubcommands(schedule,
		a.schedulePutCommand(),
		a.onSchedule("get", "Show a schedule, its last run and its next ones", (*client.Client).GetSchedule, a.printSchedule),
		a.scheduleListCommand(),
		a.scheduleNextCommand(),
		a.onSchedule("pause", "Stop a schedule's ticks", (*client.Client).PauseSchedule, a.printScheduleState),
		a.onSchedule("resume", "Let a paused schedule tick again", (*client.Client).ResumeSchedule, a.printScheduleState),
		a.scheduleRunCommand(),
		a.onSchedule("delete", "Remove a schedule", (*client.Client).DeleteSchedule, a.printDeleted),
	)
}

type scheduleCall func(*client.Client, context.Context, string) (message.ScheduleStatus, error)

// onSchedule returns a command that needs only a schedule's name.
func (a *app) onSchedule(verb, short string, call scheduleCall, show func(*message.ScheduleStatus) error) *cobra.Command {
	command := &cobra.Command{Use: verb + " NAME", Short: short, Example: "  delayd schedule " + verb + " nightly", Args: arguments("NAME")}
	return withRemote(command, func(ctx context.Context, node *remote, args []string) error {
		status, err := call(node.Client, ctx, args[0])
		return printAnswer(a, node, &status, err, wire.AppendScheduleStatus, show)
	})
}

func (a *app) scheduleRunCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "run NAME",
		Short:   "Send a schedule's message once more, now",
		Example: "  delayd schedule run nightly",
		Args:    arguments("NAME"),
	}
	return withRemote(command, func(ctx context.Context, node *remote, args []string) error {
		status, err := node.RunSchedule(ctx, args[0])
		return printAnswer(a, node, &status, err, wire.AppendStatus, a.printBrief)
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
