package devbroker

import (
	"net"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/rocketmq/protocol"
)

func TestAnEmptyPullWaitsForAMessageOrItsTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, network := servePipes(t, Options{})
		reader, writer := network.dial(), network.dial()
		start := time.Now()

		assert.Equal(t, protocol.CodeNoNewMessage, reader.call(protocol.RequestPull, longPoll(0), "").Code)
		assert.Equal(t, 20*time.Second, time.Since(start))

		reader.ask(protocol.RequestPull, longPoll(0), "")
		time.Sleep(time.Second)
		writer.must(protocol.RequestSend, inOrders(nil), "a")
		assert.Equal(t, []string{"a"}, pulled(reader.answer()))
		assert.Equal(t, 21*time.Second, time.Since(start))
	})
}

func TestAPullSkipsWhatItsFilterLeavesOut(t *testing.T) {
	_, network := servePipes(t, Options{})
	p := network.dial()
	for _, tag := range []string{"new", "paid", "sent", "new"} {
		p.must(protocol.RequestSendCompact, fields{"b": "orders", "i": "TAGS\x01" + tag + "\x02"}, tag)
	}
	p.join("billing", "a", "paid || sent")

	byHeartbeat := p.must(protocol.RequestPull, longPoll(0), "")
	byRequest := p.must(protocol.RequestPull, inOrders(fields{"sysFlag": protocol.Decimal(protocol.PullHasFilter), "subscription": "sent"}), "")

	assert.Equal(t, []string{"paid", "sent"}, pulled(byHeartbeat))
	assert.Equal(t, "4", byHeartbeat.Fields["nextBeginOffset"])
	assert.Equal(t, []string{"sent"}, pulled(byRequest))
}

func TestADelayLevelHoldsAMessageForItsTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, network := servePipes(t, Options{})
		p := network.dial()
		p.must(protocol.RequestSend, inOrders(fields{"properties": "DELAY\x012\x02"}), "5 s")
		p.must(protocol.RequestSend, inOrders(fields{"properties": "DELAY\x0199\x02"}), "2 h")
		start := time.Now()

		time.Sleep(3 * time.Hour)

		held := b.Messages("orders")
		require.Equal(t, []string{"5 s", "2 h"}, bodies(held))
		assert.Equal(t, 5*time.Second, held[0].StoredAt.Sub(start))
		assert.Equal(t, 2*time.Hour, held[1].StoredAt.Sub(start))
	})
}

func TestOffsetsAreFoundByPlaceAndByTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, network := servePipes(t, Options{})
		p := network.dial()
		start := time.Now()
		for range 3 {
			p.must(protocol.RequestSend, inOrders(nil), "x")
			time.Sleep(time.Second)
		}
		offset := func(code int, more fields) string { return p.must(code, inOrders(more), "").Fields["offset"] }

		assert.Equal(t, "0", offset(protocol.RequestMinOffset, nil))
		assert.Equal(t, "3", offset(protocol.RequestMaxOffset, nil))
		assert.Equal(t, "1", offset(protocol.RequestOffsetAtTime, fields{"timestamp": protocol.Decimal(start.UnixMilli() + 1)}))
		assert.Equal(t, "0", offset(protocol.RequestSavedOffset, nil))
		p.must(protocol.RequestPull, inOrders(fields{"sysFlag": protocol.Decimal(protocol.PullSavesOffset), "commitOffset": "2"}), "")
		assert.Equal(t, "2", offset(protocol.RequestSavedOffset, nil))
	})
}

func TestMembersAreToldWhenOneJoinsOrLeaves(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, network := servePipes(t, Options{})
		a, b, c := network.dial(), network.dial(), network.dial()
		members := func() string { return string(a.must(protocol.RequestMembers, inOrders(nil), "").Body) }

		a.join("billing", "a", "*")
		b.join("billing", "b", "*")
		b.join("billing", "b", "*")
		c.join("billing", "c", "*")
		assert.JSONEq(t, `{"consumerIdList":["a","b","c"]}`, members())
		assert.Equal(t, 3, a.notices)

		b.must(protocol.RequestUnregister, inOrders(nil), "")
		require.NoError(t, c.conn.Close())
		synctest.Wait()
		assert.JSONEq(t, `{"consumerIdList":["a"]}`, members())
		assert.Equal(t, 5, a.notices)
	})
}

