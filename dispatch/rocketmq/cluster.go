package rocketmq

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/delayd/delayd/internal/rocketmq/remoting"
)

// DefaultTimeout is the default of [ClusterOptions.Timeout].
const DefaultTimeout = 5 * time.Second

// redialAfter keeps thousands of topics from each dialling a server that is down.
const redialAfter = 250 * time.Millisecond

var errClosed = errors.New("the RocketMQ cluster is closed")

// ClusterOptions configure a [Cluster].
type ClusterOptions struct {
	// Name tells clusters apart. Where several share a topic, it also decides
	// which order keys this one gets, so a new name moves keys.
	Name string
	// NameServers are written as host:port, or as http://host:port like rocketmq-client-go's. An item may be
	// a list such as Java's, a:9876;b:9876. A RocketMQ 5 proxy's address will do too. One is required.
	NameServers []string
	// AccessKey and SecretKey sign each request, for brokers with an ACL. While a
	// broker rejects them it counts as unavailable, so its messages wait.
	AccessKey, SecretKey string
	// TLS, if set, is for the name servers and the brokers alike. A broker's
	// certificate must name the address that it registers, which is mostly an IP address.
	TLS *tls.Config
	// Room is the machine room of the brokers that have none of their own.
	Room string
	// Timeout bounds one request to a broker. Zero means [DefaultTimeout].
	Timeout time.Duration
	// Logger may be nil, for no logs.
	Logger *slog.Logger
}

// Cluster is the connections to one RocketMQ cluster, and the health of its
// brokers. Any number of destinations can share it.
type Cluster struct {
	name, room       string
	timeout          time.Duration
	log              *slog.Logger
	dialer           remoting.Dialer
	nameServers      *remoting.NameServers
	queueChanges     atomic.Uint64
	nameServerLostAt atomic.Pointer[time.Time]
	// These limit the extra route lookups: for topics with a failing broker, and by [route.watch].
	failingLookups, watchLookups *rate.Limiter

	ctx    context.Context
	cancel context.CancelFunc
	// requests are sends, which Close lets finish. background is lookups and probes, which it cancels.
	requests, background sync.WaitGroup

	mu      sync.Mutex
	closed  bool
	brokers map[string]*broker
	// absent has, for Stats, the brokers that have left each route and that its keys still wait for.
	absent map[*route][]string
}

// NewCluster checks the options. It connects to nothing until the first send.
func NewCluster(options ClusterOptions) (*Cluster, error) {
	if options.Timeout < 0 {
		return nil, fmt.Errorf("the RocketMQ timeout %s is negative; leave it out for %s", options.Timeout, DefaultTimeout)
	}
	if (options.AccessKey == "") != (options.SecretKey == "") {
		return nil, errors.New("RocketMQ's AccessKey and SecretKey go together; give both")
	}
	c := &Cluster{
		dialer: remoting.Dialer{Credentials: remoting.Credentials{AccessKey: options.AccessKey, SecretKey: options.SecretKey}, TLS: options.TLS},
		name:   options.Name, room: options.Room, timeout: cmp.Or(options.Timeout, DefaultTimeout),
		log: cmp.Or(options.Logger, slog.New(slog.DiscardHandler)), brokers: map[string]*broker{}, absent: map[*route][]string{},
	}
	c.dialer.RedialAfter = redialAfter
	c.failingLookups = rate.NewLimiter(extraLookupsPerSecond, extraLookupsPerSecond)
	c.watchLookups = rate.NewLimiter(extraLookupsPerSecond, extraLookupsPerSecond)
	watching := c.dialer
	watching.Lost = c.nameServerLost
	var err error
	c.nameServers, err = watching.NewNameServers(options.NameServers)
	if err != nil {
		return nil, err
	}
	if options.Name != "" {
		c.log = c.log.With("cluster", options.Name)
	}
	c.ctx, c.cancel = context.WithCancel(context.Background())
	return c, nil
}

// Stats is what this process has seen of a cluster.
type Stats struct {
	// Brokers are those of the topics that this process has sent to, sorted by name.
	Brokers []BrokerStats
	// QueueChanges counts the changes to a topic's queues that moved its order keys.
	QueueChanges uint64
}

// BrokerStats is what this process has seen of a broker.
type BrokerStats struct {
	Name string
	// Up is false from a request that got no answer until a probe gets one, and while the broker is
	// absent from a topic's route and its keys wait for it.
	Up bool
	// Failures counts the requests that failed through no fault of their messages.
	Failures uint64
}

// Stats returns a snapshot. It makes no request.
func (c *Cluster) Stats() Stats {
	stats := Stats{QueueChanges: c.queueChanges.Load()}
	brokers := map[string]BrokerStats{}
	for _, broker := range c.allBrokers() {
		brokers[broker.name] = broker.stats()
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, name := range slices.Concat(slices.Collect(maps.Values(c.absent))...) {
		brokers[name] = BrokerStats{Name: name, Failures: brokers[name].Failures}
	}
	stats.Brokers = slices.SortedFunc(maps.Values(brokers), func(a, b BrokerStats) int { return strings.Compare(a.Name, b.Name) })
	return stats
}

func (c *Cluster) noteAbsent(r *route, brokers []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.absent[r] = brokers
	if brokers == nil {
		delete(c.absent, r)
	}
}

func (c *Cluster) nameServerLost() { c.nameServerLostAt.Store(new(time.Now())) }

// mayLackBrokers reports whether a name server may have just restarted, and so not know every broker.
func (c *Cluster) mayLackBrokers() bool {
	lostAt := c.nameServerLostAt.Load()
	return lostAt != nil && time.Since(*lostAt) < registrationWindow
}

// Close waits for the requests in flight, disconnects, and returns nil once the
// cluster's goroutines have ended. Later sends find the cluster unavailable.
func (c *Cluster) Close() error {
	c.mu.Lock()
	c.closed = true
	c.mu.Unlock()
	c.requests.Wait()
	c.cancel()
	c.background.Wait()
	c.nameServers.Close()
	for _, broker := range c.allBrokers() {
		broker.connection().Close()
	}
	return nil
}

// track adds one to the group, unless the cluster is closed.
func (c *Cluster) track(group *sync.WaitGroup) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.closed {
		group.Add(1)
	}
	return !c.closed
}

// goBackground starts work in a goroutine, unless the cluster is closed, and reports whether it did.
func (c *Cluster) goBackground(work func(context.Context)) bool {
	if !c.track(&c.background) {
		return false
	}
	go func() {
		defer c.background.Done()
		work(c.ctx)
	}()
	return true
}

// broker returns the named broker, whose master a name server has just placed at addr.
func (c *Cluster) broker(name, addr string) *broker {
	c.mu.Lock()
	b := c.brokers[name]
	if b == nil {
		b = &broker{cluster: c, name: name, client: c.dialer.NewClient(addr)}
		c.brokers[name] = b
	}
	c.mu.Unlock()
	b.moveTo(addr)
	return b
}

func (c *Cluster) allBrokers() []*broker {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Collect(maps.Values(c.brokers))
}

// qualify puts the cluster's name before a broker's or a topic's, to make it unique among clusters.
func (c *Cluster) qualify(name string) string {
	if c.name == "" {
		return name
	}
	return c.name + "/" + name
}
