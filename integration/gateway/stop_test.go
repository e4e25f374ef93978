//go:build integration

package gateway_test

import (
	"context"
	"io"
	"net"
	"net/netip"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/apache/rocketmq-client-go/v2"
	"github.com/apache/rocketmq-client-go/v2/primitive"
	"github.com/apache/rocketmq-client-go/v2/producer"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/testing/servers"
)

// The clients know only the node that stops, and ask for their routes every 30 s, as by default.
func TestACleanStopWithAPeerFailsNoSend(t *testing.T) {
	t.Parallel()
	cluster := servers.RocketMQ(t, servers.V5)
	flags := []string{"--redis", servers.Redis(t).URL, "--rocketmq", cluster.NameServer}
	stopping := servers.StartGateway(t, flags...)
	servers.StartGateway(t, flags...)

	stopUnderTraffic(t, cluster, stopping, stopping.Gateway, "handed-over")
	assert.Contains(t, stopping.Log(), "handing its clients over")
}

func TestACleanStopBehindABalancerFailsNoSend(t *testing.T) {
	t.Parallel()
	cluster := servers.RocketMQ(t, servers.V5)
	front := netip.MustParseAddrPort(servers.NewGateway(t).Gateway) // That reserves the ports.
	hosts, redis := []netip.Addr{netip.MustParseAddr("127.0.0.2"), netip.MustParseAddr("127.0.0.3")}, servers.Redis(t)
	var nodes []*servers.Node
	for _, host := range hosts {
		nodes = append(nodes, servers.StartNode(t, "--redis", redis.URL, "--rocketmq", cluster.NameServer,
			"--gateway-listen", netip.AddrPortFrom(host, front.Port()).String(), "--gateway-advertise", front.Addr().String()))
	}
	const firstBroker = 100
	balance(t, front, hosts)
	balance(t, netip.AddrPortFrom(front.Addr(), front.Port()+firstBroker), hosts)

	stopUnderTraffic(t, cluster, nodes[0], front.String(), "balanced")
	assert.Contains(t, nodes[0].Log(), "leaving its load balancer")
}

// stopUnderTraffic stops a node while Go's client and two releases of Java's send through nameServer.
func stopUnderTraffic(t *testing.T, cluster *servers.Cluster, node *servers.Node, nameServer, name string) {
	var programs []javaTraffic
	for _, release := range []servers.Version{servers.V4, servers.V5} {
		topic := name + "-" + strings.ReplaceAll(string(release), ".", "-")
		cluster.CreateTopic(t, topic, 4)
		programs = append(programs, startJavaTraffic(t, release, nameServer, topic))
	}
	cluster.CreateTopic(t, name, 4)
	for _, program := range programs {
		program.Await(t, "sending")
	}
	traffic := startGoTraffic(t, nameServer, name)

	require.NoError(t, node.Stop())
	traffic.awaitRounds(t, 10)
	for _, program := range programs {
		require.NoError(t, program.input.Close())
		program.Await(t, "consumed all")
		assert.NotContains(t, program.Printed(), "a send failed")
	}
}

// javaTraffic sends until its input is closed.
type javaTraffic struct {
	*servers.Job
	input io.Closer
}

func startJavaTraffic(t *testing.T, release servers.Version, nameServer, topic string) javaTraffic {
	cmd := release.Jars().Command(t, "testdata/SteadyTraffic.java", nameServer, topic)
	input, err := cmd.StdinPipe()
	require.NoError(t, err)
	return javaTraffic{servers.Watch(t, cmd), input}
}

// goTraffic sends in rounds until the test ends. A send that fails fails the test.
type goTraffic struct{ rounds chan struct{} }

func startGoTraffic(t *testing.T, nameServer, topic string) goTraffic {
	p, err := rocketmq.NewProducer(producer.WithNameServer([]string{nameServer}), producer.WithGroupName(topic),
		producer.WithInstanceName(topic), producer.WithQueueSelector(producer.NewHashQueueSelector()),
		producer.WithRetry(0), producer.WithSendMsgTimeout(20*time.Second))
	require.NoError(t, err)
	require.NoError(t, p.Start())
	traffic := goTraffic{make(chan struct{})}
	var sender sync.WaitGroup
	t.Cleanup(func() {
		sender.Wait()
		assert.NoError(t, p.Shutdown())
	})
	sender.Go(func() {
		for ticks := time.Tick(50 * time.Millisecond); t.Context().Err() == nil; <-ticks {
			sendInEveryWay(t, p, topic)
			select {
			case traffic.rounds <- struct{}{}:
			default:
			}
		}
	})
	traffic.awaitRounds(t, 1)
	return traffic
}

func (g goTraffic) awaitRounds(t *testing.T, count int) {
	for range count {
		select {
		case <-g.rounds:
		case <-time.After(2 * time.Minute):
			require.FailNow(t, "the Go producer has stalled")
		}
	}
}

func sendInEveryWay(t *testing.T, p rocketmq.Producer, topic string) {
	ctx := context.WithoutCancel(t.Context())
	for _, level := range []int{0, 1} {
		message := func() *primitive.Message {
			return primitive.NewMessage(topic, []byte("body")).WithDelayTimeLevel(level)
		}
		_, err := p.SendSync(ctx, message().WithShardingKey("one key"))
		assert.NoError(t, err, "an orderly send of level %d", level)

		answered := make(chan error, 2) // After a failure, the client calls back twice.
		if err = p.SendAsync(ctx, func(_ context.Context, _ *primitive.SendResult, err error) { answered <- err }, message()); err == nil {
			err = <-answered
		}
		assert.NoError(t, err, "an async send of level %d", level)
	}
}

// balance joins each connection to front with the first of the hosts that accepts one on the same port.
func balance(t *testing.T, front netip.AddrPort, hosts []netip.Addr) {
	listener, err := net.Listen("tcp", front.String())
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	join := func(client net.Conn) {
		defer client.Close()
		for _, host := range hosts {
			if node, err := net.Dial("tcp", netip.AddrPortFrom(host, front.Port()).String()); err == nil {
				go func() {
					_, _ = io.Copy(node, client)
					_ = node.Close()
				}()
				_, _ = io.Copy(client, node)
				return
			}
		}
	}
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go join(client)
		}
	}()
}
