package park

import (
	"maps"
	"slices"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/rocketmq/convert"
	"github.com/delayd/delayd/internal/rocketmq/gateway/guard"
	"github.com/delayd/delayd/internal/rocketmq/instruction"
	"github.com/delayd/delayd/internal/rocketmq/protocol"
	"github.com/delayd/delayd/internal/testing/fuzztest"
	"github.com/delayd/delayd/message"
)

func FuzzTake(f *testing.F) {
	for _, seed := range slices.Concat(slices.Collect(maps.Values(takenFrames())), slices.Collect(maps.Values(passedFrames()))) {
		s := protocol.DecodeSend(seed)
		f.Add(string(s.Properties), s.Body, s.SysFlag, s.Batch)
	}
	parker := New(Options{})
	f.Fuzz(func(t *testing.T, text string, body []byte, sysFlag int32, isBatch bool) {
		if !utf8.ValidString(text) {
			return // A header can't carry it.
		}
		sent := protocol.Properties(text)
		d := convert.ReadProperties(topic, 0, nil, sent.Map())
		require.Equal(t, instruction.Present(&d), hasInstruction(sent))

		request := protocol.Send{Topic: topic, Properties: sent, Body: body, SysFlag: sysFlag, Batch: isBatch}.Frame()
		j := job{Request: parker.Take(request)}
		if j.Request == nil {
			return
		}
		require.True(t, MayTake(request.Code, headerOf(request), body), "MayTake missed a request that Take wants")
		if parker.read(&j, guard.Peer{}, guard.Limits{DelayLevels: anyLevels}) != nil {
			return
		}
		require.LessOrEqual(t, j.bodyBytes, message.MaxBodyBytes)
		require.Equal(t, topic, j.ref.Topic)
		require.True(t, len(j.members) == 1 || j.action == instruction.Submit)
	})
}

func FuzzHandle(f *testing.F) {
	f.Add(encodeHandle(&message.Status{Message: message.Message{ID: "a b", Topic: topic, OrderKey: "k"}, DeliveryID: "00"}, "broker-a", "KEY"))
	f.Add(protocol.RecallHandle{Topic: topic, Broker: "broker-a", DueMs: handleMark, UniqueKey: "KEY"}.Encode())
	f.Fuzz(func(t *testing.T, encoded string) {
		var decoded handle
		var ok bool
		fuzztest.RequireBounded(t, len(encoded), func() { decoded, ok = decodeHandle(encoded) })
		if ok {
			again, _ := decodeHandle(encodeHandle(&decoded.message, "broker-a", decoded.uniqueKey))
			require.Equal(t, decoded, again)
		}
	})
}
