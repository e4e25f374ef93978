package devbroker

import (
	"bytes"
	"context"
	"encoding/binary"
	"net"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/rocketmq/protocol"
	"github.com/delayd/delayd/internal/testing/fuzztest"
)

func batchMember(r *record) []byte {
	member := append(append32(append32(make([]byte, 12), r.flag), len(r.body)), r.body...)
	return append(binary.BigEndian.AppendUint16(member, uint16(len(r.properties))), r.properties...)
}

func FuzzSplitBatch(f *testing.F) {
	f.Add(slices.Concat(batchMember(&record{body: []byte("a"), properties: "TAGS\x01t\x02"}), batchMember(&record{flag: 7})))
	f.Add(bytes.Repeat([]byte{0xff}, 30))
	f.Fuzz(func(t *testing.T, body []byte) {
		var batch []*record
		var err error
		fuzztest.RequireBounded(t, len(body), func() { batch, err = splitBatch(&record{body: body}) })
		if err != nil {
			return
		}
		for _, r := range batch {
			const unreadBytes = 12
			member := batchMember(r)
			require.Equal(t, member[unreadBytes:], body[unreadBytes:len(member)])
			body = body[len(member):]
		}
		require.Empty(t, body, "the members must be all of the batch")
	})
}

// FuzzRequest makes one request of a broker that holds a message. Fields are name=value, between spaces.
func FuzzRequest(f *testing.F) {
	const queue, locks = "topic=t queueId=0 consumerGroup=g ", `{"consumerGroup":"g","clientId":"c","mqSet":[{"topic":"t","queueId":0}]}`
	f.Add(protocol.RequestSend, queue+"sysFlag=1 properties=DELAY\x0119\x02", []byte("x\x9cKLJ\x06\x00\x02M\x01'"))
	f.Add(protocol.RequestSendBatch, "b=t e=1", batchMember(&record{body: []byte("a")}))
	f.Add(protocol.RequestPull, queue+"sysFlag=7 queueOffset=0 maxMsgNums=9 commitOffset=1 subscription=a||b", []byte{})
	f.Add(protocol.RequestHeartbeat, "",
		[]byte(`{"clientID":"c","consumerDataSet":[{"groupName":"g","subscriptionDataSet":[{"topic":"t","subString":"*"}]}]}`))
	f.Add(protocol.RequestSendBack, "offset=0 group=g delayLevel=2 maxReconsumeTimes=3", []byte{})
	f.Add(protocol.RequestCreateTopic, "topic=u writeQueueNums=64", []byte{})
	for _, code := range []int{
		protocol.RequestLock, protocol.RequestUnlock, protocol.RequestRoute, protocol.RequestSaveOffset, protocol.RequestSavedOffset,
		protocol.RequestOffsetAtTime, protocol.RequestMembers, protocol.RequestUnregister, protocol.RequestMemberReport,
	} {
		f.Add(code, queue+"commitOffset=1 timestamp=5 clientId=c", []byte(locks))
	}
	f.Fuzz(func(t *testing.T, code int, arguments string, body []byte) {
		socket, other := net.Pipe()
		defer socket.Close()
		defer other.Close()
		b, c := New(Options{}), &connection{socket: socket, outbox: make(chan *frame, outboxFrames)}
		first := &frame{Code: protocol.RequestSend, Fields: fields{"topic": "t"}, Body: []byte("first")}
		_, err := b.send(t.Context(), c, first)
		require.NoError(t, err)

		request := &frame{Code: code, Opaque: 7, Fields: fields{}, Body: body}
		for field := range strings.SplitSeq(arguments, " ") {
			name, value, _ := strings.Cut(field, "=")
			request.Fields[name] = value
		}
		delete(request.Fields, "suspendTimeoutMillis") // A pull would wait that long.
		ctx, cancel := context.WithTimeout(t.Context(), patience)
		defer cancel()
		b.start(ctx, c, request)
		c.tasks.Wait()

		answers := 0
		for len(c.outbox) > 0 {
			if response := <-c.outbox; response.Flag == protocol.FlagResponse {
				var wire bytes.Buffer
				require.NoError(t, response.Write(&wire))
				read, err := protocol.ReadFrame(&wire)
				require.NoError(t, err)
				require.Equal(t, request.Opaque, read.Opaque)
				answers++
			}
		}
		require.Equal(t, 1, answers)
		require.Equal(t, "first", string(b.Messages("t")[0].Body))
	})
}
