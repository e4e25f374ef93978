//go:build integration

package faults_test

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/delayd/delayd/integration/internal/faults"
	"github.com/delayd/delayd/internal/rocketmq/protocol"
	"github.com/delayd/delayd/internal/rocketmq/remoting"
)

// routeLifetime is far below a real client's 30 s, as a round's faults are closer together than real ones.
const routeLifetime = time.Second

var errLeft = errors.New("the node's clients have left it")

// producer is a RocketMQ client whose name server is one node's gateway. It makes one try at a
// time, because the history needs the outcome of each, which RocketMQ's own clients hide.
type producer struct {
	nameServer string
	dialer     remoting.Dialer

	mu sync.Mutex
	// clients are by address. The map is nil while the producer has left.
	clients map[string]*remoting.Client
	routes  map[string]route
}

type route struct {
	brokers []protocol.Broker
	askedAt time.Time
}

// join lets the producer connect, at first or after [producer.leave].
func (p *producer) join() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.clients, p.routes = map[string]*remoting.Client{}, map[string]route{}
}

// leave closes the producer's connections, and fails its calls until it joins again.
func (p *producer) leave() {
	p.mu.Lock()
	clients := p.clients
	p.clients = nil
	p.mu.Unlock()
	for _, client := range clients {
		client.Close()
	}
}

func (p *producer) call(ctx context.Context, addr string, request *protocol.Frame) (*protocol.Frame, error) {
	p.mu.Lock()
	client := p.clients[addr]
	if client == nil && p.clients != nil {
		client = p.dialer.NewClient(addr)
		p.clients[addr] = client
	}
	p.mu.Unlock()
	if client == nil {
		return nil, errLeft
	}
	return client.Call(ctx, request)
}

func (p *producer) route(ctx context.Context, topic string) ([]protocol.Broker, error) {
	p.mu.Lock()
	known := p.routes[topic]
	p.mu.Unlock()
	if time.Since(known.askedAt) < routeLifetime {
		return known.brokers, nil
	}
	response, err := p.call(ctx, p.nameServer, &protocol.Frame{Code: protocol.RequestRoute, Fields: protocol.Fields{"topic": topic}})
	if err != nil {
		return nil, err
	}
	if response.Code != protocol.CodeSuccess {
		return nil, fmt.Errorf("no route: code %d: %s", response.Code, response.Remark)
	}
	brokers, err := protocol.DecodeRoute(response.Body)
	if err != nil {
		return nil, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.routes[topic] = route{brokers, time.Now()}
	return brokers, nil
}

// find returns the queue to use, and its broker's address. If the route lacks the wanted queue's
// broker, any other will do, unless the caller insists.
func (p *producer) find(ctx context.Context, topic string, want faults.Queue, insist bool) (_ faults.Queue, addr string, err error) {
	brokers, err := p.route(ctx, topic)
	if err != nil {
		return want, "", err
	}
	for _, b := range brokers {
		if b.Name == want.Broker {
			return want, b.Master, nil
		}
	}
	if insist || len(brokers) == 0 {
		return want, "", fmt.Errorf("the route lacks %s", want.Broker)
	}
	return faults.Queue{Broker: brokers[0].Name, ID: want.ID}, brokers[0].Master, nil
}
