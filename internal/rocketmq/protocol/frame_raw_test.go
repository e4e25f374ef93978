package protocol

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const javaSendHeader = `{"code":310,"extFields":{"a":"shop","b":"orders","flag":"7","i":"KEYS\u0001\"opaque\":9 \u4e2d\u0002WAIT\u0001true"},` +
	`"flag":2,"language":"JAVA","opaque":-41,"serializeTypeCurrentRPC":"JSON","version":479}`

func TestAnEnvelopeIsSkimmedWithoutAllocating(t *testing.T) {
	const binaryHeader = "\x01\x36" + "\x00\x01\xdf" + "\xff\xff\xff\xd7" + "\x00\x00\x00\x02" + "\x00\x00\x00\x00\x00\x00\x00\x00"
	for _, raw := range []RawFrame{framed(codecJSON, []byte(javaSendHeader), nil), framed(codecBinary, []byte(binaryHeader), nil)} {
		assert.Equal(t, Envelope{Code: RequestSendCompact, Opaque: -41, Flag: FlagOneWay, Version: 479}, raw.Envelope())
		assert.Zero(t, testing.AllocsPerRun(10, func() { raw.Envelope() }))
	}
}

func TestFieldsThatAreNotStringsAreReadAsText(t *testing.T) {
	const header = `{"code":10,"remark":null,"extFields":{"queueId":1,"batch":false,"topic":"orders","unitName":null}}`
	frame, err := RawFrame(framed(codecJSON, []byte(header), nil)).Decode()
	require.NoError(t, err)
	assert.Equal(t, Fields{"queueId": "1", "batch": "false", "topic": "orders"}, frame.Fields)
}

func TestAJSONHeaderIsReadWholeOrRefused(t *testing.T) {
	for size := range len(javaSendHeader) {
		_, err := RawFrame(framed(codecJSON, []byte(javaSendHeader[:size]), nil)).Decode()
		assert.ErrorIs(t, err, ErrBadFrame, "%d bytes", size)
	}
}

// FuzzJSONHeader holds the hand-written decoder to what encoding/json makes of the same fields.
func FuzzJSONHeader(f *testing.F) {
	f.Add(`{"a":"shop","i":"KEYS\u0001k\u0002"}`)
	f.Add(`{"\u0061\\":"\ud83d\ude00\ud83d\n\/", "":"` + "\xff" + `\u0001"}`)
	f.Fuzz(func(t *testing.T, fields string) {
		raw := RawFrame(framed(codecJSON, []byte(`{"code":10,"extFields":`+fields+`,"opaque":5}`), nil))
		frame, err := raw.Decode()
		var want map[string]*string
		if json.Unmarshal([]byte(fields), &want) != nil || strings.Contains(fields, "null") {
			return
		}
		require.NoError(t, err)
		require.Equal(t, Envelope{Code: 10, Opaque: 5}, raw.Envelope())
		require.Equal(t, slices.Sorted(maps.Keys(want)), slices.Sorted(maps.Keys(frame.Fields)))
		for name, value := range want {
			require.Equal(t, *value, frame.Fields[name])
		}
		require.True(t, json.Valid(RawFrame(frame.Append(nil)).Header()))
	})
}
