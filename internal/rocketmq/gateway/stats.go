package gateway

import (
	"log/slog"
	"net"
	"net/netip"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
)

// A Refusal is a reason for which a client's connection is not served.
type Refusal string

// The refusals, by their labels in the metrics.
const (
	RefusedLimit     Refusal = "limit"     // [MaxConnections] are open.
	RefusedTLS       Refusal = "tls"       // The handshake failed, or only one side wants TLS.
	RefusedBadFrame  Refusal = "bad_frame" // The client does not speak RocketMQ's protocol.
	RefusedNoBroker  Refusal = "no_broker" // The real broker could not be dialled.
	RefusedNotClient Refusal = "broker"    // A broker took the gateway for its name server.
)

// Refusals lists every [Refusal].
func Refusals() []Refusal {
	return []Refusal{RefusedLimit, RefusedTLS, RefusedBadFrame, RefusedNoBroker, RefusedNotClient}
}

// Stats describes a gateway at one moment. The counts are since it started.
type Stats struct {
	// PeerAddr is where the other nodes reach this one's name-server port.
	PeerAddr    string
	Connections int
	Refused     map[Refusal]uint64
	// Passed counts the clients' frames that went on to a broker.
	Passed uint64
	// Shed counts the requests for the parker that found its queue full, and were told to try again.
	Shed        uint64
	Ports       []Port
	NameServers []NameServer
	Stopping    bool
}

// Port describes the port that stands for one server of a broker.
type Port struct {
	Broker     string
	ID         int64
	BrokerAddr string
	// Port is zero if none could be opened.
	Port int
	// Fixed says that Port is at its slot's place, and so the same on every node and after a restart.
	Fixed bool
	// Problem says why it is not.
	Problem string
}

// NameServer describes a real name server. Problem is empty if it answered when it was last asked.
type NameServer struct{ Addr, Problem string }

// NameServerUp reports whether any real name server answers.
func (s Stats) NameServerUp() bool {
	return slices.ContainsFunc(s.NameServers, func(n NameServer) bool { return n.Problem == "" })
}

// Stats is safe to call at any time, and waits for no server.
func (g *Gateway) Stats() Stats {
	stats := Stats{
		PeerAddr:    g.peerAddr().String(),
		Connections: int(g.counters.connections.Load()),
		Refused:     make(map[Refusal]uint64, len(g.counters.refused)),
		Passed:      g.counters.passed.Load(),
		Shed:        g.counters.shed.Load(),
		Ports:       g.ports.list(),
		NameServers: g.upstream.list(),
		Stopping:    g.stop.begun.Load(),
	}
	for reason, event := range g.counters.refused {
		stats.Refused[reason] = event.Load()
	}
	return stats
}

// peerAddr picks one address of a gateway that listens on all of them. It prefers one that a client
// has reached, since a stopping peer sends its own clients there.
func (g *Gateway) peerAddr() netip.AddrPort {
	own := addrPort(g.Addr())
	if !own.Addr().IsUnspecified() {
		return own
	}
	for _, ip := range []*netip.Addr{g.counters.reachedAt.Load(), g.upstream.localIP.Load()} {
		if ip != nil && !ip.IsLoopback() {
			return netip.AddrPortFrom(*ip, own.Port())
		}
	}
	addrs, _ := net.InterfaceAddrs() // With none, only loopback is left.
	for _, addr := range addrs {
		if prefix, err := netip.ParsePrefix(addr.String()); err == nil && prefix.Addr().IsGlobalUnicast() {
			return netip.AddrPortFrom(prefix.Addr(), own.Port())
		}
	}
	return netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, 1}), own.Port())
}

// An event is counted each time, and logged now and then, since clients repeat what they do.
type event struct {
	atomic.Uint64
	log rate.Sometimes
}

const logInterval = 10 * time.Second

func newEvent() *event { return &event{log: rate.Sometimes{Interval: logInterval}} }

func (e *event) note(log func()) {
	e.Add(1)
	e.log.Do(log)
}

type counters struct {
	logger      *slog.Logger
	connections atomic.Int64
	passed      atomic.Uint64
	shed        *event
	refused     map[Refusal]*event
	// reachedAt is the address at which a client on another host last reached this node.
	reachedAt atomic.Pointer[netip.Addr]
}

func newCounters(logger *slog.Logger) *counters {
	c := &counters{logger: logger, shed: newEvent(), refused: map[Refusal]*event{}}
	for _, reason := range Refusals() {
		c.refused[reason] = newEvent()
	}
	return c
}

func (c *counters) refuse(reason Refusal, client net.Addr, err error) {
	c.refused[reason].note(func() {
		c.logger.Warn("the gateway refused a client", "client", client.String(), "reason", reason, "err", err)
	})
}
