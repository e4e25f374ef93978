package selector_test

import (
	"context"
	"crypto/rand"
	"flag"
	"net"
	"os"
	"strconv"
	"testing"
	"time"

	rocketmq "github.com/apache/rocketmq-client-go/v2"
	"github.com/apache/rocketmq-client-go/v2/primitive"
	"github.com/apache/rocketmq-client-go/v2/producer"
	"github.com/apache/rocketmq-client-go/v2/rlog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/dispatch/selector"
	"github.com/delayd/delayd/internal/rocketmq/devbroker"
)

func TestMain(m *testing.M) {
	rlog.SetLogLevel("fatal")
	_ = flag.Set("rapid.seed", "1") // a default: the command line is parsed later
	os.Exit(m.Run())
}

// startProducer returns a producer for a broker of its own, which has four queues.
func startProducer(t *testing.T, choose selector.Func) rocketmq.Producer {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	ctx, stop := context.WithCancel(context.WithoutCancel(t.Context()))
	served := make(chan error)
	go func() { served <- devbroker.New(devbroker.Options{Name: "hz@a", Queues: 4}).Serve(ctx, listener) }()
	t.Cleanup(func() {
		stop()
		assert.NoError(t, <-served)
	})
	p, err := rocketmq.NewProducer(
		producer.WithNameServer([]string{listener.Addr().String()}),
		producer.WithInstanceName(rand.Text()),
		producer.WithSendMsgTimeout(time.Minute),
		producer.WithQueueSelector(choose),
	)
	require.NoError(t, err)
	require.NoError(t, p.Start())
	t.Cleanup(func() { assert.NoError(t, p.Shutdown()) })
	return p
}

func TestTheGoClientSendsKeysAndHintedBatchesToTheirQueues(t *testing.T) {
	for name, choose := range keyedSelectors() {
		t.Run(name, func(t *testing.T) {
			p := startProducer(t, choose)
			for i := range 10 {
				key := "order-" + strconv.Itoa(i)
				want := choose(key, route("hz@a:4"))
				single := primitive.NewMessage("orders", []byte("x")).WithShardingKey(key)
				head := &primitive.Message{Topic: "orders", Body: []byte("x"), Queue: want}
				for _, batch := range [][]*primitive.Message{{single}, {head, single}} {
					result, err := p.SendSync(t.Context(), batch...)
					require.NoError(t, err)
					assert.Equal(t, label(want), label(result.MessageQueue), "%s in a batch of %d", key, len(batch))
				}
			}
		})
	}
}
