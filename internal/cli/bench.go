package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/delayd/delayd/internal/cli/loadtest"
	"github.com/delayd/delayd/internal/config"
	"github.com/delayd/delayd/internal/config/setting"
	"github.com/delayd/delayd/internal/destination"
	"github.com/delayd/delayd/internal/rocketmq/tail"
	"github.com/delayd/delayd/internal/spelling"
	"github.com/delayd/delayd/message"
)

func (a *app) benchCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "bench",
		Short: "Load a deployment, and measure its rates and lateness",
		Long: `Submits messages through the HTTP API, takes them at their destination, and
prints rates and a histogram of lateness. It fails if any is early or missing.

Lateness runs from a message's due time, by Redis's clock, until it arrives in
this process. The two clocks need not agree: their difference is measured.

The load goes to a topic of its own. If the node sends that to RocketMQ, bench
reads it from --rocketmq. If to a webhook, bench must be that webhook, at
--listen. Ctrl-C or a failure cancels the messages that still wait.`,
		Example: `  delayd bench                     # 1,000 a second for 10 s, on delayd dev
  delayd bench --rate 5000 --duration 1m --server node:7480 --rocketmq namesrv:9876
  delayd bench --burst 100000 --size 1024 --order-keys 1000
  delayd bench --listen 127.0.0.1:7490    # the topic's webhook is http://127.0.0.1:7490`,
		Args: arguments(),
	}
	flags := command.Flags()
	load := addLoadFlags(flags)
	destination := addReceiverFlags(flags)
	logging := config.Logging{LogLevel: slog.LevelWarn}
	logging.AddLogFlags(flags)
	withRemote(command, func(ctx context.Context, node *remote, _ []string) error {
		plan, err := load.plan()
		if err := cmp.Or(err, destination.exposure.CheckOptionalListen(destination.listen)); err != nil {
			return usageError{err}
		}
		destination.reader.Logger = a.logger(logging)
		return a.bench(ctx, node, plan, destination)
	})
	flags.Lookup("json").Usage = "print the report as one JSON object"
	return command
}

type loadFlags struct {
	loadtest.Plan
	duration time.Duration
	flags    *pflag.FlagSet
}

func addLoadFlags(flags *pflag.FlagSet) *loadFlags {
	f := &loadFlags{flags: flags, duration: 10 * time.Second, Plan: loadtest.Plan{
		Topic: loadtest.TopicPrefix, Rate: 1000, BodyBytes: 256, Callers: 4, Wait: 15 * time.Second, Linger: time.Second,
	}}
	flags.Var(setting.Int(&f.Rate, 1, loadtest.MaxRate), "rate", "make `N` messages fall due each second")
	flags.Var(setting.Duration(&f.duration, time.Millisecond), "duration", "keep up --rate for this `DURATION`")
	flags.Var(setting.Int(&f.Messages, 1, loadtest.MaxMessages), "burst", "make `N` messages fall due at one instant, in place of --rate")
	flags.Var(setting.Duration(&f.Delay, 0), "delay", "submit this `DURATION` ahead of the due time (default 2s, and more for a large burst)")
	flags.Var(setting.Int(&f.BodyBytes, 1, message.MaxBodyBytes), "size", "give each payload this many random `BYTES`")
	flags.Var(setting.Int(&f.OrderKeys, 0, loadtest.MaxMessages), "order-keys", "spread the messages over `N` order keys")
	flags.Var(setting.Int(&f.Callers, 1, loadtest.MaxCallers), "callers", "submit with up to `N` requests at once")
	flags.Var(setting.Int(&f.Batch, 1, message.MaxBatchMessages), "batch", "put `N` messages in a request (default 100, or what fits in 1 MiB)")
	flags.Var(setting.Text(&f.Topic, loadtest.CheckTopic), "topic", "the `TOPIC` to load, which must start with "+loadtest.TopicPrefix)
	flags.Var(setting.Duration(&f.Wait, time.Second), "wait", "count the remaining messages as missing once none has arrived for this `DURATION`")
	setting.Scope(flags, "bench", "rate", "duration", "burst", "delay", "size", "order-keys", "callers", "batch", "topic", "wait")
	return f
}

func (f *loadFlags) plan() (loadtest.Plan, error) {
	plan := f.Plan
	for name, d := range map[string]time.Duration{"duration": f.duration, "delay": f.Delay, "wait": f.Wait} {
		if d > loadtest.MaxTime {
			return plan, fmt.Errorf("%s: it can be at most %s", f.source(name), spelling.Duration(loadtest.MaxTime))
		}
	}
	if f.flags.Changed("burst") {
		for _, steady := range []string{"rate", "duration"} {
			if f.flags.Changed(steady) {
				return plan, fmt.Errorf("%s is for a steady load, and can't go with %s; keep one", f.source(steady), f.source("burst"))
			}
		}
		plan.Rate = 0
	} else {
		count := int64(f.Rate) * f.duration.Milliseconds() / 1000
		if count < 1 || count > loadtest.MaxMessages {
			return plan, fmt.Errorf("--rate and --duration come to %d messages, and a run has from 1 to %d; change one of them",
				count, loadtest.MaxMessages)
		}
		plan.Messages = int(count)
	}
	if plan.Batch == 0 {
		plan.Batch = max(1, min(100, 1<<20/plan.BodyBytes))
	}
	if !f.flags.Changed("delay") {
		plan.Delay = plan.DefaultDelay()
	}
	return plan, plan.Check()
}

