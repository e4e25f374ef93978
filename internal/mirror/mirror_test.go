package mirror_test

import (
	"context"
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

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/delayd/delayd/dispatch/rocketmq"
	"github.com/delayd/delayd/internal/mirror"
	"github.com/delayd/delayd/internal/rocketmq/devbroker"
	"github.com/delayd/delayd/internal/rocketmq/protocol"
	"github.com/delayd/delayd/internal/rocketmq/remoting"
)

// The client library starts a goroutine when it is loaded.
func TestMain(m *testing.M) { goleak.VerifyTestMain(m, goleak.IgnoreCurrent()) }

type rig struct {
	*testing.T
	*devbroker.Broker
	producer *remoting.Client
}

// newRig's broker does as fault says with each send to the topic later.
func newRig(t *testing.T, fault func(batch []devbroker.Message) int) rig {
	t.Parallel()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	broker := devbroker.New(devbroker.Options{OnSend: func(_ context.Context, batch []devbroker.Message) devbroker.Fault {
		if fault == nil || batch[0].Topic != "later" {
			return devbroker.Fault{}
		}
		return devbroker.Fault{Code: fault(batch)}
	}})
	var serving sync.WaitGroup
	ctx, stop := context.WithCancel(context.WithoutCancel(t.Context()))
	serving.Go(func() { assert.NoError(t, broker.Serve(ctx, listener)) })
	r := rig{t, broker, remoting.Dialer{}.NewClient(listener.Addr().String())}
	t.Cleanup(func() {
		r.producer.Close()
		stop()
		serving.Wait()
	})
	return r
}

// send takes properties as name=value.
func (r rig) send(queue int, body string, systemFlag int, properties ...string) {
	response, err := r.producer.Call(r.Context(), &protocol.Frame{Code: protocol.RequestSend, Body: []byte(body), Fields: protocol.Fields{
		"topic": "now", "queueId": strconv.Itoa(queue), "sysFlag": strconv.Itoa(systemFlag),
		"properties": strings.ReplaceAll(strings.Join(properties, "\x02"), "=", "\x01"),
	}})
	require.NoError(r, err)
	require.Zero(r, response.Code)
}

func (r rig) start(settings mirror.Settings) (stop func()) {
	settings.Group, settings.From, settings.To = "copy", "now", "later"
	addrs := []string{r.producer.Addr()}
	cluster, err := rocketmq.NewCluster(rocketmq.ClusterOptions{NameServers: addrs})
	require.NoError(r, err)
	m, err := mirror.New(settings, addrs, remoting.Dialer{}, cluster, slog.New(slog.DiscardHandler))
	require.NoError(r, err)
	ctx, cancel := context.WithCancel(r.Context())
	var running sync.WaitGroup
	running.Go(func() { assert.NoError(r, m.Run(ctx, false)) })
	stop = func() {
		cancel()
		running.Wait()
		assert.NoError(r, cluster.Close())
	}
	r.Cleanup(stop)
	return stop
}

func (r rig) await(topic string, count int) (bodies []string) {
	require.Eventually(r, func() bool { return len(r.Messages(topic)) >= count }, time.Minute, 5*time.Millisecond)
	for _, m := range r.Messages(topic) {
		bodies = append(bodies, string(m.Body))
	}
	return bodies
}

func TestACopyComesAfterTheDelayWithAllThatABrokerWouldNotActOnAgain(t *testing.T) {
	const delay = 200 * time.Millisecond
	r := newRig(t, nil)
	r.send(2, "paid", 0, "UNIQ_KEY=ABC", "TAGS=已付", "KEYS=a b", "user=7", "SHARDING_KEY=k", "DELAYD_ID=o1", "TIMER_DELIVER_MS=1", "TRAN_MSG=true")
	r.start(mirror.Settings{Delay: delay, FromStart: true})
	r.await("later", 1)

	original, copied := r.Messages("now")[0], r.Messages("later")[0]
	due := original.StoredAt.Truncate(time.Millisecond).Add(delay)
	assert.False(t, copied.StoredAt.Before(due))
	assert.Equal(t, 2, copied.Queue)
	assert.Equal(t, map[string]string{
		"UNIQ_KEY": "ABC", "TAGS": "已付", "KEYS": "a b", "user": "7", "SHARDING_KEY": "k",
		"DELAYD_ID": "o1", "DELAYD_DUE_MS": strconv.FormatInt(due.UnixMilli(), 10),
	}, copied.Properties)
}

func TestANewGroupSkipsThePastUnlessItIsFromTheStart(t *testing.T) {
	r := newRig(t, nil)
	r.send(0, "old", 0)
	require.Eventually(t, func() bool { return time.Since(r.Messages("now")[0].StoredAt) > 2*time.Millisecond }, time.Minute, time.Millisecond)
	r.start(mirror.Settings{})
	r.send(0, "new", 0)
	assert.Equal(t, []string{"new"}, r.await("later", 1))
}

func TestOrderHoldsThroughFailuresRestartsAndFewerQueues(t *testing.T) {
	var sends atomic.Int32
	r := newRig(t, func([]devbroker.Message) int {
		if sends.Add(1) == 3 {
			return protocol.CodeBusy
		}
		return protocol.CodeSuccess
	})
	require.NoError(t, r.CreateTopic("later", 2))
	const count = 2000
	for i := range count {
		r.send(i%4, fmt.Sprintf("%d %04d", i%4, i), 0)
	}
	stop := r.start(mirror.Settings{FromStart: true, Buffer: 20})
	r.await("later", 100)
	stop()
	r.start(mirror.Settings{FromStart: true})
	require.Len(t, r.await("later", count), count)

	bodies, targets := map[byte][]string{}, map[byte]int{}
	for _, m := range r.Messages("later") {
		source := m.Body[0]
		if target, seen := targets[source]; seen {
			require.Equal(t, target, m.Queue)
		}
		bodies[source], targets[source] = append(bodies[source], string(m.Body)), m.Queue
	}
	for _, queue := range bodies {
		assert.True(t, slices.IsSorted(queue))
		assert.Len(t, slices.Compact(queue), count/4)
	}
}

func TestWhatCanNeverBeCopiedIsADeadLetterAndRepeatsNoOther(t *testing.T) {
	r := newRig(t, func(batch []devbroker.Message) int {
		if slices.ContainsFunc(batch, func(m devbroker.Message) bool { return string(m.Body) == "refused" }) {
			return protocol.CodeIllegalMessage
		}
		return protocol.CodeSuccess
	})
	const compressedWithLZ4 = 1 | 1<<8
	r.send(0, "a", 0)
	r.send(0, "refused", 0)
	r.send(0, "b", 0)
	r.send(0, "lz4", compressedWithLZ4)
	r.send(0, "c", 0)
	r.start(mirror.Settings{FromStart: true})
	assert.Equal(t, []string{"refused", "lz4"}, r.await("%DLQ%copy", 2))
	assert.Equal(t, []string{"a", "b", "c"}, r.await("later", 3))
}
