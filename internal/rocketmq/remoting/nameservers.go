package remoting

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/delayd/delayd/internal/rocketmq/protocol"
)

// lookupTimeout bounds one question to one name server.
const lookupTimeout = 3 * time.Second

// ErrNoTopic says that no running broker has the topic.
var ErrNoTopic = errors.New("does not exist on any running RocketMQ broker; create it, or start its broker")

// ErrNoNameServer says that no name server could be reached.
var ErrNoNameServer = errors.New("no RocketMQ name server answers")

// ErrUnsupported says that a server doesn't know a request that name servers do. It may be a broker or a proxy.
var ErrUnsupported = errors.New("it doesn't support a name server's requests")

// NameServers asks one cluster's name servers. It is safe for concurrent use.
type NameServers struct {
	clients []*Client
	// first indexes the one that last gave a route. Starting there skips any that are down.
	first atomic.Int32
}

// NewNameServers checks the addresses, each of which may be a list for [ParseAddresses]. It connects
// only at the first lookup.
func (d Dialer) NewNameServers(lists []string) (*NameServers, error) {
	addrs, err := ParseAddresses(strings.Join(lists, ","))
	if err != nil {
		return nil, err
	}
	if len(addrs) == 0 {
		return nil, errors.New("no RocketMQ name server is set; give one as host:port, such as 127.0.0.1:9876")
	}
	n := new(NameServers)
	for _, addr := range addrs {
		n.clients = append(n.clients, d.NewClient(addr))
	}
	return n, nil
}

// Route returns the topic's brokers, sorted by name. It gives [ErrNoTopic] only after asking every
// name server, since one that has just started knows no topics.
func (n *NameServers) Route(ctx context.Context, topic string) ([]protocol.Broker, error) {
	var failure error
	first := int(n.first.Load())
	for i := range n.clients {
		at := (first + i) % len(n.clients)
		brokers, err := askRoute(ctx, n.clients[at], topic)
		if err == nil {
			n.first.Store(int32(at))
			return brokers, nil
		}
		if !errors.Is(failure, ErrNoTopic) {
			failure = err
		}
	}
	return nil, failure
}

func routeRequest(topic string) *protocol.Frame {
	return &protocol.Frame{Code: protocol.RequestRoute, Fields: protocol.Fields{"topic": topic}}
}

func askRoute(ctx context.Context, server *Client, topic string) ([]protocol.Broker, error) {
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	response, err := server.Call(ctx, routeRequest(topic))
	switch {
	case err != nil:
		return nil, fmt.Errorf("%w at %s: %w", ErrNoNameServer, server.addr, err)
	case response.Code == protocol.CodeNoTopic:
		return nil, fmt.Errorf("the topic %q %w", topic, ErrNoTopic)
	case response.Code == protocol.CodeNoPermission: // A proxy checks the login, which a name server doesn't.
		return nil, fmt.Errorf("%s gave no route for the topic %q, but code %d: %.200s%s",
			server.addr, topic, response.Code, response.Remark, protocol.Advice(response.Code))
	case response.Code != protocol.CodeSuccess:
		return nil, fmt.Errorf("%s gave no route for the topic %q, but code %d: %.200s; check that it is a name server",
			server.addr, topic, response.Code, response.Remark)
	}
	brokers, err := protocol.DecodeRoute(response.Body)
	if err != nil {
		return nil, fmt.Errorf("%s gave a route for the topic %q that can't be used: %w", server.addr, topic, err)
	}
	return brokers, nil
}

// Close fails the lookups in progress, and disconnects.
func (n *NameServers) Close() {
	for _, client := range n.clients {
		client.Close()
	}
}

// Masters asks a name server for the brokers that are registered with it. It returns
// the address of each one's master by its name, or "" if only slaves are running.
func (c *Client) Masters(ctx context.Context) (map[string]string, error) {
	var answer protocol.BrokerList
	if err := c.askList(ctx, protocol.RequestBrokers, &answer); err != nil {
		return nil, err
	}
	masters := make(map[string]string, len(answer.Brokers))
	for name, broker := range answer.Brokers {
		masters[name] = broker.Addrs[protocol.MasterID]
	}
	return masters, nil
}

// ProxiedMasters is [Client.Masters] for a RocketMQ 5 proxy, which gives routes but no list of brokers. It
// asks for the route of a topic that every broker has. Each address is the proxy's own. If the ACL keeps the
// names back, there is one entry for all. It fails for a server that gives no routes, such as a broker.
func (c *Client) ProxiedMasters(ctx context.Context) (map[string]string, error) {
	response, err := c.Call(ctx, routeRequest("SELF_TEST_TOPIC"))
	switch {
	case err != nil:
		return nil, err
	case response.Code == protocol.CodeNoPermission:
		return map[string]string{"*": c.addr}, nil
	case response.Code == protocol.CodeNoTopic:
		return map[string]string{}, nil
	case response.Code != protocol.CodeSuccess:
		return nil, fmt.Errorf("it answers a request for a route with code %d", response.Code)
	}
	brokers, err := protocol.DecodeRoute(response.Body)
	masters := make(map[string]string, len(brokers))
	for _, broker := range brokers {
		masters[broker.Name] = broker.Master
	}
	return masters, err
}

// Topics asks a name server for the topics of its brokers. RocketMQ 5 can be set to refuse.
func (c *Client) Topics(ctx context.Context) ([]string, error) {
	var answer protocol.TopicList
	err := c.askList(ctx, protocol.RequestTopicList, &answer)
	return answer.Topics, err
}

func (c *Client) askList(ctx context.Context, code int, answer any) error {
	response, err := c.Call(ctx, &protocol.Frame{Code: code})
	switch {
	case err != nil:
		return err
	case response.Code == protocol.CodeUnsupported:
		return ErrUnsupported
	case response.Code != protocol.CodeSuccess:
		return fmt.Errorf("it answers a name server's request with code %d", response.Code)
	case json.Unmarshal(protocol.QuoteKeys(response.Body), answer) != nil:
		return fmt.Errorf("its answer to request %d is not a name server's", code)
	}
	return nil
}
