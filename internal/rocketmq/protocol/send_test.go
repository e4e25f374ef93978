package protocol

import (
	"bytes"
	"crypto/rand"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/apache/rocketmq-client-go/v2/primitive"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/testing/fuzztest"
)

func overTheWire(t *testing.T, f *Frame) *Frame {
	t.Helper()
	var wire bytes.Buffer
	require.NoError(t, f.Write(&wire))
	read, err := ReadFrame(&wire)
	require.NoError(t, err)
	return read
}

func appendMember(buf []byte, m BatchMember) []byte {
	return AppendBatchMember(buf, m.Flag, m.Body, func(buf []byte) []byte { return append(buf, m.Properties...) })
}

// everyField has a value of its own in each field, so that two that are swapped show.
var everyField = Send{
	Group: "shop", Topic: "orders", Broker: "broker-a", QueueID: 3, DefaultQueues: 4, Flag: -5, SysFlag: 2,
	BornAtMs: 1798761600000, ReconsumeTimes: 6, Properties: "TAGS\x01已付\x02", Body: []byte("paid"),
}

func TestASendAndItsResultSurviveTheWire(t *testing.T) {
	for code, batch := range map[int]bool{RequestSend: false, RequestSendCompact: true} {
		send := everyField
		send.Batch = batch
		request := overTheWire(t, send.Frame())
		assert.Equal(t, code, request.Code)
		assert.Equal(t, send, DecodeSend(request))
	}
	result := SendResult{IDs: []string{"A1", "B2"}, QueueID: 3, Offset: 1 << 33}
	assert.Equal(t, result, decodeSendResult(overTheWire(t, result.Frame())))
}

func TestAFieldMakesABatchUnderAnyRequestCode(t *testing.T) {
	assert.True(t, DecodeSend(&Frame{Code: RequestSend, Fields: Fields{"batch": "true"}}).Batch)
	assert.True(t, DecodeSend(&Frame{Code: RequestSendCompact, Fields: Fields{"m": "true"}}).Batch)
	assert.False(t, DecodeSend(&Frame{Code: RequestSendCompact, Fields: Fields{"m": "false"}}).Batch)
	assert.True(t, DecodeSend(&Frame{Code: RequestSendBatch}).Batch)
}

func TestABatchMemberHasTheBytesThatTheGoClientWrites(t *testing.T) {
	m := primitive.NewMessage("orders", []byte("paid")).WithTag("已付")
	m.Flag = -5
	member := BatchMember{Flag: -5, Body: []byte("paid"), Properties: Properties(AppendProperty(nil, PropertyTags, "已付"))}

	assert.Equal(t, m.Marshal(), appendMember(nil, member))
	assert.Len(t, m.Marshal(), BatchFramingBytes+len(member.Body)+len(member.Properties))
	members, err := DecodeBatch(slices.Concat(m.Marshal(), m.Marshal()))
	require.NoError(t, err)
	assert.Equal(t, []BatchMember{member, member}, members)
}

func TestOnlyALargeBodyThatShrinksIsCompressed(t *testing.T) {
	random := make([]byte, 2*compressFromBytes)
	_, _ = rand.Read(random)
	for _, c := range []struct {
		body []byte
		flag int32
	}{{make([]byte, compressFromBytes-1), 0}, {make([]byte, compressFromBytes), SysFlagCompressed}, {random, 0}} {
		sent, flag := Compress(c.body)
		assert.Equal(t, c.flag, flag)
		plain, err := Inflate(sent, flag)
		require.NoError(t, err)
		assert.Equal(t, c.body, plain)
	}
}

func TestAStoredMessageIsReadBackByBothDecoders(t *testing.T) {
	stored := StoredMessage{
		Send: everyField, Offset: 1 << 33, Position: 0xabcdef, StoredAt: time.UnixMilli(1798761600007),
		BornHost: netip.MustParseAddrPort("[::ffff:10.0.0.1]:4000"), StoreHost: netip.MustParseAddrPort("10.0.0.2:10911"),
	}
	head, tail := stored.Encode()
	r := Record(slices.Concat(head, stored.Body, tail))

	m, err := r.Decode(Queue{QueueId: 3})
	require.NoError(t, err)
	assert.Equal(t, primitive.DecodeMessage(r)[0], m)
	assert.Equal(t, []string{"orders", "paid", "已付", "10.0.0.1:4000", "10.0.0.2:10911", stored.ID()},
		[]string{m.Topic, string(m.Body), m.GetTags(), m.BornHost, m.StoreHost, m.OffsetMsgId})
	assert.Equal(t, []int32{-5, 2, 6}, []int32{m.Flag, m.SysFlag, m.ReconsumeTimes})
	assert.Equal(t, []int64{1 << 33, 0xabcdef, 1798761600000, 1798761600007},
		[]int64{r.Offset(), r.Position(), m.BornTimestamp, r.StoredAt().UnixMilli()})
}

func TestARouteSurvivesTheWire(t *testing.T) {
	route := []Broker{
		{Name: "a", Master: "10.0.0.1:10911", Slaves: map[int64]string{1: "10.0.0.2:10911"}, ReadQueues: 8, WriteQueues: 4},
		{Name: "b", Slaves: map[int64]string{2: "10.0.0.3:10911"}, ReadQueues: 2},
	}
	got, err := DecodeRoute(EncodeRoute(route...))
	require.NoError(t, err)
	assert.Equal(t, route, got)
}

func FuzzDecodeBatch(f *testing.F) {
	f.Add(appendMember(appendMember(nil, BatchMember{Body: []byte("a"), Properties: "TAGS\x01t\x02"}), BatchMember{Flag: 7}))
	f.Add(bytes.Repeat([]byte{0xff}, 30))
	f.Fuzz(func(t *testing.T, body []byte) {
		var members []BatchMember
		var err error
		fuzztest.RequireBounded(t, len(body), func() { members, err = DecodeBatch(body) })
		if err != nil {
			return
		}
		for _, m := range members {
			encoded := appendMember(nil, m)
			require.Equal(t, encoded[unreadMemberBytes:], body[unreadMemberBytes:len(encoded)])
			body = body[len(encoded):]
		}
		require.Empty(t, body, "the members must be all of the batch")
	})
}

func FuzzProperties(f *testing.F) {
	f.Add("TAGS", "已付", int64(-1))
	f.Add("a", "b\x02DELAY\x013", int64(0))
	f.Add("a", "", int64(7))
	f.Fuzz(func(t *testing.T, name, value string, number int64) {
		p := Properties(AppendNumberProperty(AppendProperty(nil, "p"+name, value), "n", number))
		got := p.Map()
		for each, want := range got {
			require.Equal(t, want, p.Get(each))
		}
		if !ValidPropertyText(name) || !ValidPropertyText(value) {
			return
		}
		want := map[string]string{"n": Decimal(number)}
		if value != "" {
			want["p"+name] = value
		}
		require.Equal(t, want, got)
	})
}

// decodeSendResult reads the response to a send that succeeded.
func decodeSendResult(response *Frame) SendResult {
	f := response.Fields
	return SendResult{IDs: strings.Split(f["msgId"], ","), QueueID: int(f.Number("queueId")), Offset: f.Number("queueOffset")}
}
