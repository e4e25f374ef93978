package devbroker

import (
	"context"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/rocketmq/protocol"
	"github.com/delayd/delayd/internal/rocketmq/server"
)

func TestPastMaxBytesTheOldestMessagesOfAnyTopicAreDropped(t *testing.T) {
	b, network := servePipes(t, Options{MaxBytes: 35_000})
	p := network.dial()
	body := strings.Repeat("x", 10_000)

	for _, topic := range []string{"orders", "other", "orders", "orders", "orders"} {
		p.must(protocol.RequestSend, fields{"topic": topic}, body)
	}

	assert.Empty(t, b.Messages("other"))
	assert.Len(t, b.Messages("orders"), 3)
	behind := p.call(protocol.RequestPull, longPoll(0), "")
	assert.Equal(t, protocol.CodeOffsetMoved, behind.Code)
	assert.Equal(t, "1", behind.Fields["nextBeginOffset"])
	assert.Len(t, pulled(p.must(protocol.RequestPull, longPoll(1), "")), 3)
	assert.Equal(t, protocol.CodeNoOffset, p.call(protocol.RequestSavedOffset, inOrders(nil), "").Code)
}

func TestAPullIsBoundedInMessagesAndBytes(t *testing.T) {
	_, network := servePipes(t, Options{})
	p := network.dial()
	p.must(protocol.RequestSendBatch, fields{"b": "orders"}, strings.Repeat(string(text("x").Marshal()), 40))
	p.must(protocol.RequestSend, inOrders(nil), strings.Repeat("x", 2*maxPullBytes))

	assert.Len(t, pulled(p.must(protocol.RequestPull, longPoll(0), "")), 32)
	assert.Len(t, pulled(p.must(protocol.RequestPull, longPoll(32), "")), 8)
	assert.Len(t, pulled(p.must(protocol.RequestPull, longPoll(40), "")), 1)
}

func TestTopicsAndTheirQueuesAreBounded(t *testing.T) {
	b := New(Options{})
	for i := range maxTopics {
		require.NoError(t, b.CreateTopic("t"+protocol.Decimal(i), 2))
	}

	assert.ErrorContains(t, b.CreateTopic("more", 1), "at most 1024 topics")
	assert.ErrorContains(t, b.CreateTopic("t0", 65), "2 to 64 queues")
	assert.ErrorContains(t, b.CreateTopic("t0", 1), "2 to 64 queues")
	assert.NoError(t, b.CreateTopic("t0", 64))
}

func TestANewGroupPastTheLimitNeedsAnIdleOneToForget(t *testing.T) {
	_, network := servePipes(t, Options{})
	p := network.dial()
	for i := range maxGroups {
		require.Equal(t, protocol.CodeSuccess, p.join("g"+protocol.Decimal(i), "a", "*").Code)
	}

	assert.Equal(t, protocol.CodeNoPermission, p.join("more", "a", "*").Code)
	p.must(protocol.RequestUnregister, fields{"consumerGroup": "g7"}, "")
	assert.Equal(t, protocol.CodeSuccess, p.join("more", "a", "*").Code)
}

func TestConnectionsAreBoundedAndIdleOnesClosed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, network := servePipes(t, Options{})
		for range server.MaxConnections {
			network.dial()
		}
		start := time.Now()

		network.dial().requireCut()
		assert.Zero(t, time.Since(start))

		time.Sleep(server.IdleTimeout + time.Second)
		network.dial().must(protocol.RequestTopicList, nil, "")
	})
}

func TestHeldPullsAreBoundedAndEndWithTheirConnection(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, network := servePipes(t, Options{})
		greedy, other := network.dial(), network.dial()
		for range maxHeldPulls {
			greedy.ask(protocol.RequestPull, longPoll(0), "")
		}
		synctest.Wait()

		assert.Equal(t, protocol.CodeBusy, other.call(protocol.RequestPull, longPoll(0), "").Code)

		require.NoError(t, greedy.conn.Close())
		synctest.Wait()
		assert.Equal(t, protocol.CodeNoNewMessage, other.call(protocol.RequestPull, longPoll(0), "").Code)
	})
}

func TestABadFrameClosesItsConnectionAtOnce(t *testing.T) {
	for name, data := range map[string]string{
		"too long":      "\x01\x00\x00\x00\x00\x00\x00\x02",
		"too short":     "\x00\x00\x00\x00\x00\x00\x00\x00",
		"long header":   "\x00\x10\x00\x00\x00\x08\x00\x00",
		"unknown codec": "\x00\x00\x00\x06\x02\x00\x00\x02",
		"not JSON":      "\x00\x00\x00\x06\x00\x00\x00\x02{{",
		"HTTP":          "GET / HTTP/1.1\r\n\r\n",
	} {
		synctest.Test(t, func(t *testing.T) {
			_, network := servePipes(t, Options{})
			p, start := network.dial(), time.Now()

			_, err := p.conn.Write([]byte(data))

			require.NoError(t, err, name)
			p.requireCut()
			assert.Zero(t, time.Since(start), name)
		})
	}
}

func TestASendHeldByTheHookHoldsUpNeitherOthersNorShutdown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, network := servePipes(t, Options{OnSend: func(ctx context.Context, batch []Message) Fault {
			if string(batch[0].Body) == "slow" {
				<-ctx.Done()
			}
			return Fault{Cut: string(batch[0].Body) == "cut"}
		}})
		p, start := network.dial(), time.Now()

		p.ask(protocol.RequestSend, inOrders(nil), "slow")
		p.must(protocol.RequestSend, inOrders(nil), "quick")
		assert.Equal(t, []string{"quick"}, bodies(b.Messages("orders")))

		p.ask(protocol.RequestSend, inOrders(nil), "cut")
		p.requireCut()
		assert.Zero(t, time.Since(start))
	})
}
