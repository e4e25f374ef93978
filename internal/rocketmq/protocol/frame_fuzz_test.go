package protocol

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/testing/fuzztest"
)

func framed(codec byte, header, body []byte) []byte {
	prefix := binary.BigEndian.AppendUint32(nil, uint32(4+len(header)+len(body)))
	prefix = binary.BigEndian.AppendUint32(prefix, uint32(codec)<<24|uint32(len(header)))
	return slices.Concat(prefix, header, body)
}

func binaryHeader(f *Frame) []byte {
	be := binary.BigEndian
	var fields []byte
	for name, value := range f.Fields {
		fields = append(be.AppendUint16(fields, uint16(len(name))), name...)
		fields = append(be.AppendUint32(fields, uint32(len(value))), value...)
	}
	header := append(be.AppendUint16(nil, uint16(f.Code)), 0, 0, 0)
	header = be.AppendUint32(be.AppendUint32(header, uint32(f.Opaque)), uint32(f.Flag))
	header = append(be.AppendUint32(header, uint32(len(f.Remark))), f.Remark...)
	return append(be.AppendUint32(header, uint32(len(fields))), fields...)
}

func FuzzReadFrame(f *testing.F) {
	f.Add(framed(codecJSON, []byte(`{"code":14,"opaque":7,"flag":1,"remark":"full","extFields":{"a":"b"}}`), []byte("body")))
	f.Add(append(framed(codecBinary, binaryHeader(&Frame{Code: 14, Fields: Fields{"a": "b"}}), nil), "the next"...))
	f.Add([]byte("\x00\xff\xff\x00\x00\x00\x00\x02{}")) // It promises 16 MiB.
	f.Add([]byte("\x00\x00\x00\x00\x00\x00\x00\x00"))
	f.Add([]byte("GET / HTTP/1.1\r\n\r\n"))
	f.Fuzz(func(t *testing.T, data []byte) {
		var frame *Frame
		var err error
		in := bytes.NewReader(data)
		fuzztest.RequireBounded(t, len(data), func() { frame, err = ReadFrame(in) })
		if err != nil {
			require.True(t, errors.Is(err, ErrBadFrame) || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF), err)
			return
		}
		end := 4 + int(binary.BigEndian.Uint32(data))
		require.Equal(t, len(data)-end, in.Len(), "the next frame's bytes must be left")
		require.True(t, bytes.HasSuffix(data[:end], frame.Body))
		if data[4] == codecBinary || end > MaxHeaderBytes/8 {
			return // JSON can't carry every byte, and its escapes could pass the limit.
		}

		var written bytes.Buffer
		require.NoError(t, frame.Write(&written))
		again, err := ReadFrame(&written)
		require.NoError(t, err)
		if len(frame.Fields) == 0 {
			frame.Fields = nil
		}
		require.Equal(t, frame, again)
	})
}

func FuzzBinaryHeader(f *testing.F) {
	f.Add(binaryHeader(&Frame{Code: 14, Opaque: -2, Flag: 1, Remark: "full", Fields: Fields{"queueId": "12", "": ""}}))
	f.Add([]byte("\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\xff\xff\xff\xff"))
	f.Fuzz(func(t *testing.T, header []byte) {
		var frame, again Frame
		var err error
		fuzztest.RequireBounded(t, len(header), func() { err = frame.decodeBinaryHeader(header) })
		if err != nil {
			return
		}
		written := binaryHeader(&frame)
		require.LessOrEqual(t, len(written), len(header), "it can't hold more than was sent")
		require.NoError(t, again.decodeBinaryHeader(written))
		require.Equal(t, frame, again)
	})
}

func FuzzDecodeRoute(f *testing.F) {
	f.Add([]byte(`{"brokerDatas":[{"brokerAddrs":{0:"a:1",1:"b:1"},"brokerName":"b"},{"brokerAddrs":{"1":"c:1"},"brokerName":"a"}],` +
		`"queueDatas":[{"brokerName":"b","perm":6,"readQueueNums":4,"writeQueueNums":8},{"brokerName":"a","perm":6,"readQueueNums":65532}]}`))
	f.Add([]byte(`{"mqTable":{{"brokerName":"a","queueId":0}:{"text":"1: {\"a\"}:"}}}`))
	f.Fuzz(func(t *testing.T, body []byte) {
		if json.Valid(body) {
			require.Equal(t, string(body), string(QuoteKeys(body)), "what is JSON already must stay as it is")
		}
		var brokers []Broker
		fuzztest.RequireBounded(t, len(body), func() { brokers, _ = DecodeRoute(body) })
		total := 0
		for _, b := range brokers {
			total += max(b.ReadQueues, b.WriteQueues)
			require.True(t, b.WriteQueues == 0 || b.Master != "", "there is nothing to write to")
			require.NotContains(t, b.Slaves, int64(MasterID))
		}
		require.LessOrEqual(t, total, MaxQueues)
		require.True(t, slices.IsSortedFunc(brokers, func(a, b Broker) int { return strings.Compare(a.Name, b.Name) }))
	})
}
