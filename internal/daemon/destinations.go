package daemon

import (
	"errors"
	"log/slog"

	"github.com/delayd/delayd/dispatch"
	"github.com/delayd/delayd/dispatch/rocketmq"
	"github.com/delayd/delayd/dispatch/webhook"
	"github.com/delayd/delayd/internal/config"
	"github.com/delayd/delayd/scheduler"
)

// destinations are a node's clusters and webhooks, by name. Routes share them.
type destinations struct {
	routing  config.Routing
	clusters map[string]*rocketmq.Cluster
	webhooks map[string]*webhook.Destination
}

// openDestinations connects to nothing, so a node starts while they are down.
func openDestinations(routing config.Routing, logger *slog.Logger) (*destinations, error) {
	d := &destinations{routing: routing, clusters: map[string]*rocketmq.Cluster{}, webhooks: map[string]*webhook.Destination{}}
	for _, c := range routing.Clusters {
		cluster, err := openCluster(c, logger)
		if err != nil {
			return nil, errors.Join(err, d.Close())
		}
		d.clusters[c.Name] = cluster
	}
	for _, w := range routing.Webhooks {
		hook, err := webhook.New(webhook.Options{URL: w.URL, Secret: w.Secret, Timeout: w.Timeout, Concurrency: w.Concurrency})
		if err != nil {
			return nil, errors.Join(err, d.Close())
		}
		d.webhooks[w.Name] = hook
	}
	return d, nil
}

func openCluster(c config.Cluster, logger *slog.Logger) (*rocketmq.Cluster, error) {
	dialer, err := c.Login.Dialer()
	if err != nil {
		return nil, err
	}
	return rocketmq.NewCluster(rocketmq.ClusterOptions{
		Name: c.Name, NameServers: c.NameServers, Room: c.Room, Timeout: c.Timeout, Logger: logger,
		AccessKey: dialer.Credentials.AccessKey, SecretKey: dialer.Credentials.SecretKey, TLS: dialer.TLS,
	})
}

// router returns a new router over the destinations. It has nothing to close,
// and needs a memory only to send.
func (d *destinations) router(memory rocketmq.Memory) (*dispatch.Router, error) {
	var routes []dispatch.Route
	for _, route := range d.routing.Routes {
		destination, err := d.destinationOf(route, memory)
		if err != nil {
			return nil, err
		}
		routes = append(routes, dispatch.Route{Topics: route.Topics, Destination: destination})
	}
	return dispatch.NewRouter(routes...)
}

// grouped is a sender that wraps a router, and still tells the scheduler which topics share a destination.
type grouped struct {
	scheduler.Sender
	scheduler.Grouper
}

func (d *destinations) destinationOf(route config.Route, memory rocketmq.Memory) (dispatch.Destination, error) {
	var clusters []*rocketmq.Cluster
	for _, name := range route.To {
		if hook, ok := d.webhooks[name]; ok {
			return hook, nil
		}
		clusters = append(clusters, d.clusters[name])
	}
	return rocketmq.New(rocketmq.Options{
		Clusters: clusters,
		Listed:   route.Listed,
		Keyed:    route.Selectors.Keyed,
		Unkeyed:  route.Selectors.Unkeyed,
		Rooms:    route.Rooms,
		Topology: d.routing.Topology,
		Locality: route.Locality,
		Move:     route.Move,
		MaxWait:  route.MaxWait,
		Memory:   memory,
	})
}

func (d *destinations) Close() (err error) {
	for _, cluster := range d.clusters {
		err = errors.Join(err, cluster.Close())
	}
	for _, hook := range d.webhooks {
		err = errors.Join(err, hook.Close())
	}
	return err
}
