package daemon

import (
	"context"
	"errors"
	"log/slog"
	"net/http"

	"golang.org/x/sync/errgroup"

	"github.com/delayd/delayd/dispatch/rocketmq"
	"github.com/delayd/delayd/internal/config"
	"github.com/delayd/delayd/internal/httpapi"
	"github.com/delayd/delayd/internal/httpapi/access"
	"github.com/delayd/delayd/internal/mirror"
	"github.com/delayd/delayd/internal/observe/telemetry"
)

// Mirror is `delayd mirror`: one mirror, with no Redis.
type Mirror struct {
	Settings    mirror.Settings
	NameServers []string
	Login       config.Login
	// Listen, if set, is where its status and metrics are served.
	Listen string
	// Hosts are the names that it answers to there: see [access.CheckBrowser].
	Hosts  []string
	Logger *slog.Logger
}

// Run mirrors until ctx ends. RocketMQ must be there at the start.
func (m Mirror) Run(ctx context.Context) (err error) {
	const name = "rocketmq"
	entry := config.Cluster{Name: name, NameServers: m.NameServers, Login: m.Login}
	cluster, err := openCluster(entry, m.Logger)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, cluster.Close()) }()
	running, err := newMirror(m.Settings, entry, cluster, m.Logger)
	if err != nil {
		return err
	}

	group, ctx := errgroup.WithContext(ctx)
	if m.Listen != "" {
		listener, err := listen(ctx, m.Listen, "--listen")
		if err != nil {
			return err
		}
		routes := http.NewServeMux()
		routes.Handle("GET /status", running.StatusHandler())
		routes.Handle("GET /metrics", telemetry.Handler(map[string]*rocketmq.Cluster{name: cluster}, map[string][]*mirror.Mirror{name: {running}}, nil))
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

func newMirror(settings mirror.Settings, entry config.Cluster, cluster *rocketmq.Cluster, logger *slog.Logger) (*mirror.Mirror, error) {
	dialer, err := entry.Login.Dialer()
	if err != nil {
		return nil, err
	}
	return mirror.New(settings, entry.NameServers, dialer, cluster, logger)
}

// mirrors makes those of the config file, by cluster.
func (d *destinations) mirrors(logger *slog.Logger) (map[string][]*mirror.Mirror, error) {
	mirrors := map[string][]*mirror.Mirror{}
	for _, cluster := range d.routing.Clusters {
		for _, entry := range d.routing.Mirrors {
			if entry.Cluster != cluster.Name {
				continue
			}
			m, err := newMirror(entry.Settings, cluster, d.clusters[cluster.Name], logger)
			if err != nil {
				return nil, err
			}
			mirrors[cluster.Name] = append(mirrors[cluster.Name], m)
		}
	}
	return mirrors, nil
}
