package cli

import (
	"cmp"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/delayd/delayd/internal/config"
	"github.com/delayd/delayd/internal/config/setting"
	"github.com/delayd/delayd/internal/daemon"
	"github.com/delayd/delayd/internal/observe/tracing"
)

// ballastBytes are never touched, so they take no memory, but they count as live heap. A node's heap
// is so small that it would collect garbage after every thousand messages. Raising GOGC
// instead would also multiply what a node takes under overload.
const ballastBytes = 16 << 20

func (a *app) serveCommand() *cobra.Command {
	settings := config.Defaults()
	var configFile string
	var printConfig bool
	command := &cobra.Command{
		Use:   "serve",
		Short: "Run a node on your Redis, and your RocketMQ or webhook",
		Long: `Runs a node: the HTTP API, and the scheduler that sends what is due.

It needs --redis and a destination. One of --rocketmq and --webhook alone takes
every topic. Each setting is also a key in the YAML file of --config: flags beat
variables, which beat the file.

The file can also send topics to several clusters and webhooks, in its sections
clusters, webhooks, topology and routes. A topic takes the first route that
matches it, and --rocketmq and --webhook take what is left:

  clusters:
    hz: {name-servers: [ns-1:9876], room: hz}
    sh: {name-servers: [ns-2:9876], room: sh}
  routes:
    - {topics: ["order-*"], to: [hz, sh], selector: rendezvous}

Its section mirrors runs what delayd mirror does.

With --gateway-listen, RocketMQ's clients take that address as their name server,
and change nothing else: delayd keeps their delayed sends, and passes on the rest.
Beyond loopback the gateway needs RocketMQ's ACL, and may need the clients' keys:

  gateway-users:
    - {access-key: shop, secret-key: "file:/run/secrets/shop-key"}

With --relay-inbox and --relay-topics, a RocketMQ producer in any language can
schedule a message by sending it to the inbox topic, with properties such as
DELAYD_TOPIC=orders and DELAYD_DELAY=30m, or cancel one with DELAYD_CANCEL=ID.

To listen beyond loopback it needs --admin-token, or the file's section tokens:

  tokens:
    shop: {token: "file:/run/secrets/shop", roles: [submit], topics: ["order-*"]}

A message's W3C trace context reaches its consumer. OTEL_EXPORTER_OTLP_ENDPOINT
and OpenTelemetry's other variables also export delayd's own spans.

SIGTERM or Ctrl-C finishes what is in flight, and a second one ends it at once.`,
		Example: `  delayd serve --redis redis://127.0.0.1:6379 --rocketmq 127.0.0.1:9876
  delayd serve --redis redis://127.0.0.1:6379 --webhook http://127.0.0.1:8080/due
  delayd serve --redis redis://127.0.0.1:6379 --rocketmq 127.0.0.1:9876 --gateway-listen 127.0.0.1:9877
  delayd serve --config delayd.yaml --relay-inbox delayd-inbox --relay-topics orders,reminders
  delayd serve --config delayd.yaml --print-config`,
		Args: arguments(),
		RunE: func(command *cobra.Command, _ []string) error {
			if configFile != "" {
				if err := settings.ApplyFile(command.Flags(), configFile, a.env); err != nil {
					return usageError{err}
				}
			}
			logger := a.logger(settings.Logging)
			for _, name := range a.unknownVariables(command.Root()) {
				logger.Warn("ignoring a variable that is no setting; check its spelling", "name", name)
			}
			if printConfig {
				if err := settings.Print(a.Stdout, command.Flags()); err != nil {
					return err
				}
			}
			export, err := tracing.ReadSettings(a.env)
			if err := cmp.Or(settings.ValidateServe(), err); err != nil {
				return usageError{err}
			}
			if printConfig {
				return nil
			}
			defer runtime.KeepAlive(make([]byte, ballastBytes))
			return daemon.Node{Settings: settings, Tracing: export, Logger: logger}.Run(command.Context())
		},
	}
	flags := command.Flags()
	settings.AddServeFlags(flags)
	flags.StringVar(&configFile, "config", "", "YAML `FILE` with these flags' names as its keys, and the routes")
	flags.BoolVar(&printConfig, "print-config", false, "print each setting with its source, and exit")
	setting.Scope(flags, "serve", "print-config")
	return command
}
