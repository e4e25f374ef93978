package gateway

import (
	"bytes"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/rocketmq/protocol"
)

func TestFramesPassBothWaysAsTheirOriginalBytes(t *testing.T) {
	t.Parallel()
	client, broker := newNode(t).start().connect()
	frames := []protocol.RawFrame{
		plainSend(1, "small"),
		rawFrame(1, "\x00\x0b\x00\x01\xdf\x00\x00\x00\x02\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00", "binary"),
		plainSend(3, strings.Repeat("m", smallBufferBytes)),
		plainSend(4, strings.Repeat("large", 1<<20)),
		rawFrame(0, "{code:34,'lenient':1}", ""),
		javaFrame(0, 6, protocol.FlagResponse, delayedFields, "a response is never parked"),
	}
	for from, to := range map[*wire]*wire{client: broker, broker: client} {
		go from.send(frames...)
		for i, want := range frames {
			require.True(t, bytes.Equal(want, to.nextRaw()), "frame %d", i)
		}
	}
}

func TestALargeFrameFromTheBrokerIsStreamed(t *testing.T) {
	t.Parallel()
	client, broker := newNode(t).start().connect()
	half := javaFrame(0, 1, protocol.FlagResponse, "", strings.Repeat("m", 1<<20))[:1<<19]

	go broker.send(half)
	_, err := io.ReadFull(client.conn, make([]byte, len(half)))
	assert.NoError(t, err, "the first half must arrive before the second is sent")
}

func TestAPlainSendAllocatesNothing(t *testing.T) { // It is not parallel, since it counts for the whole process.
	client, broker := newNode(t).start().connect()
	send, answer, buf := plainSend(1, "body"), response(1), make([]byte, 1024)
	assert.Zero(t, testing.AllocsPerRun(200, func() {
		_, _ = client.conn.Write(send)
		_, _ = io.ReadFull(broker.conn, buf[:len(send)])
		_, _ = broker.conn.Write(answer)
		_, _ = io.ReadFull(client.conn, buf[:len(answer)])
	}))
	assert.Equal(t, answer, protocol.RawFrame(buf[:len(answer)]))
}

func TestTheTwoConnectionsCloseTogether(t *testing.T) {
	t.Parallel()
	n := newNode(t).start()
	client, broker := n.connect()
	require.NoError(t, client.conn.Close())
	broker.requireEnd()

	client, broker = n.connect()
	require.NoError(t, broker.conn.Close())
	client.requireEnd()
	require.Eventually(t, func() bool { return n.Stats().Connections == 0 }, patience, tick)
}

func TestWhileItsBrokerIsDownAClientIsToldToTryAnother(t *testing.T) {
	t.Parallel()
	n := newNode(t).start()
	n.guard.down.Store(true)
	client := dial(t, loopback(n.base+100))
	for _, send := range []protocol.RawFrame{plainSend(7, ""), delayedSend(7, "")} {
		refusal := client.call(send)
		assert.Equal(t, protocol.CodeNotAvailable, refusal.Code)
		assert.EqualValues(t, 7, refusal.Opaque)
		assert.Contains(t, refusal.Remark, "no connection to the broker a: connection refused")
	}

	n.guard.down.Store(false)
	require.Eventually(t, func() bool { return client.call(delayedSend(8, "")).Code == protocol.CodeSuccess }, patience, 50*tick)
	newWire(t, receive(t, n.guard.dialled).conn)
}

func TestAConsumerWithTwoConnectionsIsListedOnce(t *testing.T) {
	t.Parallel()
	client, broker := newNode(t).start().connect()
	client.send(request(protocol.RequestMembers, 1), request(protocol.RequestGroups, 2))
	broker.next()
	broker.next()

	const members = `{"consumerIdList":["b@1","a@1","b@1"]}`
	broker.send(response(1).WithBody([]byte(members)), response(2).WithBody([]byte(members)))
	assert.JSONEq(t, `{"consumerIdList":["a@1","b@1"]}`, string(client.next().Body))
	assert.JSONEq(t, members, string(client.next().Body), "the answers to other requests must stay as they are")
}

func TestABrokerHearsFromAClientThatSendsOnlyDelayedMessages(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	n.options.KeepAlive = time.Nanosecond
	client, broker := n.start().connect()
	client.call(delayedSend(1, "parked"))

	heard := broker.next()
	assert.Equal(t, protocol.Probe().Code, heard.Code)
	assert.Equal(t, protocol.FlagOneWay, heard.Flag, "the client would get an answer that it never asked for")
}
