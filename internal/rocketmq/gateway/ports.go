package gateway

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"math"
	"net"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/delayd/delayd/internal/rocketmq/protocol"
)

// Slot n's port is firstPortDistance + n*portStride above the name server's. The stride leaves room
// for the VIP port, and for a second node on the same host whose name server's port is the next one.
const (
	firstPortDistance = 100
	portStride        = 4
	// vipDistance is how far below a broker's port Java's "VIP channel" sends.
	vipDistance = 2
	// maxPorts bounds the brokers' servers that one node knows.
	maxPorts = 1024
)

var errNoSlot = errors.New("its slot could not be read from Redis")

// A port stands for one server of a broker: a name and an id, whose address may change.
type port struct {
	broker string
	id     int64
	target atomic.Pointer[target]

	// These are guarded by ports.mu. The number is zero until the port is open.
	number    int
	fixed     bool
	problem   error
	listeners []net.Listener
}

// A target is a real server's address. current ends when another takes its place.
type target struct {
	addr    string
	current context.Context
	replace context.CancelFunc
}

// ports opens the brokers' ports, and keeps them open even when a broker leaves the name server,
// since clients keep their routes for a while.
type ports struct {
	base netip.AddrPort
	// mayMove allows any free port in place of a slot's. A load balancer would know nothing of it.
	mayMove bool
	store   Slots
	logger  *slog.Logger
	// opening is held while a port is opened, which may wait for Redis. Open ports never need it.
	opening sync.Mutex
	slots   map[string]int

	mu     sync.Mutex
	byName map[string]*port
	serve  func(*port, net.Listener)
	closed bool
}

func newPorts(base netip.AddrPort, mayMove bool, opts Options) *ports {
	return &ports{
		base: base, mayMove: mayMove, store: opts.Slots, logger: opts.Logger,
		slots: map[string]int{}, byName: map[string]*port{},
	}
}

// slotName is stored in Redis, so it must never change.
func slotName(e protocol.Endpoint) string { return e.Broker + "/" + protocol.Decimal(e.ID) }

// loadSlots reads the slots given out so far, so that a broker can come back while Redis is away.
func (ps *ports) loadSlots(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, slotTimeout)
	defer cancel()
	known, _ := ps.store.Slots(ctx) // Without them, each is asked for when it is needed.
	maps.Copy(ps.slots, known)
}

// update opens the servers' ports. It goes by name, so that a Redis that has lost the slots gives
// the same cluster the same ones again.
func (ps *ports) update(ctx context.Context, endpoints []protocol.Endpoint) {
	slices.SortStableFunc(endpoints, func(a, b protocol.Endpoint) int {
		return cmp.Or(cmp.Compare(a.Broker, b.Broker), cmp.Compare(a.ID, b.ID))
	})
	ctx, cancel := context.WithTimeout(ctx, slotTimeout)
	defer cancel()
	for _, e := range endpoints {
		_, _ = ps.open(ctx, e, false) // It logs and keeps its failures.
	}
}

// portFor returns the port that stands for a server, and points that port at the server's address.
func (ps *ports) portFor(ctx context.Context, e protocol.Endpoint) (int, error) {
	return ps.open(ctx, e, true)
}

// open settles for a port without a slot only if a client waits, since Redis may be just slow.
func (ps *ports) open(ctx context.Context, e protocol.Endpoint, clientWaits bool) (int, error) {
	p, number, err := ps.aim(e)
	if err != nil || number != 0 {
		return number, err
	}
	ps.opening.Lock()
	defer ps.opening.Unlock()
	if _, number, _ := ps.aim(e); number != 0 {
		return number, nil
	}
	listeners, problem := ps.listenAtSlot(ctx, slotName(e))
	if problem != nil && ps.mayMove {
		if errors.Is(problem, errNoSlot) && !clientWaits {
			return 0, problem
		}
		listeners = ps.listenAnywhere()
	}
	return ps.adopt(p, listeners, problem)
}