func TestAQueueHasOneHolderUntilItUnlocksLeavesOrFallsSilent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, network := servePipes(t, Options{})
		const request = `{"consumerGroup":"billing","mqSet":[{"topic":"orders","brokerName":"devbroker","queueId":1}]}`
		locks := func(p *peer) bool {
			return strings.Contains(string(p.must(protocol.RequestLock, nil, request).Body), "orders")
		}
		a, b := network.dial(), network.dial()

		require.True(t, locks(a))
		b.must(protocol.RequestUnlock, nil, request)
		require.False(t, locks(b))
		a.must(protocol.RequestUnlock, nil, request)
		require.True(t, locks(b))

		time.Sleep(lockLifetime)
		require.False(t, locks(a))
		time.Sleep(time.Millisecond)
		require.True(t, locks(a))

		require.NoError(t, a.conn.Close())
		synctest.Wait()
		require.True(t, locks(b))
	})
}

func TestARouteNamesTheAddressThatTheClientReached(t *testing.T) {
	_, address := serve(t, Options{})
	assert.Contains(t, string(dial(t, address).must(protocol.RequestRoute, inOrders(nil), "").Body), `{"0":"`+address+`"}`)

	_, network := servePipes(t, Options{Advertise: "proxy:1"})
	assert.Contains(t, string(network.dial().must(protocol.RequestRoute, inOrders(nil), "").Body), `{"0":"proxy:1"}`)
}

func TestServingAgainKeepsTheMessages(t *testing.T) {
	b := New(Options{})
	for _, body := range []string{"before", "after"} {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		require.NoError(t, err)
		stop := serveOn(t, b, listener)
		p := dial(t, listener.Addr().String())
		p.must(protocol.RequestSend, inOrders(nil), body)

		stop()

		p.requireCut()
	}
	assert.Equal(t, []string{"before", "after"}, bodies(b.Messages("orders")))
}

func TestABadRequestIsRefusedAndStoresNothing(t *testing.T) {
	b, network := servePipes(t, Options{})
	p := network.dial()
	member := string(text("a").Marshal())

	for name, c := range map[string]struct {
		code      int
		arguments fields
		body      string
		want      int
	}{
		"unknown request":      {9999, nil, "", protocol.CodeUnsupported},
		"topic name":           {protocol.RequestSend, fields{"topic": "a b"}, "x", protocol.CodeBadParameter},
		"template topic":       {protocol.RequestRoute, fields{"topic": protocol.TemplateTopic}, "", protocol.CodeNoTopic},
		"queue":                {protocol.RequestSend, inOrders(fields{"queueId": "4"}), "x", protocol.CodeBadParameter},
		"transaction":          {protocol.RequestSend, inOrders(fields{"sysFlag": "4"}), "x", protocol.CodeNoPermission},
		"batch cut in a head":  {protocol.RequestSendBatch, fields{"b": "orders"}, member + member[:10], protocol.CodeSystemError},
		"batch cut in a body":  {protocol.RequestSendBatch, fields{"b": "orders"}, member + member[:20], protocol.CodeSystemError},
		"batch cut in a tail":  {protocol.RequestSendBatch, fields{"b": "orders"}, member + member[:22] + "\x01", protocol.CodeSystemError},
		"batch to retry topic": {protocol.RequestSendBatch, fields{"b": "%RETRY%billing"}, member, protocol.CodeIllegalMessage},
		"heartbeat":            {protocol.RequestHeartbeat, nil, "{", protocol.CodeSystemError},
		"long heartbeat":       {protocol.RequestHeartbeat, nil, strings.Repeat(" ", protocol.MaxHeaderBytes) + "{}", protocol.CodeBadParameter},
		"send back nothing":    {protocol.RequestSendBack, fields{"offset": "7"}, "", protocol.CodeSystemError},
		"SQL filter":           {protocol.RequestPull, inOrders(fields{"expressionType": "SQL92"}), "", protocol.CodeUnsupported},
		"pull past the end":    {protocol.RequestPull, longPoll(7), "", protocol.CodeOffsetMoved},
	} {
		assert.Equal(t, c.want, p.call(c.code, c.arguments, c.body).Code, name)
	}
	assert.Empty(t, b.Messages("orders"))
}
