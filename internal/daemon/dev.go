package daemon

import (
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"net"

	"github.com/alicebob/miniredis/v2"
	"golang.org/x/sync/errgroup"

	"github.com/delayd/delayd/internal/config"
	"github.com/delayd/delayd/internal/observe/tracing"
	"github.com/delayd/delayd/internal/rocketmq/devbroker"
	"github.com/delayd/delayd/message"
)

// Dev is a [Node] whose Redis and RocketMQ are in-memory fakes in the same process.
// It reaches them over TCP as any node does, so both run the same code.
type Dev struct {
	// Settings are the node's, less Redis and RocketMQ.
	Settings     config.Server
	Tracing      tracing.Settings
	BrokerListen string
	// MaxHeapBytes is the live heap past which submits are refused.
	MaxHeapBytes uint64
	Logger       *slog.Logger
	// Ready is called with addresses to dial, once both take connections.
	Ready func(api, broker string)
	// GatewayReady, if set, is called before that with the gateway's address, if the settings turn it on.
	GatewayReady func(addr string)
	// Delivered, if set, is called for each message that a destination accepts.
	// It must be safe for concurrent use, and must not block.
	Delivered func(*message.Delivery)
}

// Run serves until ctx ends. Every message is gone when it returns.
func (d Dev) Run(ctx context.Context) error {
	redis := miniredis.NewMiniRedis()
	redis.ClockTTL(true)
	password := rand.Text() // loopback is open to every user of the machine
	redis.RequireAuth(password)
	if err := redis.StartAddr("127.0.0.1:0"); err != nil {
		return fmt.Errorf("starting the in-memory Redis: %w", err)
	}
	defer redis.Close()

	listener, err := listen(ctx, d.BrokerListen, "--broker-listen")
	if err != nil {
		return err
	}
	defer listener.Close()
	brokerAddr := dialAddr(listener.Addr())

	node := Node{
		Settings:  d.Settings,
		Tracing:   d.Tracing,
		Logger:    d.Logger,
		Ready:     func(api net.Addr) { d.Ready(dialAddr(api), brokerAddr) },
		admit:     (&heapLimit{maxBytes: d.MaxHeapBytes, logger: d.Logger}).admit,
		delivered: d.Delivered,
	}
	if d.GatewayReady != nil {
		node.gatewayReady = func(addr net.Addr) { d.GatewayReady(dialAddr(addr)) }
	}
	node.Settings.Redis = "redis://:" + password + "@" + redis.Addr()
	node.Settings.RocketMQ.NameServers = []string{brokerAddr}

	// The broker outlives the node, whose last sends need it.
	brokering, stopBroker := context.WithCancel(context.WithoutCancel(ctx))
	group, running := errgroup.WithContext(ctx)
	group.Go(func() error { return devbroker.New(devbroker.Options{Logger: d.Logger}).Serve(brokering, listener) })
	group.Go(func() error {
		defer stopBroker()
		return node.Run(running)
	})
	return group.Wait()
}

// dialAddr turns "every interface" into an address that a client can use.
func dialAddr(addr net.Addr) string {
	if tcp, ok := addr.(*net.TCPAddr); ok && tcp.IP.IsUnspecified() {
		return fmt.Sprintf("127.0.0.1:%d", tcp.Port)
	}
	return addr.String()
}
