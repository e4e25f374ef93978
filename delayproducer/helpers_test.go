package delayproducer_test

import (
	"context"
	"crypto/rand"
	"os"
	"slices"
	"sync"
	"testing"
	"time"

	rocketmq "github.com/apache/rocketmq-client-go/v2"
	"github.com/apache/rocketmq-client-go/v2/primitive"
	"github.com/apache/rocketmq-client-go/v2/producer"
	"github.com/apache/rocketmq-client-go/v2/rlog"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/client"
	"github.com/delayd/delayd/delayproducer"
	"github.com/delayd/delayd/internal/testing/devtest"
	"github.com/delayd/delayd/message"
)

// patience is how long a test waits for what should happen at once.
const patience = time.Minute

// dev is the `delayd dev` that the tests and examples share.
var dev devtest.Addresses

func TestMain(m *testing.M) {
	rlog.SetLogLevel("fatal")
	os.Exit(devtest.Main(m, &dev))
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// start wraps a real producer of the shared broker, with a client of the shared node.
func start(options ...producer.Option) (*delayproducer.Producer, *client.Client) {
	delayd := must(client.New(dev.URL))
	wrapped := must(rocketmq.NewProducer(append(options,
		producer.WithNameServer([]string{dev.NameServer}), producer.WithInstanceName(rand.Text()), producer.WithSendMsgTimeout(patience))...))
	p := must(delayproducer.New(wrapped, delayd, delayproducer.Options{}))
	return must(p, p.Start()), delayd
}

// newMessage takes properties as names and values in turn.
func newMessage(topic, body string, properties ...string) *primitive.Message {
	m := primitive.NewMessage(topic, []byte(body))
	for pair := range slices.Chunk(properties, 2) {
		m.WithProperty(pair[0], pair[1])
	}
	return m
}

func delayed(body string) *primitive.Message {
	return newMessage("orders", body).WithDelayTimeLevel(16)
}

// fakes stand in for both the wrapped producer and delayd, where a test needs faults or a fake clock.
type fakes struct {
	rocketmq.Producer
	// gate, unless nil, holds submits and the broker's async sends until it is closed.
	gate chan struct{}
	// submitErr is the answer to a submit, which is stored all the same.
	submitErr    error
	brokerErr    error
	brokerStatus primitive.SendStatus

	mu sync.Mutex
	// stored has a message for each id, as delayd would.
	stored   []message.Message
	sent     []*primitive.Message
	shutDown bool
}

func newFakes(t *testing.T, options delayproducer.Options) (*delayproducer.Producer, *fakes) {
	t.Helper()
	f := &fakes{}
	p, err := delayproducer.New(f, f, options)
	require.NoError(t, err)
	return p, f
}

func (f *fakes) SubmitBatch(ctx context.Context, messages []message.Message) []message.Result {
	if f.gate != nil {
		select {
		case <-f.gate:
		case <-ctx.Done():
		}
	}
	if ctx.Err() != nil {
		return slices.Repeat([]message.Result{{Err: ctx.Err()}}, len(messages))
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, m := range messages {
		if !slices.ContainsFunc(f.stored, func(other message.Message) bool { return other.ID == m.ID }) {
			f.stored = append(f.stored, m)
		}
	}
	return slices.Repeat([]message.Result{{Err: f.submitErr}}, len(messages))
}

func (f *fakes) SendSync(_ context.Context, messages ...*primitive.Message) (*primitive.SendResult, error) {
	if f.brokerErr == nil {
		f.sent = append(f.sent, messages...)
	}
	return &primitive.SendResult{Status: f.brokerStatus}, f.brokerErr
}

func (f *fakes) SendAsync(ctx context.Context, done func(context.Context, *primitive.SendResult, error), _ ...*primitive.Message) error {
	if f.brokerErr == nil {
		go func() {
			<-f.gate
			done(ctx, &primitive.SendResult{}, nil)
		}()
	}
	return f.brokerErr
}

func (f *fakes) Request(_ context.Context, _ time.Duration, m *primitive.Message) (*primitive.Message, error) {
	f.sent = append(f.sent, m)
	return m, nil
}

func (f *fakes) Shutdown() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.shutDown = true
	return nil
}
