package park

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"net/netip"
	"testing"
	"testing/synctest"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/intake"
	"github.com/delayd/delayd/internal/intake/topicset"
	"github.com/delayd/delayd/internal/redisstore"
	"github.com/delayd/delayd/internal/rocketmq/convert"
	"github.com/delayd/delayd/internal/rocketmq/gateway/guard"
	"github.com/delayd/delayd/internal/rocketmq/protocol"
	"github.com/delayd/delayd/internal/testing/redistest"
	"github.com/delayd/delayd/message"
)

type frame = protocol.Frame

const (
	topic = "orders"
	// smallTopic holds two messages, for up to an hour.
	smallTopic = "small"
)

// fakeGuard allows every topic but those that it has a refusal for.
type fakeGuard struct {
	refusals   map[string]*frame
	isReadOnly bool
	limits     guard.Limits
	limitsErr  error
}

func (g *fakeGuard) Check(_ context.Context, _ guard.Peer, _ *frame, topic string) *frame {
	if g.isReadOnly {
		return &frame{Code: protocol.CodeNoPermission, Remark: "read-only"}
	}
	return g.refusals[topic]
}

func (g *fakeGuard) Authorize(_ context.Context, _ guard.Peer, _ *frame, topic string) *frame {
	return g.refusals[topic]
}

func (g *fakeGuard) Limits(context.Context, guard.Peer) (guard.Limits, error) {
	return g.limits, g.limitsErr
}

// rig is a parker on the real store, with a fake guard.
type rig struct {
	*require.Assertions
	*Parker
	ctx    context.Context
	redis  *miniredis.Miniredis
	store  *redisstore.Store
	intake *intake.Scoped
	lease  *redisstore.Lease
	guard  *fakeGuard
	peer   guard.Peer
}

func newRig(tb testing.TB) *rig {
	tb.Helper()
	r := &rig{Assertions: require.New(tb), ctx: tb.Context(), redis: redistest.Server(tb)}
	r.peer = guard.Peer{Local: netip.MustParseAddrPort("127.0.0.1:9900"), Broker: "broker-a"}
	r.guard = &fakeGuard{limits: guard.Limits{DelayLevels: protocol.DefaultDelayLevels(), MaxBodyBytes: protocol.MaxBodyBytes}}
	var err error
	r.store, err = redisstore.Open(r.ctx, redistest.Client(tb, r.redis), redisstore.Options{
		Shards: 1, Check: convert.CheckLabels,
		Quota: func(topic string) redisstore.Quota {
			return map[string]redisstore.Quota{smallTopic: {MaxWaiting: 2, MaxDelay: time.Hour}}[topic]
		},
	})
	r.NoError(err)
	r.lease, err = r.store.NewNode().Acquire(r.ctx, 0, 1000*time.Hour)
	r.NoError(err)
	r.intake = intake.New(r.store, intake.Options{}).Within(topicset.All())
	r.Parker = New(Options{
		Intake: r.intake, Guard: r.guard, Cluster: "main", PassTopics: []string{"inbox"},
		Pins: func(topic string) bool { return topic != "hooks" },
	})
	return r
}

// withRig runs a test under a fake clock.
func withRig(t *testing.T, test func(r *rig)) {
	t.Helper()
	t.Parallel()
	synctest.Test(t, func(t *testing.T) { test(newRig(t)) })
}

// properties encodes names and values.
func properties(pairs ...string) protocol.Properties {
	var encoded []byte
	for i := 0; i < len(pairs); i += 2 {
		encoded = protocol.AppendProperty(encoded, pairs[i], pairs[i+1])
	}
	return protocol.Properties(encoded)
}

// send is a producer's request, with its properties as names and values.
type send struct {
	topic, body   string
	queue         int
	flag, sysFlag int32
	with          []string
	isBatch       bool
}

// with is the usual send.
func with(pairs ...string) send { return send{with: pairs} }

// batchOf has a member with each body and properties.
func batchOf(members ...send) send {
	var body []byte
	for _, m := range members {
		body = protocol.AppendBatchMember(body, m.flag, []byte(cmp.Or(m.body, "body")), func(buf []byte) []byte {
			return append(buf, properties(m.with...)...)
		})
	}
	return send{body: string(body), isBatch: true, with: []string{"UNIQ_KEY", "BATCH", "WAIT", "true"}}
}

