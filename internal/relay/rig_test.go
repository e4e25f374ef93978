package relay

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/apache/rocketmq-client-go/v2/primitive"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/delayd/delayd/dispatch/rocketmq"
	"github.com/delayd/delayd/internal/intake"
	"github.com/delayd/delayd/internal/intake/topicset"
	"github.com/delayd/delayd/internal/redisstore"
	"github.com/delayd/delayd/internal/rocketmq/devbroker"
	"github.com/delayd/delayd/internal/rocketmq/protocol"
	"github.com/delayd/delayd/internal/rocketmq/remoting"
	"github.com/delayd/delayd/internal/testing/redistest"
	"github.com/delayd/delayd/internal/testing/whole"
	"github.com/delayd/delayd/message"
)

// The client library starts a goroutine when it is loaded.
func TestMain(m *testing.M) { goleak.VerifyTestMain(m, goleak.IgnoreCurrent()) }

const (
	inbox, rejects, deadLetters = "order-inbox", "order-rejects", "%DLQ%relay"
	// toOrders makes a message that is due in an hour.
	toOrders = "DELAYD_TOPIC=orders;DELAYD_DELAY=1h;"
)

// rig is a broker, a store with no scheduler, and a relay that has yet to run.
type rig struct {
	*testing.T
	broker   *devbroker.Broker
	producer *remoting.Client
	cluster  *rocketmq.Cluster
	store    *faultyStore
	relay    *Relay
	log      logBuffer
	// refused, if set, picks the requests that the broker refuses, as an ACL would.
	refused atomic.Pointer[func(*protocol.Frame) bool]
}

func newRig(t *testing.T) *rig {
	t.Parallel()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	r := &rig{T: t, producer: remoting.Dialer{}.NewClient(listener.Addr().String())}
	r.broker = devbroker.New(devbroker.Options{NoAutoCreate: true, Intercept: func(request *protocol.Frame) *protocol.Frame {
		if refused := r.refused.Load(); refused != nil && (*refused)(request) {
			return &protocol.Frame{Code: protocol.CodeNoPermission, Remark: "no matched policies"}
		}
		return nil
	}})
	require.NoError(t, r.broker.CreateTopic(inbox, 2))
	var serving sync.WaitGroup
	ctx, stop := context.WithCancel(context.WithoutCancel(t.Context()))
	serving.Go(func() { assert.NoError(t, r.broker.Serve(ctx, listener)) })
	r.cluster, err = rocketmq.NewCluster(rocketmq.ClusterOptions{NameServers: []string{r.producer.Addr()}})
	require.NoError(t, err)
	t.Cleanup(func() {
		assert.NoError(t, r.cluster.Close())
		r.producer.Close()
		stop()
		serving.Wait()
	})

	destination, err := rocketmq.New(rocketmq.Options{Clusters: []*rocketmq.Cluster{r.cluster}})
	require.NoError(t, err)
	check := func(m *message.Message) error {
		if len(m.Body) == 0 { // a message that a test has put in the store itself
			return nil
		}
		return destination.Check(m)
	}
	messages, err := whole.Open(t.Context(), redistest.Memory(t), redisstore.Options{Shards: 2, Check: check, Quota: func(topic string) redisstore.Quota {
		if topic == "order-quota" {
			return redisstore.Quota{MaxWaiting: 1, MaxDelay: time.Hour}
		}
		return redisstore.Quota{}
	}})
	require.NoError(t, err)
	r.store = &faultyStore{View: messages}
	r.renew()
	return r
}

func newRigWithRejects(t *testing.T) *rig {
	r := newRig(t)
	require.NoError(t, r.broker.CreateTopic(rejects, 1))
	return r
}

// renew makes a relay, as a restart does.
func (r *rig) renew() {
	var err error
	r.relay, err = New(
		Settings{Inbox: inbox, Rejects: rejects, Group: "relay", Topics: []string{"order*"}, Remember: time.Hour, Hold: time.Hour},
		Options{
			Intake: intake.New(r.store, intake.Options{Room: "hz"}), Redis: r.store,
			Logger: slog.New(slog.NewTextHandler(&r.log, nil)), Cluster: r.cluster, NameServers: []string{r.producer.Addr()},
		})
	require.NoError(r, err)
	r.Cleanup(r.relay.brokers.Close)
}

func (r *rig) refuse(codes ...int) {
	r.refused.Store(new(func(request *protocol.Frame) bool { return slices.Contains(codes, request.Code) }))
}

// watch has the relay follow a group that nobody reads for, as when its reader is frozen.
func (r *rig) watch() {
	var watching sync.WaitGroup
	watching.Go(func() { r.relay.watch(r.Context()) })
	r.Cleanup(watching.Wait)
}

// claim begins the delivery of what is due on orders.
func (r *rig) claim() {
	node := r.store.NewNode()
	for shard := range r.store.Shards() {
		lease, err := node.Acquire(r.Context(), shard, time.Minute)
		require.NoError(r, err)
		_, _, err = lease.Claim(r.Context(), redisstore.ClaimRequest{Topic: "orders", MaxMessages: 1, MaxBytes: 1 << 20})
		require.NoError(r, err)
	}
}

func (r *rig) run() (stop func()) {
	relay := r.relay
	ctx, cancel := context.WithCancel(r.Context())
	var running sync.WaitGroup
	running.Go(func() { assert.NoError(r, relay.Run(ctx)) })
	stop = func() {
		cancel()
		running.Wait()
	}
	r.Cleanup(stop)
	return stop
}

// send takes properties as name=value;name=value.
func (r *rig) send(queue int, body, properties string) { r.sendFlagged(queue, 0, body, properties) }

