package daemon

import (
	"context"
	"errors"
	"log/slog"
	"net/http"

	"golang.org/x/sync/errgroup"

	"github.com/delayd/delayd/internal/config"
	"github.com/delayd/delayd/internal/destination"
	"github.com/delayd/delayd/internal/httpapi"
	"github.com/delayd/delayd/internal/httpapi/access"
	"github.com/delayd/delayd/internal/mirror"
	"github.com/delayd/delayd/internal/observe/telemetry"
)

// Mirror is `delayd mirror`: one mirror, with no Redis.
type Mirror struct {
	Settings    mirror.Settings
	NameServers []string
	Login       destination.Login
	// Listen, if set, is where its status and metrics are served.
	Listen string
	// Hosts are the names that it answers to there: see [access.CheckBrowser].
	Hosts  []string
	Logger *slog.Logger
}

// Run mirrors until ctx ends. RocketMQ must be there at the start.
func (m Mirror) Run(ctx context.Context) (err error) {
	const name = "rocketmq"
	entry := destination.Entry{Name: name, Settings: &destination.RocketMQ{NameServers: m.NameServers, Login: m.Login}}
	destinations, err := destination.Open([]destination.Entry{entry}, m.Logger)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, destinations.Close()) }()
	mirrors, err := openMirrors([]config.Mirror{{Settings: m.Settings, Cluster: name}}, destinations, m.Logger)
	if err != nil {
		return err
	}
	running := mirrors[name][0]

	group, ctx := errgroup.WithContext(ctx)
	if m.Listen != "" {
		listener, err := listen(ctx, m.Listen, "--listen")
		if err != nil {
			return err
		}
		routes := http.NewServeMux()
		routes.Handle("GET /status", running.StatusHandler())
		routes.Handle("GET /metrics", telemetry.Handler(append(destinations.Collectors(), telemetry.Mirrors(mirrors)...)...))
		server := httpapi.NewServer(refuseOtherSites(routes, m.Hosts), m.Logger)
		defer context.AfterFunc(ctx, func() { _ = server.Close() })()
		m.Logger.Info("listening", "addr", listener.Addr().String())
		group.Go(func() error { return serveHTTP(server, listener) })
	}
	group.Go(func() error { return running.Run(ctx, false) })
	return group.Wait()
}

func refuseOtherSites(handler http.Handler, hosts []string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if err := access.CheckBrowser(r, hosts); err != nil {
			http.Error(w, err.Error(), http.StatusForbidden)
			return
		}
		handler.ServeHTTP(w, r)
	}
}

// openMirrors returns the mirrors by their clusters' names.
func openMirrors(entries []config.Mirror, destinations destination.Set, logger *slog.Logger) (map[string][]*mirror.Mirror, error) {
	mirrors := map[string][]*mirror.Mirror{}
	for _, entry := range entries {
		cluster := destinations.Cluster(entry.Cluster)
		m, err := mirror.New(entry.Settings, cluster.NameServers, cluster.Dialer, cluster.Cluster, logger)
		if err != nil {
			return nil, err
		}
		mirrors[cluster.Name] = append(mirrors[cluster.Name], m)
	}
	return mirrors, nil
}