// aim finds or adds a server's entry, and disconnects its clients if its address has changed.
func (ps *ports) aim(e protocol.Endpoint) (p *port, number int, err error) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	if p = ps.byName[slotName(e)]; p == nil {
		if len(ps.byName) >= maxPorts {
			return nil, 0, fmt.Errorf("the cluster has had more than %d masters and slaves; restart this node", maxPorts)
		}
		p = &port{broker: e.Broker, id: e.ID}
		ps.byName[slotName(e)] = p
	}
	if old := p.target.Load(); old == nil || old.addr != e.Addr {
		current, replace := context.WithCancel(context.Background())
		p.target.Store(&target{e.Addr, current, replace})
		if old != nil {
			ps.logger.Info("a broker has moved", "broker", e.Broker, "id", e.ID, "from", old.addr, "to", e.Addr)
			old.replace()
		}
	}
	return p, p.number, nil
}

func (ps *ports) listenAtSlot(ctx context.Context, name string) ([]net.Listener, error) {
	slot, known := ps.slots[name]
	if !known {
		var err error
		if slot, err = ps.store.Slot(ctx, name); err != nil {
			return nil, fmt.Errorf("%w: %w", errNoSlot, err)
		}
		ps.slots[name] = slot
	}
	number := int(ps.base.Port()) + firstPortDistance + slot*portStride
	if number > math.MaxUint16 {
		return nil, fmt.Errorf("its port would be %d; give --gateway-listen a lower one", number)
	}
	listeners, err := ps.listen(number)
	if err != nil {
		return nil, fmt.Errorf("%w; free that port, or move --gateway-listen", err)
	}
	return listeners, nil
}

// listenAnywhere opens a free pair of ports, or returns nil.
func (ps *ports) listenAnywhere() []net.Listener {
	const tries = 20
	for range tries {
		if listeners, err := ps.listen(0); err == nil {
			return listeners
		}
	}
	return nil
}

// listen opens a port, and then its VIP port.
func (ps *ports) listen(number int) ([]net.Listener, error) {
	listen := func(number int) (net.Listener, error) {
		return net.Listen("tcp", netip.AddrPortFrom(ps.base.Addr(), uint16(number)).String())
	}
	main, err := listen(number)
	if err != nil {
		return nil, err
	}
	vip, err := listen(int(addrPort(main.Addr()).Port()) - vipDistance)
	if err != nil {
		_ = main.Close()
		return nil, err
	}
	return []net.Listener{main, vip}, nil
}

// adopt records an attempt to open a port. problem is why the slot's own port could not be had.
func (ps *ports) adopt(p *port, listeners []net.Listener, problem error) (int, error) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	logger := ps.logger.With("broker", p.broker, "id", p.id)
	switch {
	case ps.closed:
		closeAll(listeners)
		return 0, errors.New(stoppingReason)
	case listeners == nil:
		if p.problem == nil {
			logger.Error("the gateway has no port for a broker, so its topics' routes are refused", "err", problem)
		}
		p.problem = problem
		return 0, fmt.Errorf("the broker %s has no port: %w", p.broker, problem)
	}
	p.listeners, p.number, p.fixed, p.problem = listeners, int(addrPort(listeners[0].Addr()).Port()), problem == nil, problem
	if p.fixed {
		logger.Info("the gateway serves a broker", "port", p.number)
	} else {
		logger.Warn("the gateway serves a broker on a port that a restart will change", "port", p.number, "err", problem)
	}
	ps.start(p)
	return p.number, nil
}

// serveWith calls serve for each listener, now and whenever one is opened. serve must not block.
func (ps *ports) serveWith(serve func(*port, net.Listener)) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	ps.serve = serve
	for _, p := range ps.byName {
		ps.start(p)
	}
}

func (ps *ports) start(p *port) {
	for _, listener := range p.listeners {
		if ps.serve != nil {
			ps.serve(p, listener)
		}
	}
}

// close stops accepting. It leaves the connections alone.
func (ps *ports) close() {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	ps.closed = true
	for _, p := range ps.byName {
		closeAll(p.listeners)
	}
}

func closeAll(listeners []net.Listener) {
	for _, listener := range listeners {
		_ = listener.Close()
	}
}

func (ps *ports) list() []Port {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	list := make([]Port, 0, len(ps.byName))
	for _, name := range slices.Sorted(maps.Keys(ps.byName)) {
		p := ps.byName[name]
		list = append(list, Port{p.broker, p.id, p.target.Load().addr, p.number, p.fixed, errorText(p.problem)})
	}
	return list
}

func errorText(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}
