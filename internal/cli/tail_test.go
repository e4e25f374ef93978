package cli

import (
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"strings"
	"testing"

	"github.com/apache/rocketmq-client-go/v2/primitive"
	"github.com/apache/rocketmq-client-go/v2/producer"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/rocketmq/devbroker"
)

func TestTailMissesNothingAfterItListensAndStopsCleanly(t *testing.T) {
	t.Parallel()
	node := startDev(t)
	node.ok(t, "send", "orders", "old", "--delay", "0s", "--id", "old")
	node.stdout.await(t, "delivered old")
	fromNow, fromStart := node.spawn(t, "tail", "orders"), node.spawn(t, "tail", "orders", "--from-start", "--json")
	fromNow.stderr.await(t, "listening to orders")

	const count = 20
	var file strings.Builder
	for i := range count {
		fmt.Fprintf(&file, `{"id":"new-%d","order_key":"%[1]d","body_base64":"/wo="}`+"\n", i)
	}
	node.reading(file.String()).ok(t, "send", "orders", "--file", "-", "--delay", "0s", "--tag", "paid")

	for i := range count {
		fromNow.stdout.await(t, fmt.Sprintf(`  new-%d  tag paid  \S+ late  \\xff\\n\n`, i))
		fromStart.stdout.await(t, fmt.Sprintf(`"id":"new-%d".*"body_base64":"/wo="`, i))
	}
	old := decode[apiMessage](t, fromStart.stdout.await(t, `\{"id":"old".*\n`))
	assert.Equal(t, "old", old.Body)
	for tail, lines := range map[*command]int{fromNow: count, fromStart: count + 1} {
		tail.interrupt()
		assert.Equal(t, exitDone, tail.wait())
		assert.Equal(t, lines, strings.Count(tail.stdout.String(), "\n"))
		assert.Equal(t, "listening to orders (Ctrl-C stops)\n", tail.stderr.String())
	}
}

func TestTailWaitsForATopicAndReadsItFromItsStart(t *testing.T) {
	t.Parallel()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	broker, served := devbroker.New(devbroker.Options{NoAutoCreate: true}), make(chan error)
	ctx, stop := context.WithCancel(t.Context())
	go func() { served <- broker.Serve(ctx, listener) }()
	defer func() {
		stop()
		assert.NoError(t, <-served)
	}()
	addr := listener.Addr().String()
	tail := shell{}.spawn(t, "tail", "orders", "--rocketmq", addr)
	tail.stderr.await(t, "listening to orders, which doesn't exist yet")

	p, err := producer.NewDefaultProducer(producer.WithNameServer([]string{addr}), producer.WithInstanceName(rand.Text()),
		producer.WithSendMsgTimeout(patience))
	require.NoError(t, err)
	require.NoError(t, p.Start())
	defer func() { assert.NoError(t, p.Shutdown()) }()
	require.NoError(t, broker.CreateTopic("orders", 2))
	result, err := p.SendSync(t.Context(), primitive.NewMessage("orders", []byte("first")))
	require.NoError(t, err)

	tail.stdout.await(t, result.MsgID+"  first\n")
}
