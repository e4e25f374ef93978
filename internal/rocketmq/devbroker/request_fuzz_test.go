package devbroker

import (
	"strings"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/rocketmq/protocol"
)

// FuzzRequest makes one request of a broker that holds a message. Fields are name=value, between spaces.
func FuzzRequest(f *testing.F) {
	const queue, locks = "topic=t queueId=0 consumerGroup=g ", `{"consumerGroup":"g","clientId":"c","mqSet":[{"topic":"t","queueId":0}]}`
	f.Add(protocol.RequestSend, queue+"sysFlag=1 properties=DELAY\x0119\x02", []byte("x\x9cKLJ\x06\x00\x02M\x01'"))
	f.Add(protocol.RequestSendBatch, "b=t e=1", text("a").Marshal())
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
		request := &frame{Code: code, Opaque: 7, Fields: fields{}}
		for field := range strings.SplitSeq(arguments, " ") {
			name, value, _ := strings.Cut(field, "=")
			request.Fields[name] = value
		}
		if len(arguments) > protocol.MaxHeaderBytes/16 {
			return // With JSON's escapes it may not be a valid frame.
		}
		request.Body = body
		synctest.Test(t, func(t *testing.T) {
			b, network := servePipes(t, Options{})
			p := network.dial()
			p.must(protocol.RequestSend, fields{"topic": "t"}, "first")

			require.NoError(t, request.Write(p.conn))
			require.Equal(t, request.Opaque, p.answer().Opaque)
			synctest.Wait()
			require.Zero(t, p.call(protocol.RequestTopicList, nil, "").Opaque, "it must be answered only once")
			require.Equal(t, "first", string(b.Messages("t")[0].Body))
		})
	})
}