func (s send) on(topic string) send { s.topic = topic; return s }

func (s send) saying(body string) send { s.body = body; return s }

// frame makes one try of the send, which is born now.
func (s send) frame() *frame {
	return protocol.Send{
		Group: "shop", Topic: cmp.Or(s.topic, topic), QueueID: s.queue, Flag: s.flag, SysFlag: s.sysFlag, Batch: s.isBatch,
		BornAtMs: time.Now().UnixMilli(), Properties: properties(s.with...), Body: []byte(cmp.Or(s.body, "body")),
	}.Frame()
}

// headerOf returns a frame's header as it travels.
func headerOf(f *frame) []byte {
	var wire bytes.Buffer
	_ = f.Write(&wire) // A buffer takes anything.
	return wire.Bytes()[8 : 8+binary.BigEndian.Uint32(wire.Bytes()[4:])]
}

// answerAll takes the requests as the gateway does, and answers them in one call.
func (r *rig) answerAll(frames ...*frame) []*frame {
	requests := make([]*Request, len(frames))
	for i, f := range frames {
		r.True(MayTake(f.Code, headerOf(f), f.Body), "MayTake missed it")
		requests[i] = r.Take(f)
		r.NotNil(requests[i], "it would be passed on")
	}
	time.Sleep(time.Millisecond) // No client makes two tries in a millisecond.
	return r.Answer(r.ctx, r.peer, requests)
}

func (r *rig) answer(s send) *frame { return r.answerAll(s.frame())[0] }

// park makes a send that must succeed, and returns its handle.
func (r *rig) park(s send) string {
	response := r.answer(s)
	r.Equal(protocol.CodeSuccess, response.Code, response.Remark)
	return response.Fields["recallHandle"]
}

func (r *rig) recall(handle string) *frame {
	return r.answerAll(protocol.Recall{Topic: topic, Handle: handle}.Frame())[0]
}

func (r *rig) refused(response *frame, code int, words string) {
	r.Equal(code, response.Code, response.Remark)
	r.Contains(response.Remark, words)
}

// waiting counts the stored messages of every topic.
func (r *rig) waiting() int {
	stats, err := r.intake.Stats(r.ctx)
	r.NoError(err)
	return stats.Scheduled
}

func (r *rig) get(id string) message.Status {
	status, err := r.intake.Get(r.ctx, message.ByID(id))
	r.NoError(err)
	return status
}

func (r *rig) claim() *redisstore.Batch {
	batch, _, err := r.lease.Claim(r.ctx, redisstore.ClaimRequest{Topic: topic, MaxMessages: redisstore.MaxClaimMessages, MaxBytes: 8 << 20})
	r.NoError(err)
	return batch
}

func (r *rig) ack(batch *redisstore.Batch) error {
	acks := make([]redisstore.Settlement, len(batch.Messages))
	for i := range acks {
		acks[i] = redisstore.Settlement{Index: i, Action: redisstore.Ack}
	}
	_, err := batch.Settle(r.ctx, acks...)
	return err
}

// deliverAfter lets time pass, and then delivers what is due.
func (r *rig) deliverAfter(passed time.Duration) (delivered []message.Delivery) {
	time.Sleep(passed)
	for batch := r.claim(); len(batch.Messages) > 0; batch = r.claim() {
		delivered = append(delivered, batch.Messages...)
		r.NoError(r.ack(batch))
	}
	return delivered
}

func bodies(deliveries []message.Delivery) (all []string) {
	for _, d := range deliveries {
		all = append(all, string(d.Body))
	}
	return all
}

// seen returns the properties that a consumer of the delivery would see.
func seen(d message.Delivery) map[string]string {
	return protocol.Properties(convert.AppendProperties(nil, &d)).Map()
}

// sentOn is the send of a consumer that passes a delivery on, with more properties.
func sentOn(d message.Delivery, pairs ...string) send {
	for name, value := range seen(d) {
		pairs = append(pairs, name, value)
	}
	return with(pairs...).saying(string(d.Body))
}