func (r *rig) sendFlagged(queue, systemFlag int, body, properties string) {
	response, err := r.producer.Call(r.Context(), &protocol.Frame{Code: protocol.RequestSend, Body: []byte(body), Fields: protocol.Fields{
		"topic": inbox, "queueId": strconv.Itoa(queue), "sysFlag": strconv.Itoa(systemFlag),
		"properties": strings.NewReplacer("=", "\x01", ";", "\x02").Replace(properties),
	}})
	require.NoError(r, err)
	require.Zero(r, response.Code, response.Remark)
}

var logOffset atomic.Int64

// stored is a message as the inbox would have stored it at a time.
func stored(at time.Time, body, properties string) *primitive.MessageExt {
	m := &primitive.MessageExt{StoreTimestamp: at.UnixMilli(), CommitLogOffset: logOffset.Add(1), MsgId: message.NewID()}
	m.Topic, m.Body, m.Queue = inbox, []byte(body), &primitive.MessageQueue{Topic: inbox}
	for pair := range strings.SplitSeq(properties, ";") {
		name, value, _ := strings.Cut(pair, "=")
		m.WithProperty(name, value)
	}
	return m
}

// rejectAgain is a reject, as the inbox would have it if it were sent there now.
func (r *rig) rejectAgain(index int) *primitive.MessageExt {
	kept := r.broker.Messages(rejects)[index]
	m := stored(time.Now(), string(kept.Body), "")
	m.WithProperties(kept.Properties)
	m.MsgId = kept.Properties["UNIQ_KEY"]
	return m
}

// handle relays a batch without the consumer.
func (r *rig) handle(batch ...*primitive.MessageExt) {
	_, err := r.relay.handle(r.Context(), batch...)
	require.NoError(r, err)
}

func (r *rig) await(what string, condition func() bool) {
	require.Eventually(r, condition, 20*time.Second, 2*time.Millisecond, what)
}

func (r *rig) awaitCount(outcome Outcome, count uint64) {
	r.await(fmt.Sprint(count, " ", outcome), func() bool { return r.relay.Count(outcome) >= count })
}

func (r *rig) get(id string) message.Status {
	status, err := r.store.Get(r.Context(), message.ByID(id))
	require.NoError(r, err)
	return status
}

func (r *rig) waiting() int {
	stats, err := r.store.Stats(r.Context())
	require.NoError(r, err)
	return stats.Scheduled
}

func (r *rig) reasons() (reasons []string) {
	for _, m := range r.broker.Messages(rejects) {
		reasons = append(reasons, m.Properties["DELAYD_REJECTED"])
	}
	return reasons
}

// faultyStore fails every change while it has a fault, but for the cancels that a full Redis takes.
type faultyStore struct {
	redisstore.View
	fault           atomic.Pointer[error]
	refusals, pings atomic.Int64
	// afterLookup, if set, is called once, at the end of the next lookup.
	afterLookup atomic.Pointer[func()]

	mu sync.Mutex
	// batches are the ids of each submit that went through.
	batches [][]string
}

func (s *faultyStore) err() error {
	if fault := s.fault.Load(); fault != nil {
		s.refusals.Add(1)
		return *fault
	}
	return nil
}

// faultyView is what an intake gets of a faultyStore.
type faultyView struct {
	redisstore.View
	store *faultyStore
}

func (s *faultyStore) Within(scope topicset.Set) faultyView {
	return faultyView{s.View.Within(scope), s}
}

func (v faultyView) SubmitRequests(ctx context.Context, messages ...redisstore.Request) []message.Result {
	if len(messages) == 0 {
		return nil
	}
	results, ids := make([]message.Result, len(messages)), make([]string, len(messages))
	s := v.store
	err := s.err()
	for i, m := range messages {
		results[i].Err, ids[i] = err, m.ID
	}
	if err != nil {
		return results
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.batches = append(s.batches, ids)
	return v.View.SubmitRequests(ctx, messages...)
}

func (v faultyView) Revision(ctx context.Context, target message.Ref) (redisstore.Revision, error) {
	status, err := v.View.Revision(ctx, target)
	if hook := v.store.afterLookup.Swap(nil); hook != nil {
		(*hook)()
	}
	return status, err
}

func (v faultyView) Cancel(ctx context.Context, target message.Ref, options message.CancelOptions) (message.Status, error) {
	if err := v.store.err(); err != nil && (!errors.Is(err, redisstore.ErrFull) || options.Remember > 0) {
		return message.Status{}, err
	}
	return v.View.Cancel(ctx, target, options)
}

func (s *faultyStore) Ping(context.Context) error {
	defer s.pings.Add(1)
	if fault := s.fault.Load(); fault != nil {
		return *fault
	}
	return nil
}

func (v faultyView) CancelRevision(ctx context.Context, known redisstore.Revision, asked stamp) error {
	if err := v.store.err(); err != nil && !errors.Is(err, redisstore.ErrFull) {
		return err
	}
	return v.View.CancelRevision(ctx, known, asked)
}

func (v faultyView) ReplaceRevision(ctx context.Context, known redisstore.Revision, request redisstore.Request, changed stamp) (message.Status, error) {
	if err := v.store.err(); err != nil {
		return message.Status{}, err
	}
	return v.View.ReplaceRevision(ctx, known, request, changed)
}

func (s *faultyStore) MarkRead(ctx context.Context, source string, upTo stamp) (stamp, error) {
	if fault := s.fault.Load(); fault != nil && errors.Is(*fault, redisstore.ErrUnavailable) {
		return stamp{}, s.err()
	}
	return s.View.MarkRead(ctx, source, upTo)
}

type logBuffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (b *logBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *logBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}