func (f *loadFlags) source(name string) string { return setting.Source(f.flags.Lookup(name)) }

// receiverFlags say where bench receives the messages: from RocketMQ, or as their webhook.
type receiverFlags struct {
	listen   string
	exposure config.Exposure
	reader   tail.Reader
	login    destination.Login
}

func addReceiverFlags(flags *pflag.FlagSet) *receiverFlags {
	f := &receiverFlags{reader: tail.Reader{Poll: 2 * time.Millisecond}}
	flags.Var(setting.Text(&f.listen, config.CheckListen), "listen", "act as the topic's webhook, listening on this `ADDR`")
	setting.Scope(flags, "bench", "listen")
	f.exposure.AddUnauthenticatedFlag(flags)
	addBrokerFlags(flags, &f.reader.NameServers, &f.login)
	return f
}

// choose returns the receiver for the kind of destination that the node turns out to send the topic to.
func (f *receiverFlags) choose(webhook bool) (_ loadtest.Receiver, err error) {
	switch {
	case webhook && f.listen == "":
		return nil, errors.New("the node sends the benchmark's topic to a webhook, so nothing was sent. " +
			"Route the topic to an address of this machine, and give that address as --listen")
	case webhook:
		return loadtest.AsWebhook(f.listen), nil
	case f.listen != "":
		return nil, errors.New("the node sends the benchmark's topic to RocketMQ, and not to a webhook; give --rocketmq in place of --listen")
	}
	f.reader.Dialer, err = dialerOf(&f.login)
	return loadtest.FromRocketMQ(f.reader), err
}

func (a *app) bench(ctx context.Context, node *remote, plan loadtest.Plan, destination *receiverFlags) error {
	line := newProgress(a.Stderr, nil)
	if a.logsJSON.Load() {
		line.terminal = nil
	}
	report, err := loadtest.Test{
		Plan: plan, Node: node, Receiver: destination.choose,
		Started: func(where string) { a.hint("%s\nreceiving from %s (Ctrl-C stops)", describePlan(plan), safe(where)) },
		Watch: func(p loadtest.Progress) {
			line.clear()
			line.drawFraction(0, 0, fmt.Sprintf("%d accepted and %d arrived, of %d", p.Accepted, p.Arrived, plan.Messages))
		},
		Cancelling: func(count int) {
			line.clear()
			a.hint("cancelling %s", plural(count, "waiting message"))
		},
	}.Run(ctx)
	line.clear()
	if report != nil {
		err = errors.Join(err, a.printBenchReport(report, node.json))
	}
	return withBrokerHint(err)
}

func describePlan(plan loadtest.Plan) string {
	text := fmt.Sprintf("%s of %s to %s, ", plural(plan.Messages, "message"), plural(plan.BodyBytes, "byte"), plan.Topic)
	if plan.Rate == 0 {
		return text + "all due in " + spelling.Duration(plan.Delay)
	}
	return text + fmt.Sprintf("%d a second, submitted %s ahead", plan.Rate, spelling.Duration(plan.Delay))
}

func (a *app) printBenchReport(r *loadtest.Report, asJSON bool) error {
	if r.AcceptedLate > 0 {
		defer a.hint("%d of the messages were accepted after their due time, so their lateness includes the wait to be submitted.\n"+
			"To measure delivery alone, raise --delay, --batch or --callers.", r.AcceptedLate)
	}
	if asJSON {
		return a.encodeJSON(r)
	}
	t := newTable(a.Stdout)
	t.row("accepted", fmt.Sprintf("%d of %d, at %.0f a second", r.Accepted, r.Messages, r.AcceptedPerSecond))
	t.row("arrived", fmt.Sprintf("%d, at %.0f a second", r.Arrived, r.ArrivedPerSecond))
	t.row("early", strconv.Itoa(r.Early))
	if r.Complete {
		t.row("missing", strconv.Itoa(r.Missing))
	}
	t.row("repeated", strconv.Itoa(r.Repeated))
	if r.Cancelled > 0 {
		t.row("cancelled", strconv.Itoa(r.Cancelled))
	}
	if l := r.Lateness; l != nil {
		t.row("lateness", fmt.Sprintf("min %s, p50 %s, p90 %s, p99 %s, p99.9 %s, max %s",
			milliseconds(l.Min), milliseconds(l.P50), milliseconds(l.P90), milliseconds(l.P99), milliseconds(l.P999), milliseconds(l.Max)))
		t.row("", fmt.Sprintf("from the due time by Redis's clock to the arrival here, give or take %s", milliseconds(max(r.ClockErrorMs, 0.1))))
		t.row()
		t.row("LATE BY", "MESSAGES", "SO FAR")
		addHistogram(t, r.Histogram, r.Arrived)
	}
	return t.Flush()
}

func addHistogram(t table, buckets []loadtest.Bucket, total int) {
	const width = 40
	sum := 0
	for _, b := range buckets {
		sum += b.Count
		// The percentage is rounded down and the bar up, so that neither hides a few stragglers.
		t.row("<= "+spelling.Duration(time.Duration(b.UpToMs)*time.Millisecond), strconv.Itoa(b.Count),
			fmt.Sprintf("%6.2f%%", float64(int64(sum)*10_000/int64(total))/100), strings.Repeat("#", (b.Count*width+total-1)/total))
	}
}

func milliseconds(ms float64) string {
	if ms >= 1000 {
		return fmt.Sprintf("%.2fs", ms/1000)
	}
	return fmt.Sprintf("%.1fms", ms)
}
