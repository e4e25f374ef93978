package gateway

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/rocketmq/gateway/guard"
	"github.com/delayd/delayd/internal/rocketmq/gateway/park"
	"github.com/delayd/delayd/internal/rocketmq/protocol"
	"github.com/delayd/delayd/internal/rocketmq/server"
)

// A fakeNameServer gives every topic but "missing" a route to all of its brokers.
type fakeNameServer struct {
	addr   string
	stop   func()
	frozen atomic.Bool

	mu      sync.Mutex
	brokers map[string]string
	codes   []int
}

func startNameServer(t *testing.T, brokers map[string]string) *fakeNameServer {
	listener := listen(t, "127.0.0.1:0")
	n := &fakeNameServer{addr: listener.Addr().String(), brokers: map[string]string{}}
	maps.Copy(n.brokers, brokers)
	n.stop = background(t, func(ctx context.Context) error { return server.Server{Handle: n.handle}.Serve(ctx, listener) })
	return n
}

func (n *fakeNameServer) register(name, addr string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.brokers[name] = addr
}

func (n *fakeNameServer) hasSeen(code int) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	return slices.Contains(n.codes, code)
}

func (n *fakeNameServer) handle(_ context.Context, _ *server.Conn, request *protocol.Frame) *protocol.Frame {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.codes = append(n.codes, request.Code)
	var entries, named []string
	for _, name := range slices.Sorted(maps.Keys(n.brokers)) {
		entry := fmt.Sprintf(`{"brokerAddrs":{0:%q},"brokerName":%q}`, n.brokers[name], name)
		entries, named = append(entries, entry), append(named, fmt.Sprintf("%q:%s", name, entry))
	}
	switch {
	case n.frozen.Load():
		return nil
	case request.Code == protocol.RequestBrokers:
		return &protocol.Frame{Body: []byte(`{"brokerAddrTable":{` + strings.Join(named, ",") + `}}`)}
	case request.Code != protocol.RequestRoute:
		return &protocol.Frame{}
	case request.Fields["topic"] == "missing" || len(entries) == 0:
		return &protocol.Frame{Code: protocol.CodeNoTopic, Remark: "no route"}
	}
	return &protocol.Frame{Body: []byte(`{"brokerDatas":[` + strings.Join(entries, ",") + `]}`)}
}

// A fakeGuard gives the test the broker's end of each connection, whatever the broker's address.
type fakeGuard struct {
	down    atomic.Bool
	dialled chan dialled
}

type dialled struct {
	peer guard.Peer
	conn net.Conn
}

func (g *fakeGuard) Dial(_ context.Context, peer guard.Peer) (net.Conn, error) {
	if g.down.Load() {
		return nil, errors.New("connection refused")
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	defer listener.Close()
	near, err := net.Dial("tcp", listener.Addr().String())
	if err != nil {
		return nil, err
	}
	far, err := listener.Accept()
	g.dialled <- dialled{peer, far}
	return near, err
}

// A fakeParker answers each request with its body as the remark, and declines the body "decline".
type fakeParker struct {
	// gate, if set, makes each batch wait for a value or for its closing.
	gate chan struct{}
	// takes is for tests with a fake clock.
	takes time.Duration

	mu      sync.Mutex
	taken   map[*park.Request]string
	batches [][]string
}

func (p *fakeParker) Take(frame *protocol.Frame) *park.Request {
	p.mu.Lock()
	defer p.mu.Unlock()
	request := new(park.Request)
	p.taken[request] = string(frame.Body)
	return request
}

func (p *fakeParker) Answer(ctx context.Context, _ guard.Peer, requests []*park.Request) []*protocol.Frame {
	p.mu.Lock()
	bodies, answers := make([]string, len(requests)), make([]*protocol.Frame, len(requests))
	for i, request := range requests {
		if bodies[i] = p.taken[request]; bodies[i] != "decline" {
			answers[i] = &protocol.Frame{Remark: bodies[i]}
		}
	}
	p.batches = append(p.batches, bodies)
	p.mu.Unlock()
	time.Sleep(p.takes)
	if p.gate != nil {
		select {
		case <-p.gate:
		case <-ctx.Done():
		}
	}
	return answers
}

func (p *fakeParker) awaitBatches(t *testing.T, count int) (batches [][]string) {
	require.Eventually(t, func() bool {
		p.mu.Lock()
		defer p.mu.Unlock()
		batches = slices.Clone(p.batches)
		return len(batches) >= count
	}, patience, tick)
	return batches
}

type fakeSlots struct {
	down atomic.Bool

	mu    sync.Mutex
	names []string
}

var errRedisDown = errors.New("no connection to Redis")

func (s *fakeSlots) Slot(_ context.Context, name string) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.down.Load() {
		return 0, errRedisDown
	}
	if !slices.Contains(s.names, name) {
		s.names = append(s.names, name)
	}
	return slices.Index(s.names, name), nil
}

func (s *fakeSlots) Slots(context.Context) (map[string]int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.down.Load() {
		return nil, errRedisDown
	}
	slots := map[string]int{}
	for slot, name := range s.names {
		slots[name] = slot
	}
	return slots, nil
}
