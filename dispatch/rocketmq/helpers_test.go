package rocketmq_test

import (
	"context"
	"flag"
	"net"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/apache/rocketmq-client-go/v2/rlog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/dispatch/rocketmq"
	"github.com/delayd/delayd/internal/rocketmq/devbroker"
	"github.com/delayd/delayd/internal/testing/sendtest"
	"github.com/delayd/delayd/message"
)

const (
	topic = "orders"
	// never is a timeout that no test waits out.
	never = time.Hour
	// brief is a timeout for the tests that wait it out.
	brief = time.Second

	accepted    = message.Accepted
	failed      = message.Failed
	refused     = message.Refused
	skipped     = message.Skipped
	unavailable = message.Unavailable
)

func TestMain(m *testing.M) {
	rlog.SetLogLevel("fatal")
	_ = flag.Set("rapid.seed", "1") // The command line may give another.
	os.Exit(m.Run())
}

func listen(tb testing.TB, addr string) net.Listener {
	tb.Helper()
	listener, err := net.Listen("tcp", addr)
	require.NoError(tb, err)
	tb.Cleanup(func() { _ = listener.Close() })
	return listener
}

type broker struct {
	*devbroker.Broker
	addr string
	stop func()
}

func startBroker(tb testing.TB, options devbroker.Options) *broker {
	tb.Helper()
	return serve(tb, devbroker.New(options), "127.0.0.1:0")
}

func serve(tb testing.TB, b *devbroker.Broker, addr string) *broker {
	tb.Helper()
	listener := listen(tb, addr)
	ctx, cancel := context.WithCancel(context.Background())
	var serving sync.WaitGroup
	serving.Go(func() { assert.NoError(tb, b.Serve(ctx, listener)) })
	stop := func() {
		cancel()
		serving.Wait()
	}
	tb.Cleanup(stop)
	return &broker{Broker: b, addr: listener.Addr().String(), stop: stop}
}

// storedIDs are the ids of what the broker holds, in the order it came.
func (b *broker) storedIDs() []string {
	return ids(b.Messages(topic))
}

func ids(messages []devbroker.Message) []string {
	var all []string
	for _, m := range messages {
		all = append(all, m.Properties[message.PropertyID])
	}
	return all
}

func newCluster(tb testing.TB, options rocketmq.ClusterOptions) *rocketmq.Cluster {
	tb.Helper()
	cluster, err := rocketmq.NewCluster(options)
	require.NoError(tb, err)
	tb.Cleanup(func() { assert.NoError(tb, cluster.Close()) })
	return cluster
}

func newDestination(tb testing.TB, options rocketmq.Options, clusters ...*rocketmq.Cluster) *rocketmq.Destination {
	tb.Helper()
	options.Clusters = clusters
	destination, err := rocketmq.New(options)
	require.NoError(tb, err)
	return destination
}

// connect returns a destination with the default options.
func connect(tb testing.TB, timeout time.Duration, nameServers ...string) *rocketmq.Destination {
	tb.Helper()
	return newDestination(tb, rocketmq.Options{}, newCluster(tb, rocketmq.ClusterOptions{NameServers: nameServers, Timeout: timeout}))
}

// faulty returns a destination whose broker has one queue, and asks fault what
// to do with each request, given the ids in it.
func faulty(t *testing.T, timeout time.Duration, fault func(ids []string) devbroker.Fault) (*rocketmq.Destination, *broker) {
	t.Helper()
	b := startBroker(t, devbroker.Options{
		Queues: 1,
		OnSend: func(_ context.Context, batch []devbroker.Message) devbroker.Fault { return fault(ids(batch)) },
	})
	return connect(t, timeout, b.addr), b
}

// gate holds a broker's requests until it is opened.
type gate struct {
	reached chan struct{}
	open    func()
	opened  chan struct{}
}

func newGate() *gate {
	g := &gate{reached: make(chan struct{}, 100), opened: make(chan struct{})}
	g.open = sync.OnceFunc(func() { close(g.opened) })
	return g
}

func (g *gate) onSend(ctx context.Context, _ []devbroker.Message) devbroker.Fault {
	g.reached <- struct{}{}
	select {
	case <-g.opened:
	case <-ctx.Done():
	}
	return devbroker.Fault{}
}

// bulky returns a batch in which each message fills a request.
func bulky(orderKeys ...string) []message.Delivery {
	batch := sendtest.Batch(topic, orderKeys...)
	for i := range batch {
		batch[i].Body = make([]byte, 600<<10)
	}
	return batch
}

func assertVerdicts(t *testing.T, outcomes []message.Outcome, want ...message.Verdict) {
	t.Helper()
	assert.Equal(t, want, sendtest.Verdicts(outcomes), outcomes)
}

// assertUnsent checks that the message waits for the given cause, and can still be cancelled.
func assertUnsent(t *testing.T, outcome message.Outcome, cause string) {
	t.Helper()
	assert.Equal(t, unavailable, outcome.Verdict)
	assert.False(t, outcome.MaybeSent)
	assert.ErrorContains(t, outcome.Err, cause)
}
