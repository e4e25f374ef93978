package protocol

import (
	"bytes"
	"net/netip"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// The file has five frames, as they were on the wire between RocketMQ 5.3.3's Java client and
// broker: a send of 5,000 bytes and its response, a batch of two and its response, and the response
// to a pull of all three. They keep the encoders and decoders from being wrong in the same way.
func TestFramesOfARealClientAndBrokerDecodeAndEncodeAgain(t *testing.T) {
	data, err := os.ReadFile("testdata/java-5.3.3.frames")
	require.NoError(t, err)
	wire := bytes.NewReader(data)
	next := func() *Frame {
		f, err := ReadFrame(wire)
		require.NoError(t, err)
		return f
	}
	request, singleResult, batch, batchResult, pulled := next(), decodeSendResult(next()), DecodeSend(next()), decodeSendResult(next()), next()

	single := DecodeSend(request)
	assert.Equal(t, Send{
		Group: "shop", Topic: "orders", Broker: "broker-a", QueueID: 1, DefaultQueues: 4, Flag: 7, SysFlag: 769, BornAtMs: 1798705482989,
		Properties: "shop\x01杭州\x02KEYS\x01k1 k2\x02UNIQ_KEY\x017F000001009C60E53B939C4CDCE20000\x02WAIT\x01true\x02TAGS\x01paid\x02",
		Body:       request.Body,
	}, single)

	require.True(t, batch.Batch)
	members, err := DecodeBatch(batch.Body)
	require.NoError(t, err)
	require.Len(t, members, 2)
	assert.Equal(t, batch.Body, appendMember(appendMember(nil, members[0]), members[1]))
	assert.Equal(t, SendResult{IDs: batchResult.IDs, QueueID: 1, Offset: 1}, batchResult)

	records, err := SplitRecords(pulled.Body)
	require.NoError(t, err)
	require.Len(t, records, 3)
	sent := append([]BatchMember{{single.Flag, single.Body, single.Properties}}, members...)
	brokersIDs := slices.Concat(singleResult.IDs, batchResult.IDs)
	for i, body := range []string{strings.Repeat("paid ", 1000), "first", "second"} {
		m, err := records[i].Decode(Queue{})
		require.NoError(t, err)
		assert.Equal(t, []string{body, "paid", "k1 k2", "杭州", sent[i].Properties.Get(PropertyUniqueKey), brokersIDs[i]},
			[]string{string(m.Body), m.GetProperty(PropertyTags), m.GetProperty(PropertyKeys), m.GetProperty("shop"), m.MsgId, m.OffsetMsgId})
		assert.Equal(t, []int64{int64(7 + i), int64(i)}, []int64{int64(m.Flag), m.QueueOffset})

		_, properties, _ := bytes.Cut(records[i], []byte("\x06orders"))
		stored := StoredMessage{
			Send: Send{
				Topic: "orders", QueueID: 1, Flag: sent[i].Flag, SysFlag: m.SysFlag, BornAtMs: m.BornTimestamp,
				Properties: Properties(properties[2:]), Body: sent[i].Body,
			},
			Offset: int64(i), Position: records[i].Position(), StoredAt: records[i].StoredAt(),
			BornHost: netip.MustParseAddrPort(m.BornHost), StoreHost: netip.MustParseAddrPort(m.StoreHost),
		}
		head, tail := stored.Encode()
		assert.Equal(t, records[i], Record(slices.Concat(head, stored.Body, tail)))
		assert.Equal(t, brokersIDs[i], stored.ID())
	}
}
