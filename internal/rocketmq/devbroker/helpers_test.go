package devbroker

import (
	"context"
	"crypto/rand"
	"net"
	"os"
	"testing"
	"time"

	rocketmq "github.com/apache/rocketmq-client-go/v2"
	"github.com/apache/rocketmq-client-go/v2/primitive"
	"github.com/apache/rocketmq-client-go/v2/producer"
	"github.com/apache/rocketmq-client-go/v2/rlog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// patience is how long a test waits for what should happen at once.
const patience = time.Minute

func TestMain(m *testing.M) {
	rlog.SetLogLevel("fatal")
	os.Exit(m.Run())
}

// serve runs a new broker on a loopback port until the test ends.
func serve(t *testing.T, options Options) (b *Broker, address string) {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	b = New(options)
	serveOn(t, b, listener)
	return b, listener.Addr().String()
}

// serveOn serves until stop is called, or else until the test's later cleanups have run.
func serveOn(t *testing.T, b *Broker, listener net.Listener) (stop func()) {
	t.Helper()
	ctx, cancel := context.WithCancel(context.WithoutCancel(t.Context()))
	done := make(chan struct{})
	go func() {
		defer close(done)
		assert.NoError(t, b.Serve(ctx, listener))
	}()
	stop = func() {
		cancel()
		<-done
	}
	t.Cleanup(stop)
	return stop
}

func newProducer(t *testing.T, address string, options ...producer.Option) rocketmq.Producer {
	t.Helper()
	p, err := rocketmq.NewProducer(append([]producer.Option{
		producer.WithNameServer([]string{address}),
		producer.WithInstanceName(rand.Text()),
		producer.WithRetry(0),
		producer.WithSendMsgTimeout(patience),
	}, options...)...)
	require.NoError(t, err)
	require.NoError(t, p.Start())
	t.Cleanup(func() { assert.NoError(t, p.Shutdown()) })
	return p
}

func text(body string) *primitive.Message {
	return primitive.NewMessage("orders", []byte(body))
}

func send(t *testing.T, p rocketmq.Producer, batch ...*primitive.Message) *primitive.SendResult {
	t.Helper()
	result, err := p.SendSync(t.Context(), batch...)
	require.NoError(t, err)
	require.Equal(t, primitive.SendOK, result.Status)
	return result
}

func bodies(held []Message) []string {
	var all []string
	for _, m := range held {
		all = append(all, string(m.Body))
	}
	return all
}

func receive[T any](t *testing.T, from <-chan T) T {
	t.Helper()
	select {
	case value := <-from:
		return value
	case <-time.After(patience):
		require.FailNow(t, "nothing arrived")
		panic("unreachable")
	}
}

func eventually(t *testing.T, condition func() bool) {
	t.Helper()
	require.Eventually(t, condition, patience, 5*time.Millisecond)
}
