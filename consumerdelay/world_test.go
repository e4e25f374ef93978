package consumerdelay_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/apache/rocketmq-client-go/v2/consumer"
	"github.com/apache/rocketmq-client-go/v2/primitive"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/consumerdelay"
	"github.com/delayd/delayd/internal/rocketmq/devbroker"
	"github.com/delayd/delayd/internal/rocketmq/mqgroup"
	"github.com/delayd/delayd/internal/rocketmq/protocol"
	"github.com/delayd/delayd/internal/rocketmq/remoting"
)

const topic, group, address = "orders", "audit", "broker:9876"

type (
	frame   = protocol.Frame
	message = primitive.MessageExt
	handler = func(context.Context, ...*message) (consumer.ConsumeResult, error)
)

// world is an in-memory broker and its clients, on a fake clock.
type world struct {
	*testing.T
	broker   *devbroker.Broker
	accepted chan net.Conn
	producer *remoting.Client
	observer *mqgroup.Client

	mu         sync.Mutex
	intercepts map[int]func(*frame) *frame
	calls      []seen
	logged     strings.Builder
}

// seen is a message in one call of a handler.
type seen struct {
	*message
	member string
	at     time.Time
}

func inWorld(t *testing.T, queues int, test func(w *world)) {
	t.Helper()
	inWorldWith(t, devbroker.Options{Queues: queues}, test)
}

func inWorldWith(t *testing.T, options devbroker.Options, test func(w *world)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		w := &world{T: t, accepted: make(chan net.Conn), intercepts: map[int]func(*frame) *frame{}}
		options.Advertise, options.Intercept = address, w.intercepted
		w.broker = devbroker.New(options)
		ctx, stop := context.WithCancel(context.Background())
		var serving sync.WaitGroup
		serving.Go(func() { assert.NoError(t, w.broker.Serve(ctx, pipeListener{w.accepted, make(chan struct{})})) })
		dialer := remoting.Dialer{Dial: w.dial}
		w.producer = dialer.NewClient(address)
		var err error
		w.observer, err = mqgroup.New(group, "", []string{address}, dialer)
		require.NoError(t, err)
		t.Cleanup(func() {
			w.producer.Close()
			w.observer.Close()
			stop()
			serving.Wait()
		})
		test(w)
	})
}

type pipeListener struct {
	accepted <-chan net.Conn
	closed   chan struct{}
}

func (l pipeListener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.accepted:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l pipeListener) Close() error {
	close(l.closed)
	return nil
}

func (pipeListener) Addr() net.Addr { return &net.TCPAddr{} }

func (w *world) dial(context.Context, string) (net.Conn, error) {
	client, server := net.Pipe()
	w.accepted <- server
	return client, nil
}

// intercept replaces the broker's answers to one kind of request, wherever answer gives one.
func (w *world) intercept(code int, answer func(request *frame) *frame) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.intercepts[code] = answer
}

func (w *world) intercepted(request *frame) *frame {
	w.mu.Lock()
	defer w.mu.Unlock()
	if answer := w.intercepts[request.Code]; answer != nil {
		return answer(request)
	}
	return nil
}

func refusal(*frame) *frame { return &frame{Code: protocol.CodeSystemError, Remark: "not now"} }

// send stores messages in a queue. Each has a body such as "3/17": its queue and its offset.
func (w *world) send(queue, count int, tag ...string) {
	w.Helper()
	for range count {
		w.sendBody(queue, fmt.Sprint(queue, "/", w.end(queue)), tag...)
	}
}

func (w *world) sendBody(queue int, body string, tag ...string) {
	w.Helper()
	w.sendFlagged(queue, body, 0, tag...)
}

func (w *world) sendFlagged(queue int, body string, sysFlag int32, tag ...string) {
	w.Helper()
	properties := protocol.Properties(protocol.AppendProperty(nil, protocol.PropertyTags, strings.Join(tag, "")))
	send := protocol.Send{Topic: topic, QueueID: queue, SysFlag: sysFlag, Properties: properties, Body: []byte(body)}
	response, err := w.producer.Call(w.Context(), send.Frame())
	require.NoError(w, err)
	require.Zero(w, response.Code, response.Remark)
}

func (w *world) queue(id int) mqgroup.Queue {
	require.NoError(w, w.observer.Route(w.Context(), topic))
	return *w.observer.Queues(topic)[id]
}

func (w *world) end(queue int) int64 {
	end, err := w.observer.EndOffset(w.Context(), w.queue(queue))
	require.NoError(w, err)
	return end
}

// saved is the group's offset in a queue, or -1.
func (w *world) saved(queue int) int64 {
	offset, found, err := w.observer.SavedOffset(w.Context(), w.queue(queue), true)
	if require.NoError(w, err); !found {
		return -1
	}
	return offset
}

// pass moves the fake clock, and lets everything settle.
func (*world) pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

// Write takes the members' logs.
func (w *world) Write(line []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.logged.Write(line)
}

