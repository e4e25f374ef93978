package rocketmq_test

import (
	"cmp"
	"encoding/json"
	"net"
	"sync"
	"testing"

	"github.com/delayd/delayd/internal/rocketmq/protocol"
)

// fakeNameServer routes topics to any brokers, which the in-memory broker's own can't.
type fakeNameServer struct {
	addr string

	mu     sync.Mutex
	routes map[string][]placement
	asked  map[string]int
	// unanswered is a topic whose lookups hang.
	unanswered string
	conns      []net.Conn
}

// placement is one broker of a topic, with one queue unless it says otherwise.
type placement struct {
	broker, addr string
	queues       int
	readOnly     bool
}

func startNameServer(t *testing.T, routes map[string][]placement, unanswered string) *fakeNameServer {
	t.Helper()
	listener := listen(t, "127.0.0.1:0")
	s := &fakeNameServer{addr: listener.Addr().String(), routes: routes, asked: map[string]int{}, unanswered: unanswered}
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			s.mu.Lock()
			s.conns = append(s.conns, conn)
			s.mu.Unlock()
			go s.serve(conn)
		}
	}()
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
	for _, conn := range s.conns {
		_ = conn.Close()
	}
}

func (s *fakeNameServer) lookups(topic string) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.asked[topic]
}

func (s *fakeNameServer) serve(conn net.Conn) {
	defer conn.Close()
	for {
		request, err := protocol.ReadFrame(conn)
		if err != nil {
			return
		}
		topic := request.Fields["topic"]
		response := &protocol.Frame{Opaque: request.Opaque, Flag: protocol.FlagResponse}
		response.Code, response.Body = s.route(topic)
		if topic != s.unanswered && response.Write(conn) != nil {
			return
		}
	}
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
	for _, p := range s.routes[topic] {
		permission, count := readAndWrite, cmp.Or(p.queues, 1)
		if p.readOnly {
			permission = read
		}
		queues = append(queues, object{"brokerName": p.broker, "readQueueNums": count, "writeQueueNums": count, "perm": permission})
		brokers = append(brokers, object{"brokerName": p.broker, "cluster": "c", "brokerAddrs": object{"0": p.addr}})
	}
	body, _ = json.Marshal(object{"queueDatas": queues, "brokerDatas": brokers})
	return protocol.CodeSuccess, body
}
