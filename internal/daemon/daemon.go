// Package daemon wires a node together: Redis, the store, the scheduler, the
// destinations, the gateway and the HTTP API. Nothing else knows of them all.
package daemon

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"net/http"
	"os"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/delayd/delayd/internal/config"
	"github.com/delayd/delayd/internal/destination"
	"github.com/delayd/delayd/internal/httpapi"
	"github.com/delayd/delayd/internal/intake"
	"github.com/delayd/delayd/internal/intake/topicset"
	"github.com/delayd/delayd/internal/mirror"
	"github.com/delayd/delayd/internal/observe/build"
	"github.com/delayd/delayd/internal/observe/overview"
	"github.com/delayd/delayd/internal/observe/telemetry"
	"github.com/delayd/delayd/internal/observe/tracing"
	"github.com/delayd/delayd/internal/relay"
	"github.com/delayd/delayd/message"
	"github.com/delayd/delayd/scheduler"
	"github.com/delayd/delayd/scheduler/cron"
)

// drainTimeout is how long a stopping node waits for the requests in flight.
const drainTimeout = 10 * time.Second

// Node is one delayd server.
type Node struct {
	Settings config.Server
	Tracing  tracing.Settings
	Logger   *slog.Logger
	// Ready, if set, is called with the API's address once it takes connections.
	Ready func(api net.Addr)

	// Dev sets these: admit may refuse a submit for lack of memory, and delivered sees each delivery.
	admit     func() error
	delivered func(*message.Delivery)
	// gatewayReady, which Dev sets too, is called with the gateway's address before Ready.
	gatewayReady func(net.Addr)
}

// Run serves until ctx ends, and returns once the node has stopped cleanly.
// Redis must be there at the start; the destinations need not be.
func (n Node) Run(ctx context.Context) (err error) {
	secure, err := n.openTLS()
	if err != nil {
		return err
	}
	listener, err := n.listen(ctx, secure)
	if err != nil {
		return err
	}
	defer listener.Close()

	tracer, err := tracing.Start(ctx, n.Tracing, n.Logger)
	if err != nil {
		return err
	}
	defer tracer.Stop()

	client, err := Connect(ctx, n.Settings.Redis)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, client.Close()) }()
	stopInspecting, err := n.keepInspecting(ctx, client)
	if err != nil {
		return err
	}
	defer stopInspecting()

	routing := n.Settings.Routing()
	destinations, err := destination.Open(routing.Destinations, n.Logger)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, destinations.Close()) }()

	meter := telemetry.NewMeter(n.identity(listener.Addr()), destinations.Brokers)
	messages, err := n.openStore(ctx, client, destinations, meter)
	if err != nil {
		return err
	}
	router, err := destinations.Router(routing.Routes, messages)
	if err != nil {
		return err
	}
	in := intake.New(messages, intake.Options{Room: n.Settings.Room, Tracer: tracer})
	inbox, err := n.openRelay(in, messages, destinations)
	if err != nil {
		return err
	}
	send := sender{router, meter.Sender(tracer.Sender(router), messages.Now), inbox, n.delivered}
	allTopics := messages.Within(topicset.All())
	deliveries, err := scheduler.New(allTopics, send, scheduler.Options{
		MaxAttempts: n.Settings.MaxAttempts,
		RetryMin:    n.Settings.RetryMin,
		RetryMax:    n.Settings.RetryMax,
		Logger:      n.Logger,
	})
	if err != nil {
		return err
	}
	mirrors, err := openMirrors(routing.Mirrors, destinations, n.Logger)
	if err != nil {
		return err
	}
	gateway, err := n.openGateway(ctx, in, messages, destinations, meter, secure)
	if err != nil {
		return err
	}
	defer gateway.close()
	meter.ReportIntakes(func(redisNow time.Time) overview.Intakes {
		return overview.Intakes{Gateway: gateway.report(redisNow), Relay: telemetry.RelayReport(inbox, redisNow)}
	})
	schedules := cron.New(allTopics, cron.Options{Logger: n.Logger})
	metrics := slices.Concat(meter.Collectors(allTopics), destinations.Collectors(),
		telemetry.Mirrors(mirrors), telemetry.Relay(inbox), gateway.collectors())
	handler := httpapi.New(httpapi.Options{
		Intake:   in,
		Store:    allTopics,
		Tokens:   n.Settings.Tokens(),
		Hosts:    n.Settings.Hosts,
		Metrics:  telemetry.Handler(metrics...),
		Logger:   n.Logger,
		Stopping: gateway.isStopping,
	})
	return n.serve(ctx, listener, handler, workers{deliveries, schedules, gateway, inbox, slices.Concat(slices.Collect(maps.Values(mirrors))...)})
}

func (n Node) identity(api net.Addr) overview.Identity {
	host, _ := os.Hostname() // It is only a label.
	return overview.Identity{Host: host, Listen: api.String(), Room: n.Settings.Room, Version: build.Version()}
}

// serveHTTP returns nil once the server has been closed.
func serveHTTP(server *http.Server, listener net.Listener) error {
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return fmt.Errorf("serving HTTP: %w", err)
	}
	return nil
}

type workers struct {
	scheduler *scheduler.Scheduler
	schedules *cron.Table
	// gateway and relay are nil if they are off.
	gateway *nodeGateway
	relay   *relay.Relay
	mirrors []*mirror.Mirror
}

// serve runs the API and the workers until ctx ends or one of them fails.
func (n Node) serve(ctx context.Context, listener net.Listener, handler http.Handler, w workers) error {
	server := httpapi.NewServer(handler, n.Logger)
	n.Logger.Info("listening", "addr", listener.Addr().String(), "namespace", n.Settings.Namespace,
		"tls", n.Settings.TLSCert != "", "tokens", len(n.Settings.Tokens()))

	// The workers outlive ctx, each until its step below.
	detached := context.WithoutCancel(ctx)
	working, stopWorking := context.WithCancel(detached)
	defer stopWorking()
	scheduling, stopScheduling := context.WithCancel(detached)
	defer stopScheduling()
	group, running := errgroup.WithContext(ctx)
	stopGateway := w.gateway.start(detached, group)
	if n.Ready != nil {
		n.Ready(listener.Addr())
	}
	group.Go(func() error { return serveHTTP(server, listener) })
	group.Go(func() error { return w.schedules.Run(working) })
	if w.relay != nil {
		group.Go(func() error { return w.relay.Run(working) })
		w.relay.AwaitHeadStart(running) // The scheduler starts once the relay has had time to catch up.
	}
	group.Go(func() error { return w.scheduler.Run(scheduling) })
	for _, m := range w.mirrors {
		group.Go(func() error { return m.Run(working, true) })
	}
	<-running.Done()

	// The order of a shutdown. Each step still needs what the later ones stop.
	n.Logger.Info("stopping; a second signal ends the process at once")
	stopGateway()             // 1. Hand RocketMQ's clients over to another node, or answer what they have in flight.
	stopWorking()             // 2. Stop the schedules, the relay and the mirrors.
	n.drain(detached, server) // 3. Take no more requests, and answer those in flight.
	stopScheduling()          // 4. Finish and record the sends in flight, and give up the leases.
	return group.Wait()       // 5. Run then closes the destinations and Redis, and exports the last spans.
}

func (n Node) drain(ctx context.Context, server *http.Server) {
	ctx, cancel := context.WithTimeout(ctx, drainTimeout)
	defer cancel()
	if server.Shutdown(ctx) != nil {
		n.Logger.Warn("cutting off requests that did not finish", "waited", drainTimeout)
		_ = server.Close() // fails only on the listener, which is closed already
	}
}
