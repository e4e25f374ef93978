package daemon

import (
	"context"
	"errors"
	"log/slog"
	"net/http"

	"golang.org/x/sync/errgroup"

	"github.com/delayd/delayd/dispatch/rocketmq"
	"github.com/delayd/delayd/internal/mirror"
	"github.com/delayd/delayd/internal/telemetry"
)

// Mirror is `delayd mirror`: one mirror, with no Redis.
type Mirror struct {
	Settings    mirror.Settings
	NameServers []string
	// Listen, if set, is where its status and metrics are served.
	Listen string
	Logger *slog.Logger
}

// Run mirrors until ctx ends. RocketMQ must be there at the start.
func (m Mirror) Run(ctx context.Context) (err error) {
	const name = "rocketmq"
	cluster, err := rocketmq.NewCluster(rocketmq.ClusterOptions{Name: name, NameServers: m.NameServers, Logger: m.Logger})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, cluster.Close()) }()
	running, err := mirror.New(m.Settings, m.NameServers, cluster, m.Logger)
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
		routes.Handle("GET /metrics", telemetry.Handler(map[string]*rocketmq.Cluster{name: cluster}, map[string][]*mirror.Mirror{name: {running}}))
		server := newServer(routes, m.Logger)
		defer context.AfterFunc(ctx, func() { _ = server.Close() })()
		m.Logger.Info("listening", "addr", listener.Addr().String())
		group.Go(func() error { return serveHTTP(server, listener) })
	}
	group.Go(func() error { return running.Run(ctx, false) })
	return group.Wait()
}

// mirrors makes those of the config file, by cluster.
func (d *destinations) mirrors(logger *slog.Logger) (map[string][]*mirror.Mirror, error) {
	mirrors := map[string][]*mirror.Mirror{}
	for _, cluster := range d.routing.Clusters {
		for _, entry := range d.routing.Mirrors {
			if entry.Cluster != cluster.Name {
				continue
			}
			m, err := mirror.New(entry.Settings, cluster.NameServers, d.clusters[cluster.Name], logger)
			if err != nil {
				return nil, err
			}
			mirrors[cluster.Name] = append(mirrors[cluster.Name], m)
		}
	}
	return mirrors, nil
}
