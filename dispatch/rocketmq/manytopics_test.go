package rocketmq_test

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/dispatch/rocketmq"
	"github.com/delayd/delayd/internal/rocketmq/devbroker"
	"github.com/delayd/delayd/internal/testing/sendtest"
)

const manyTopics = 1000

func topicName(i int) string { return fmt.Sprint("topic-", i) }

func sendToEachTopic(t *testing.T, d *rocketmq.Destination) {
	t.Helper()
	for i := range manyTopics {
		sendtest.Send(t, d, sendtest.Unkeyed(topicName(i), 1))
	}
}

func (s *fakeNameServer) routeEachTopic(route ...placement) {
	for i := range manyTopics {
		s.setRoute(topicName(i), route)
	}
}

func (s *fakeNameServer) lookupsOfEachTopic() (total int) {
	for i := range manyTopics {
		total += s.lookups(topicName(i))
	}
	return total
}

func TestManyTopicsShareTheDialsToANameServerThatIsDown(t *testing.T) {
	t.Parallel()
	// It hangs up at once, as a load balancer with nothing behind it does.
	listener := listen(t, "127.0.0.1:0")
	var dials atomic.Int64
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			dials.Add(1)
			_ = conn.Close()
		}
	}()
	start := time.Now()
	sendToEachTopic(t, connect(t, never, listener.Addr().String()))
	assert.LessOrEqual(t, dials.Load(), 1+int64(time.Since(start)/(250*time.Millisecond)))
}

func TestLookupsAreBoundedWhileABrokerOfManyTopicsIsDown(t *testing.T) {
	t.Parallel()
	for name, inUse := range map[string]bool{"topics in use": true, "quiet topics": false} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := startFleet(t, hz, sh)
			f.nameServer.routeEachTopic(f.listed[hz], f.listed[sh])
			before, _ := f.node(rocketmq.Options{})
			sendToEachTopic(t, before)
			f.nameServer.routeEachTopic(f.listed[sh])

			d, _ := f.node(rocketmq.Options{})
			start := time.Now()
			sendToEachTopic(t, d)
			f.eventually(func() bool {
				if inUse {
					sendToEachTopic(t, d)
				}
				return f.nameServer.lookupsOfEachTopic() > 2*manyTopics+250
			})
			lookups, elapsed := f.nameServer.lookupsOfEachTopic(), time.Since(start)
			usual, extra := manyTopics*(2+int(elapsed/(10*time.Second))), 100*(2+int(elapsed/time.Second))
			assert.LessOrEqual(t, lookups, usual+extra)
		})
	}
}

func TestABrokerThatHangsOnManyTopicsHoldsUpNoTopicOfAnother(t *testing.T) {
	t.Parallel()
	hung := startBroker(t, devbroker.Options{OnSend: func(context.Context, []devbroker.Message) devbroker.Fault { return devbroker.Fault{Hang: true} }})
	f := startFleet(t, sh)
	f.nameServer.routeEachTopic(placement{broker: hz, addr: hung.addr})
	d, _ := f.node(rocketmq.Options{})

	var calls []*sendtest.Call
	for i := range manyTopics {
		calls = append(calls, sendtest.Start(t.Context(), t, d, sendtest.Unkeyed(topicName(i), 1)))
	}
	f.eventually(func() bool { return f.nameServer.lookupsOfEachTopic() >= manyTopics })
	sendtest.DeliverEventually(t, d, sendtest.Unkeyed(topic, 1))

	hung.stop() // Only this ends its requests.
	for _, call := range calls {
		require.Equal(t, unavailable, call.Wait()[0].Verdict)
	}
}
