package cli

import (
	"context"
	"regexp"
	"time"

	"github.com/spf13/cobra"

	"github.com/delayd/delayd/internal/config/setting"
	"github.com/delayd/delayd/internal/httpapi/wire"
	"github.com/delayd/delayd/message"
	"github.com/delayd/delayd/scheduler/cron"
)

// maxSkippedRuns bounds the runs of a stored schedule that are counted off to reach --after.
const maxSkippedRuns = 1_000_000

// specStart matches an argument that is meant as a spec, even a faulty one, and not as a name.
var specStart = regexp.MustCompile(`^\s*(@|(CRON_)?TZ=|[\d*?/,-]+\s+[\d*?/,-]+(\s|$))`)

func (a *app) scheduleNextCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "next [NAME|SPEC]",
		Short: "Print the coming runs of a schedule, or of a spec",
		Long: `Prints the coming runs in the schedule's zone. A spec needs no node. An argument
is a spec if it starts with @, or with two fields of digits and * ? / , -.`,
		Example: `  delayd schedule next nightly --count 10
  delayd schedule next '30 2 * * *' --timezone America/New_York --after 2030-03-09T00:00:00Z`,
		Args: arguments("[NAME|SPEC]"),
	}
	query := wire.Preview{Count: wire.DefaultPreviewRuns}
	flags := command.Flags()
	flags.StringVar(&query.Cron, "cron", "", cronUsage)
	flags.StringVar(&query.Timezone, "timezone", "", timezoneUsage)
	flags.Var(setting.Int(&query.Count, 1, wire.MaxPreviewRuns), "count", "print `N` runs")
	flags.Var(setting.Time(&query.After), "after", "only runs after this `TIME`, with its offset (default now)")
	setting.Scope(flags, "schedule next", "cron", "timezone")

	return withRemote(command, func(ctx context.Context, node *remote, args []string) (err error) {
		var runs []time.Time
		switch {
		case len(args) == 0 && query.Cron == "":
			return usagef("give a schedule's name, or a spec in quotes: delayd schedule next '30 2 * * *'")
		case len(args) == 0:
			runs, err = specRuns(query)
		case query.Cron != "":
			return usagef("an argument and --cron are both given; keep one, and put a spec in quotes")
		case specStart.MatchString(args[0]):
			query.Cron = args[0]
			runs, err = specRuns(query)
		case query.Timezone != "":
			return usagef("%.80q is read as a schedule's name, and that has its own zone; leave out --timezone, or give a spec with --cron", args[0])
		default:
			runs, err = a.storedRuns(ctx, node, args[0], query)
		}
		if err != nil {
			return err
		}
		return a.printRuns(runs, node.json)
	})
}

func specRuns(query wire.Preview) ([]time.Time, error) {
	spec, err := cron.Parse(query.Cron, query.Timezone)
	if err != nil {
		return nil, usageError{err}
	}
	if query.After.IsZero() {
		query.After = time.Now()
	}
	return spec.Runs(query.After, query.Count), nil
}

func (a *app) storedRuns(ctx context.Context, node *remote, name string, query wire.Preview) ([]time.Time, error) {
	status, err := node.GetSchedule(ctx, name)
	if err != nil {
		return nil, err
	}
	runs, err := comingRuns(&status, query.After, query.Count)
	switch {
	case err == nil && status.State != message.ScheduleActive:
		a.hint("The schedule is %s.", safe(string(status.State)))
	case err == nil && len(runs) < query.Count:
		a.hint("The schedule has no later runs.")
	}
	return runs, err
}

// comingRuns steps through a stored schedule's runs from its next one, and doesn't jump to after.
// That keeps the phase of an @every spec, and shows when --max-runs is used up.
func comingRuns(s *message.ScheduleStatus, after time.Time, count int) (runs []time.Time, err error) {
	if len(s.Next) == 0 {
		return nil, nil
	}
	spec, err := cron.Parse(s.Cron, s.Timezone)
	if err != nil {
		return nil, err
	}
	for run, passed := s.Next[0].In(spec.Location()), 0; len(runs) < count; run, passed = spec.Next(run), passed+1 {
		switch {
		case run.IsZero(), !s.EndAt.IsZero() && run.After(s.EndAt), s.MaxRuns > 0 && s.Runs+passed >= s.MaxRuns:
			return runs, nil
		case run.After(after):
			runs = append(runs, run)
		case passed == maxSkippedRuns:
			return nil, usagef("--after is more than %d runs away; give a nearer time, or ask about the spec with --cron", maxSkippedRuns)
		}
	}
	return runs, nil
}

func (a *app) printRuns(runs []time.Time, asJSON bool) error {
	if asJSON {
		return a.printJSON(wire.AppendRuns(nil, runs))
	}
	t, now := newTable(a.Stdout), time.Now()
	for _, run := range runs {
		t.row(run.Format("Mon"), run.Format(runLayout), run.Format("MST"), distance(run, now))
	}
	return t.Flush()
}

// distance is [relative] for a time that may be too far off for a time.Duration.
func distance(t, now time.Time) string {
	if t.Sub(now).Abs() > message.MaxDelay {
		return "over 100 years away"
	}
	return relative(t, now)
}
