package gateway

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/delayd/delayd/internal/rocketmq/protocol"
	"github.com/delayd/delayd/internal/rocketmq/remoting"
)

var errGateway = errors.New("it is a delayd gateway")

// nameServers knows the real name servers, and which of them is best to ask.
type nameServers struct {
	dialer  remoting.Dialer
	logger  *slog.Logger
	servers []*nameServer
	// localIP is this host's address on its last connection to one of them.
	localIP atomic.Pointer[netip.Addr]

	mu sync.Mutex
	// everAnswered says that a real name server has answered a survey.
	everAnswered bool
}

type nameServer struct {
	addr string
	// link is the survey's own.
	link *link

	// What the last survey found, guarded by nameServers.mu.
	problem   error
	endpoints []protocol.Endpoint
}

func newNameServers(opts Options) *nameServers {
	n := &nameServers{dialer: opts.Dialer, logger: opts.Logger}
	for _, addr := range opts.NameServers {
		n.servers = append(n.servers, &nameServer{addr: addr})
	}
	return n
}

// call asks one name server, over the link that the caller keeps. It dials if that is nil, leads
// elsewhere or has gone stale.
func (n *nameServers) call(ctx context.Context, kept **link, addr string, request protocol.RawFrame) (protocol.RawFrame, error) {
	if l := *kept; l != nil && l.addr == addr {
		response, err := l.call(ctx, request)
		if err == nil {
			return response, nil
		}
	}
	(*kept).close()
	*kept = nil
	if ctx.Err() != nil {
		return nil, errNoAnswer
	}
	l, err := dialLink(ctx, n.dialer, addr)
	if err != nil {
		return nil, err
	}
	if l.isGateway {
		l.close()
		return nil, errGateway
	}
	if ip := addrPort(l.conn.LocalAddr()).Addr(); ip.IsValid() {
		n.localIP.Store(&ip)
	}
	response, err := l.call(ctx, request)
	if err != nil {
		l.close()
		return nil, err
	}
	*kept = l
	return response, nil
}

// ask passes a client's request to the best name server that answers it.
func (n *nameServers) ask(ctx context.Context, kept **link, request protocol.RawFrame) (response protocol.RawFrame, err error) {
	ranked := n.ranked()
	for i, server := range ranked {
		last, timeout := i == len(ranked)-1, failoverTimeout
		if last {
			timeout = lookupTimeout
		}
		asking, cancel := context.WithTimeout(ctx, timeout)
		answer, failed := n.call(asking, kept, server.addr, request)
		cancel()
		switch {
		case failed != nil:
			err = fmt.Errorf("no RocketMQ name server answers; %s: %w", server.addr, failed)
		case answer == nil || !isBusy(answer.Envelope().Code):
			return answer, nil
		default:
			response = answer // It stands if no other does better.
		}
	}
	if response != nil {
		return response, nil
	}
	return nil, err
}

// isBusy reports whether a name server is overloaded, or has only just started.
func isBusy(code int) bool { return code == protocol.CodeSystemError || code == protocol.CodeBusy }

// tellAll passes an admin tool's change to every name server. It returns the first failure, if there
// is one, so that the tool's user knows to repeat the change.
func (n *nameServers) tellAll(ctx context.Context, request protocol.RawFrame) (protocol.RawFrame, error) {
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	responses, errs := make([]protocol.RawFrame, len(n.servers)), make([]error, len(n.servers))
	var calls sync.WaitGroup
	for i, server := range n.servers {
		calls.Go(func() {
			var l *link
			responses[i], errs[i] = n.call(ctx, &l, server.addr, request)
			l.close()
		})
	}
	calls.Wait()
	for i, response := range responses {
		if errs[i] != nil {
			return nil, fmt.Errorf("the name server %s has not taken the change: %w", n.servers[i].addr, errs[i])
		}
		if response != nil && response.Envelope().Code != protocol.CodeSuccess {
			return response, nil
		}
	}
	return responses[0], nil
}

// ranked puts first the name servers that answer, and of those the ones that know the most brokers.
// One that has just restarted knows none, and would tell clients that their topics don't exist.
func (n *nameServers) ranked() []*nameServer {
	n.mu.Lock()
	defer n.mu.Unlock()
	score := func(s *nameServer) int {
		if s.problem != nil {
			return -1
		}
		return len(s.endpoints)
	}
	return slices.SortedStableFunc(slices.Values(n.servers), func(a, b *nameServer) int { return cmp.Compare(score(b), score(a)) })
}

// survey asks every name server for its brokers, and returns those of the best. It must not be
// called concurrently.
func (n *nameServers) survey(ctx context.Context) []protocol.Endpoint {
	asking, cancel := context.WithTimeout(ctx, surveyInterval)
	defer cancel()
	var calls sync.WaitGroup
	for _, server := range n.servers {
		calls.Go(func() {
			var endpoints []protocol.Endpoint
			response, err := n.call(asking, &server.link, server.addr, (&protocol.Frame{Code: protocol.RequestBrokers}).Append(nil))
			if err == nil {
				// RocketMQ's proxy lists no brokers. Their ports are then opened as routes name them.
				endpoints, _ = protocol.Endpoints(response.Body())
			}
			if ctx.Err() == nil {
				n.record(server, endpoints, err)
			}
		})
	}
	calls.Wait()
	return slices.Clone(n.ranked()[0].endpoints)
}

func (n *nameServers) record(server *nameServer, endpoints []protocol.Endpoint, problem error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	switch {
	case problem != nil && server.problem == nil:
		n.logger.Warn("the gateway can't use a name server", "addr", server.addr, "err", problem)
	case problem == nil && server.problem != nil:
		n.logger.Info("the gateway can use a name server again", "addr", server.addr)
	}
	server.endpoints, server.problem = endpoints, problem
	n.everAnswered = n.everAnswered || problem == nil
}

// loop returns an error if the node was given a gateway in place of a name server. If an address
// becomes a gateway's only later, as when a DNS name is moved, the node goes on with what it knows.
func (n *nameServers) loop() error {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, server := range n.servers {
		if errors.Is(server.problem, errGateway) && !n.everAnswered {
			return fmt.Errorf("--rocketmq names %s, but %w; name RocketMQ's own name server there, and give the gateway's address only to clients",
				server.addr, errGateway)
		}
	}
	return nil
}

func (n *nameServers) list() []NameServer {
	n.mu.Lock()
	defer n.mu.Unlock()
	list := make([]NameServer, len(n.servers))
	for i, server := range n.servers {
		list[i] = NameServer{server.addr, errorText(server.problem)}
	}
	return list
}

// close must not be called during a survey.
func (n *nameServers) close() {
	for _, server := range n.servers {
		server.link.close()
	}
}