func (w *world) log() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.logged.String()
}

// member is a consumer whose connections can be cut.
type member struct {
	*consumerdelay.Consumer
	mu    sync.Mutex
	conns []net.Conn
	cut   bool
}

// newMember has not subscribed.
func (w *world) newMember(name string, config consumerdelay.Config, options ...consumer.Option) *member {
	w.Helper()
	config.Logger = slog.New(slog.NewTextHandler(w, nil))
	c, err := config.New(append([]consumer.Option{
		consumer.WithGroupName(group), consumer.WithNameServer([]string{address}), consumer.WithInstance(name),
	}, options...)...)
	require.NoError(w, err)
	m := &member{Consumer: c}
	c.SetDial(func(ctx context.Context, addr string) (net.Conn, error) {
		conn, _ := w.dial(ctx, addr)
		m.mu.Lock()
		defer m.mu.Unlock()
		if m.conns = append(m.conns, conn); m.cut {
			return nil, errors.Join(errors.New("the network is down"), conn.Close())
		}
		return conn, nil
	})
	w.Cleanup(func() { _ = c.Shutdown() })
	return m
}

// start starts a member. Its handler notes each message, and then does as handle says, or succeeds.
func (w *world) start(name string, config consumerdelay.Config, handle handler, options ...consumer.Option) *member {
	w.Helper()
	m := w.newMember(name, config, options...)
	require.NoError(w, m.Subscribe(topic, consumer.MessageSelector{}, w.noting(name, handle)))
	require.NoError(w, m.Start())
	synctest.Wait()
	return m
}

func (w *world) noting(name string, handle handler) handler {
	return func(ctx context.Context, messages ...*message) (consumer.ConsumeResult, error) {
		w.mu.Lock()
		for _, m := range messages {
			w.calls = append(w.calls, seen{m, name, time.Now()})
		}
		w.mu.Unlock()
		if handle == nil {
			return consumer.ConsumeSuccess, nil
		}
		return handle(ctx, messages...)
	}
}

// setCut cuts the member off, so that it can save nothing, or lets it connect again.
func (m *member) setCut(cut bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.cut = cut
	for _, conn := range m.conns {
		_ = conn.Close()
	}
}

func (m *member) kill() {
	m.setCut(true)
	_ = m.Shutdown()
}

// queue is the status of one of the topic's queues.
func (m *member) queue(id int) consumerdelay.QueueStatus {
	queues := m.Status().Queues
	return queues[slices.IndexFunc(queues, func(q consumerdelay.QueueStatus) bool { return q.Topic == topic && q.ID == id })]
}

func (w *world) seen() []seen {
	synctest.Wait()
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.calls)
}

// bodies are those of every call, in order.
func (w *world) bodies() (bodies []string) {
	for _, s := range w.seen() {
		bodies = append(bodies, string(s.Body))
	}
	return bodies
}

// tries counts the calls for each body.
func (w *world) tries() map[string]int {
	tries := map[string]int{}
	for _, body := range w.bodies() {
		tries[body]++
	}
	return tries
}

func (w *world) requireEachOnce(count int) {
	w.Helper()
	require.Len(w, w.tries(), count, "some are lost")
	require.Len(w, w.bodies(), count, "some are repeated")
}

func (w *world) deadLetters() (bodies []string) {
	for _, m := range w.broker.Messages(protocol.DeadLetterPrefix + group) {
		bodies = append(bodies, string(m.Body))
	}
	return bodies
}

func (s seen) waited() time.Duration { return s.at.Sub(time.UnixMilli(s.StoreTimestamp)) }

func delayed(delay time.Duration) consumerdelay.Config { return consumerdelay.Config{Delay: delay} }

// when does as then says for the calls with that body, and succeeds for the rest.
func when(body string, then handler) handler {
	return func(ctx context.Context, messages ...*message) (consumer.ConsumeResult, error) {
		if slices.ContainsFunc(messages, func(m *message) bool { return string(m.Body) == body }) {
			return then(ctx, messages...)
		}
		return consumer.ConsumeSuccess, nil
	}
}

func retryLater(context.Context, ...*message) (consumer.ConsumeResult, error) {
	return consumer.ConsumeRetryLater, nil
}

func untilCancelled(ctx context.Context, _ ...*message) (consumer.ConsumeResult, error) {
	<-ctx.Done()
	return consumer.ConsumeRetryLater, ctx.Err()
}

// taking succeeds after a time, whatever becomes of its context.
func taking(d time.Duration) handler {
	return func(context.Context, ...*message) (consumer.ConsumeResult, error) {
		time.Sleep(d)
		return consumer.ConsumeSuccess, nil
	}
}

func inBothModes(t *testing.T, queues int, test func(w *world, mode consumer.Option)) {
	for name, orderly := range map[string]bool{"concurrent": false, "orderly": true} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, queues, func(w *world) { test(w, consumer.WithConsumerOrder(orderly)) })
		})
	}
}
