package cli

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"

	"github.com/go-json-experiment/json"
	"github.com/spf13/cobra"

	"github.com/delayd/delayd/internal/cli/doctor"
	"github.com/delayd/delayd/internal/config"
	"github.com/delayd/delayd/internal/config/setting"
	"github.com/delayd/delayd/internal/observe/health"
)

func (a *app) doctorCommand() *cobra.Command {
	deployment := doctor.Deployment{Settings: config.Defaults()}
	command := &cobra.Command{
		Use:   "doctor",
		Short: "Check a deployment, and say how to fix what is wrong",
		Long: `Checks the config, Redis, the clocks, the shards, the destinations, the gateway,
the relay and the routes, and says why anything is overdue. It changes nothing.

Give it the flags, variables or --config of delayd serve, and it reads Redis and
the brokers itself, so it works while every node is down. Give it --server, and
it checks what that node can tell. With neither, it asks the node on this machine.

The exit status is 1 if there is a problem. Warnings leave it 0.`,
		Example: `  delayd doctor --config delayd.yaml
  delayd doctor --redis redis://127.0.0.1:6379 --rocketmq 127.0.0.1:9876
  delayd doctor --server http://127.0.0.1:7480 --json`,
		Args: arguments(),
	}
	flags := command.Flags()
	flags.StringVar(&deployment.File, "config", "", "the YAML `FILE` of delayd serve")
	withRemote(command, func(ctx context.Context, node *remote, _ []string) error {
		if flags.Changed("server") || deployment.File == "" && deployment.Settings.Redis == "" {
			trust, _ := setting.Trusting(flags.Lookup("ca").Value.String()) // It is nil without --ca, which has been checked.
			deployment.Node = doctor.NewNode(node.server, flags.Lookup("token").Value.String(), trust)
		}
		if deployment.File != "" {
			withoutFile := deployment.Settings
			deployment.FileErr = deployment.Settings.ApplyFile(flags, deployment.File, a.env)
			if deployment.FileErr != nil {
				deployment.Settings = withoutFile
			}
		}
		deployment.UnknownVariables = a.unknownVariables(command.Root())
		if a.SetClientLoggers != nil {
			a.SetClientLoggers(slog.New(slog.DiscardHandler)) // The findings say it better.
		}
		findings := doctor.Examine(ctx, deployment)
		if ctx.Err() != nil {
			return errInterrupted
		}
		return a.printFindings(findings, node.json)
	})
	flags.Lookup("json").Usage = "print the findings as JSON"
	deployment.Settings.AddServeFlags(flags)
	return command
}

// printFindings prints them all, and returns an error if any is a problem.
func (a *app) printFindings(findings []health.Finding, asJSON bool) error {
	counts := map[health.Status]int{}
	for i := range findings {
		finding := &findings[i]
		finding.Detail, finding.Fix = safe(hideLogins(finding.Detail)), safe(hideLogins(finding.Fix))
		counts[finding.Status]++
	}
	summary := fmt.Sprintf("%s, %s", plural(counts[health.Problem], "problem"), plural(counts[health.Warning], "warning"))
	var verdict error
	if counts[health.Problem] > 0 {
		verdict = fmt.Errorf("found %s", summary)
	}
	if asJSON {
		report, err := json.Marshal(struct {
			Problems int              `json:"problems"`
			Warnings int              `json:"warnings"`
			Findings []health.Finding `json:"findings"`
		}{counts[health.Problem], counts[health.Warning], findings})
		return cmp.Or(err, a.printJSON(report), verdict)
	}

	t := newTable(a.Stdout)
	for _, finding := range findings {
		t.row(finding.Status.String(), finding.Check, finding.Detail)
		if finding.Fix != "" {
			t.row("", "  fix:", finding.Fix)
		}
	}
	if err := cmp.Or(t.Flush(), verdict); err != nil {
		return err
	}
	a.hint("Found %s.", summary)
	return nil
}
