package remoting

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/delayd/delayd/internal/rocketmq/protocol"
)

// lookupTimeout bounds one question to one name server.
const lookupTimeout = 3 * time.Second

// ErrNoTopic says that no running broker has the topic.
var ErrNoTopic = errors.New("does not exist on any running RocketMQ broker; create it, or start its broker")

// ErrNoNameServer says that none could be reached.
var ErrNoNameServer = errors.New("no RocketMQ name server answers")

// CheckAddress accepts the address of one name server.
func CheckAddress(addr string) error {
	if strings.Contains(addr, "@") {
		// What stands before the @ may be a password, so it is not shown.
		return errors.New("a RocketMQ name server's address holds an @; write only host:port, such as 127.0.0.1:9876")
	}
	if strings.ContainsAny(addr, ";,") {
		return fmt.Errorf("%.80q is several RocketMQ name servers in one; give each as its own item of the list", addr)
	}
	host, portText, splitErr := net.SplitHostPort(addr)
	port, portErr := strconv.ParseUint(portText, 10, 16)
	if splitErr != nil || portErr != nil || port == 0 || host == "" || strings.ContainsAny(host, "/ \t") {
		return fmt.Errorf("%.80q is not a RocketMQ name server's address; write host:port, such as 127.0.0.1:9876", addr)
	}
	return nil
}

// CheckAddresses accepts a cluster's name servers, of which there must be one.
func CheckAddresses(addrs []string) error {
	if len(addrs) == 0 {
		return errors.New("no RocketMQ name server is set; give one as host:port, such as 127.0.0.1:9876")
	}
	for _, addr := range addrs {
		if err := CheckAddress(addr); err != nil {
			return err
		}
	}
	return nil
}

// NameServers asks one cluster's name servers. It is safe for concurrent use.
type NameServers struct {
	clients []*Client
	// first is the one that last gave a route. Staying with it skips those that are down.
	first atomic.Int32
}

// NewNameServers dials nothing.
func (d Dialer) NewNameServers(addrs []string) (*NameServers, error) {
	if err := CheckAddresses(addrs); err != nil {
		return nil, err
	}
	n := new(NameServers)
	for _, addr := range addrs {
		n.clients = append(n.clients, d.NewClient(addr))
	}
	return n, nil
}

// Route returns the topic's brokers, by name. It believes that there is no such
// topic only if no name server knows it, since one that has just started knows none.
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

func askRoute(ctx context.Context, server *Client, topic string) ([]protocol.Broker, error) {
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	response, err := server.Call(ctx, &protocol.Frame{Code: protocol.RequestRoute, Fields: protocol.Fields{"topic": topic}})
	switch {
	case err != nil:
		return nil, fmt.Errorf("%w at %s: %w", ErrNoNameServer, server.addr, err)
	case response.Code == protocol.CodeNoTopic:
		return nil, fmt.Errorf("the topic %q %w", topic, ErrNoTopic)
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
