package rocketmq_test

import (
	"cmp"
	"context"
	"encoding/json"
	"sync"
	"testing"

	"github.com/delayd/delayd/internal/rocketmq/protocol"
	"github.com/delayd/delayd/internal/rocketmq/server"
)

// fakeNameServer routes topics to any brokers, which the in-memory broker's own can't.
type fakeNameServer struct {
	addr string

	mu     sync.Mutex
	routes map[string][]placement
	asked  map[string]int
	// unanswered is a topic whose lookups hang.
	unanswered string
	conns      map[*server.Conn]bool
}

// placement is one broker of a topic, with one queue unless it says otherwise.
type placement struct {
	broker, addr string
	queues       int
	readOnly     bool
	// logical are the queues that it hosts of a static topic, which has four. With no addr, the broker
	// is down, and only this is left of it.
	logical []int
}

func startNameServer(t *testing.T, routes map[string][]placement, unanswered string) *fakeNameServer {
	t.Helper()
	listener := listen(t, "127.0.0.1:0")
	s := &fakeNameServer{addr: listener.Addr().String(), routes: routes, asked: map[string]int{}, unanswered: unanswered, conns: map[*server.Conn]bool{}}
	var serving sync.WaitGroup
	serving.Go(func() { _ = server.Server{Handle: s.handle}.Serve(t.Context(), listener) })
	t.Cleanup(serving.Wait)
	return s
}

func (s *fakeNameServer) setRoute(topic string, route []placement) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.routes[topic] = route
}

// restart cuts the connections.
func (s *fakeNameServer) restart() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for conn := range s.conns {
		conn.Close()
	}
}

func (s *fakeNameServer) lookups(topic string) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.asked[topic]
}

func (s *fakeNameServer) handle(_ context.Context, conn *server.Conn, request *protocol.Frame) *protocol.Frame {
	s.mu.Lock()
	s.conns[conn] = true
	s.mu.Unlock()
	topic := request.Fields["topic"]
	code, body := s.route(topic)
	if topic == s.unanswered {
		return nil
	}
	return &protocol.Frame{Code: code, Body: body}
}

func (s *fakeNameServer) route(topic string) (code int, body []byte) {
	const read, readAndWrite = 4, 6
	s.mu.Lock()
	defer s.mu.Unlock()
	s.asked[topic]++
	if len(s.routes[topic]) == 0 {
		return protocol.CodeNoTopic, nil
	}
	type object = map[string]any
	var queues, brokers []object
	mappings := object{}
	for _, p := range s.routes[topic] {
		if p.logical != nil {
			hosted := map[int]int{}
			for own, id := range p.logical {
				hosted[id] = own
			}
			mappings[p.broker] = object{"topic": topic, "scope": "__global__", "totalQueues": 4, "epoch": 1, "currIdMap": hosted}
		}
		if p.addr == "" {
			continue
		}
		permission, count := readAndWrite, cmp.Or(p.queues, 1)
		if p.readOnly {
			permission = read
		}
		queues = append(queues, object{"brokerName": p.broker, "readQueueNums": count, "writeQueueNums": count, "perm": permission})
		brokers = append(brokers, object{"brokerName": p.broker, "cluster": "c", "brokerAddrs": object{"0": p.addr}})
	}
	body, _ = json.Marshal(object{"queueDatas": queues, "brokerDatas": brokers, "topicQueueMappingByBroker": mappings})
	return protocol.CodeSuccess, body
}
