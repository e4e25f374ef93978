package cli

import (
	"cmp"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"

	"github.com/delayd/delayd/internal/config"
	"github.com/delayd/delayd/internal/config/setting"
	"github.com/delayd/delayd/internal/daemon"
	"github.com/delayd/delayd/internal/observe/tracing"
	"github.com/delayd/delayd/internal/spelling"
	"github.com/delayd/delayd/message"
)

const devMaxHeapBytes = 512 << 20

func (a *app) devCommand() *cobra.Command {
	dev := daemon.Dev{Settings: config.Defaults(), BrokerListen: config.DefaultBrokerListen, MaxHeapBytes: devMaxHeapBytes}
	dev.Settings.LogLevel = slog.LevelWarn // the deliveries are what there is to watch
	command := &cobra.Command{
		Use:   "dev",
		Short: "Try delayd: a node, a Redis and a RocketMQ broker, all in memory",
		Long: `Runs a node with in-memory stand-ins for Redis and RocketMQ, and prints each
delivery as it happens. It keeps nothing: when it stops, every message is gone.

Consumers written with rocketmq-client-go can use --broker-listen as their name
server. With --webhook, messages go there instead.

With --gateway-listen, a RocketMQ producer that takes that address as its name
server has its delayed sends kept by delayd.`,
		Example: `  delayd dev
  delayd dev --listen 127.0.0.1:8000 --broker-listen 127.0.0.1:0
  delayd dev --webhook http://127.0.0.1:8080/due
  delayd dev --gateway-listen 127.0.0.1:9877
  delayd dev --relay-inbox delayd-inbox --relay-topics orders`,
		Args: arguments(),
		RunE: func(command *cobra.Command, _ []string) (err error) {
			dev.Tracing, err = tracing.ReadSettings(a.env)
			if err := cmp.Or(dev.Settings.ValidateDev(), dev.Settings.ValidateDevBroker(dev.BrokerListen), err); err != nil {
				return usageError{err}
			}
			feed := &feed{lines: make(chan string, feedLines)}
			var printing sync.WaitGroup
			defer printing.Wait()
			defer close(feed.lines)

			dev.Logger = a.logger(dev.Settings.Logging)
			dev.Delivered = feed.add
			var gateway string
			dev.GatewayReady = func(addr string) { gateway = addr }
			dev.Ready = func(api, broker string) {
				fmt.Fprint(a.Stdout, welcome(programName(a.Args[0]), api, broker, gateway, dev.Settings, a.env))
				printing.Go(func() { feed.print(a.Stdout) })
			}
			return dev.Run(command.Context())
		},
	}
	command.Flags().Var(setting.Text(&dev.BrokerListen, config.CheckListen), "broker-listen",
		"`ADDR` of the broker, which RocketMQ clients take as their name server")
	dev.Settings.AddDevFlags(command.Flags())
	return command
}

// welcome says how to send a first message, with only the flags that this node makes necessary.
func welcome(program, api, broker, gateway string, settings config.Server, env setting.Env) string {
	var serverFlag, brokerFlag, curlFlag string
	if api != config.DefaultListen || env["DELAYD_SERVER"] != "" {
		serverFlag = " --server " + shellWord("http://"+api)
	}
	if settings.AdminToken != "" {
		serverFlag, curlFlag = serverFlag+" --token TOKEN", " -H 'Authorization: Bearer TOKEN'"
	}
	if broker != config.DefaultBrokerListen || env["DELAYD_ROCKETMQ"] != "" {
		brokerFlag = " --rocketmq " + shellWord(broker)
	}
	var hook string
	read := fmt.Sprintf("Read the topic as a RocketMQ consumer would:\n\n  %s tail orders --from-start%s\n\n", program, brokerFlag)
	switch {
	case len(settings.Webhook.Topics) > 0:
		hook = fmt.Sprintf("  Webhook    %s takes %s\n", setting.Host(settings.Webhook.URL), strings.Join(settings.Webhook.Topics, ", "))
	case settings.Webhook.URL != "":
		hook, read = fmt.Sprintf("  Webhook    %s takes every topic\n", setting.Host(settings.Webhook.URL)), ""
	}
	var front, inbox string
	if gateway != "" {
		front = fmt.Sprintf("  Gateway    %s (make it a producer's name server, and delayd keeps its delayed sends)\n", gateway)
	}
	if relay := settings.Routing().Relay; relay.Inbox != "" {
		inbox = fmt.Sprintf("  Relay      reads %s, for %s; what it refuses goes to %s\n", relay.Inbox, strings.Join(relay.Topics, ", "), relay.Rejects)
	}
	return fmt.Sprintf(`delayd dev is running. It keeps nothing: messages are in memory (up to %d MiB) until it stops.

  HTTP API   http://%s
  RocketMQ   %s (name server and broker)
%s
Send a message from another terminal, with either of these:

  %s send orders hello --delay 5s%s
  curl %s -H 'Content-Type: application/json' -d '{"topic":"orders","body":"hello","delay":"5s"}'

%sDeliveries appear below. Ctrl-C stops.

`, devMaxHeapBytes>>20, api, broker, front+hook+inbox, program, serverFlag, shellWord("http://"+api+"/v1/messages")+curlFlag, read)
}

// programName is how to run this program again from the same directory.
func programName(arg0 string) string {
	// `go run` builds into a go-build directory, and leaves nothing on the PATH.
	if strings.Contains(filepath.ToSlash(arg0), "/go-build") {
		if _, err := os.Stat("cmd/delayd/main.go"); err == nil {
			return "go run ./cmd/delayd"
		}
	}
	return shellWord(arg0)
}

const (
	// feedLines bounds the deliveries that wait to be printed.
	feedLines        = 1 << 16
	feedExcerptBytes = 100
)

// feed prints the deliveries of "delayd dev". It drops lines rather than block, so that a slow or
// paused terminal makes no message late.
type feed struct {
	lines   chan string
	dropped atomic.Int64
}

func (f *feed) add(d *message.Delivery) {
	now := time.Now()
	var attempt string
	if d.Attempt > 1 {
		attempt = fmt.Sprintf(" (attempt %d)", d.Attempt)
	}
	line := fmt.Sprintf("%s  delivered %s to %s, %s late%s: %s\n", now.Format(clockLayout),
		safe(d.ID), d.Topic, lateness(now.Sub(d.DueAt)), attempt, excerpt(d.Body, feedExcerptBytes))
	select {
	case f.lines <- line:
	default:
		f.dropped.Add(1)
	}
}

func (f *feed) print(w io.Writer) {
	for line := range f.lines {
		fmt.Fprint(w, line)
		if len(f.lines) == 0 && f.dropped.Load() > 0 {
			fmt.Fprintf(w, "... and %d more, delivered faster than they could be printed\n", f.dropped.Swap(0))
		}
	}
}

func lateness(d time.Duration) string {
	if d < time.Second {
		return fmt.Sprintf("%dms", d.Milliseconds())
	}
	return spelling.Duration(d.Round(100 * time.Millisecond))
}
