// Package guard keeps the gateway from being a way round a broker's ACL.
//
// A send that the gateway parks never reaches a broker, so the guard checks it in two steps. It
// verifies the request's signature itself. Then it asks the broker whether that client may publish
// to the topic, with a dry run: a send, signed as the client, that the broker authorises and then
// refuses unstored. So no policy is copied, and the broker's own refusal goes to the client.
//
// Requests that are passed on do meet the broker's check, but come from the gateway's address. So the
// guard also opens each client's connection to a broker, and sees to it that this address gives the
// client no rights.
//
// A broker's answers are kept for at most [MaxAge]. Without a recent one, the guard refuses.
package guard

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"maps"
	"net"
	"net/netip"
	"time"

	"golang.org/x/time/rate"

	"github.com/delayd/delayd/internal/rocketmq/remoting"
)

// Peer says who asks, at which of the gateway's ports, and of which real broker.
type Peer struct {
	Client, Local      netip.AddrPort
	Broker, BrokerAddr string
}

// Options configure a [Guard].
type Options struct {
	NameServers []string
	// Dialer has delayd's own login to the cluster, and its TLS settings.
	Dialer remoting.Dialer
	// Users are clients' secrets, by access key. They are needed only where delayd's user may not
	// read them from the brokers.
	Users map[string]string
	// RequireACL refuses to serve a broker that takes requests from anyone.
	RequireACL bool
	// Delivers reports whether delayd delivers the topic to this cluster, and so must be able to
	// publish to it there. Nil means every topic.
	Delivers func(topic string) bool
	Logger   *slog.Logger
}

// Guard checks the clients of one cluster. It is safe for concurrent use.
type Guard struct {
	options     Options
	nameServers *remoting.NameServers
	tasks       *tasks

	clients *table[route, *remoting.Client]
	budgets *table[caller, *rate.Limiter]

	surveys    *cache[string, *survey]
	secrets    *cache[string, secrets]
	whitelist  *cache[account, error] // what is wrong with an account, if anything
	rights     *cache[permission, refusal]
	deliveries *cache[brokerTopic, refusal]
}

// New checks the options. It connects to nothing.
func New(options Options) (*Guard, error) {
	nameServers, err := options.Dialer.NewNameServers(options.NameServers)
	if err != nil {
		return nil, err
	}
	for key, secret := range options.Users {
		if key == "" || secret == "" {
			return nil, errors.New("each of gateway-users needs both an access-key and a secret-key")
		}
	}
	options.Users = maps.Clone(options.Users)
	options.Logger = cmp.Or(options.Logger, slog.New(slog.DiscardHandler))
	tasks := newTasks()
	return &Guard{
		options: options, nameServers: nameServers, tasks: tasks,
		clients:    newTable[route](maxConnections, (*remoting.Client).Close),
		budgets:    newTable[caller, *rate.Limiter](maxAnswers, nil),
		surveys:    newCache[string, *survey](tasks),
		secrets:    newCache[string, secrets](tasks),
		whitelist:  newCache[account, error](tasks),
		rights:     newCache[permission, refusal](tasks),
		deliveries: newCache[brokerTopic, refusal](tasks),
	}, nil
}

// Close fails the checks in progress and disconnects. Connections from [Guard.Dial] stay open.
func (g *Guard) Close() {
	g.tasks.stop()
	g.nameServers.Close()
	for _, client := range g.clients.values() {
		client.Close()
	}
}

// Dial opens a client's connection to a broker. It fails, with the fix, if the client could get
// round the broker's ACL by it. The caller must write nothing but frames to the connection, and close
// it if a write fails.
func (g *Guard) Dial(ctx context.Context, peer Peer) (net.Conn, error) {
	// The survey decides how the connection is treated for its whole life. So it must be too recent to
	// date from before a restart of the broker, which is what switches an ACL on.
	s, err := g.served(ctx, peer, retryAfter)
	if err != nil {
		return nil, err
	}
	dialer := g.options.Dialer
	if s.takesProxyLine {
		dialer.OnBehalfOf = peer.Client
	}
	conn, err := dialer.Connect(ctx, peer.BrokerAddr)
	if err != nil || !s.trustsOurAddress() {
		return conn, err
	}
	return &screenedConn{Conn: conn, admit: func(accessKey string) error {
		return g.admit(g.tasks.ctx, peer, accessKey)
	}}, nil
}

// served returns a survey of the peer's broker that is no older than maxAge, or an error if the
// broker must not be served.
func (g *Guard) served(ctx context.Context, peer Peer, maxAge time.Duration) (*survey, error) {
	s, err := g.survey(ctx, peer, maxAge)
	if err != nil {
		return nil, err
	}
	return s, s.unsafe
}
