package brokertest

import (
	"bytes"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/testing/sendtest"
	"github.com/delayd/delayd/message"
)

// awkwardBatch has what an encoding is most likely to spoil.
func awkwardBatch(topic string) []message.Delivery {
	everyByte := make([]byte, 256)
	for i := range everyByte {
		everyByte[i] = byte(i)
	}
	batch := sendtest.Unkeyed(topic, 5)
	batch[0].Body = everyByte
	batch[1].Body = []byte(`{"id":1970670598291982290,"x":1.0,"e":[]}`)
	batch[1].ID, batch[1].Tag, batch[1].Keys = "订单 7/50%", "订单超时", []string{"order-7", "用户-9"}
	batch[0].Flag, batch[1].Flag, batch[3].Flag = 1, math.MinInt32, math.MaxInt32
	batch[2].Properties = map[string]string{
		"plain": "value", "名字": "😀 \u2028", "quoted": `"a\b" <&>`, "controls": "\x00\t\r\n\x7f", "padded": " x ",
		"TTL": "30",
	}
	batch[3].Body = bytes.Repeat([]byte("long enough to be compressed "), 1000)
	return batch
}

func everyFieldArrivesAlone(f *fixture) {
	batch := awkwardBatch(f.topic)
	for one := range slices.Chunk(batch, 1) {
		f.deliver(one)
	}
	f.assertArrived(batch)
}

func everyFieldArrivesInABatch(f *fixture) {
	batch := awkwardBatch(f.topic)
	f.deliver(batch)
	f.assertArrived(batch)
}

// inflate fills every field but the body to its limit.
func inflate(d *message.Delivery) {
	d.ID = strings.Repeat("i", message.MaxIDBytes)
	d.Tag = strings.Repeat("t", message.MaxTagBytes)
	d.Keys = slices.Repeat([]string{strings.Repeat("k", message.MaxKeyBytes)}, message.MaxKeys)
	d.Properties = make(map[string]string)
	const nameBytes = 4
	room := message.MaxPropertyBytes
	for left := message.MaxProperties; left > 0; left-- {
		size := room / left
		d.Properties[fmt.Sprintf("%0*d", nameBytes, left)] = strings.Repeat("v", size-nameBytes)
		room -= size
	}
}

func theLargestMessageArrives(f *fixture) {
	f.topic += strings.Repeat("x", message.MaxTopicBytes-len(f.topic))
	f.broker.CreateTopic(f, f.topic, 1)
	batch := sendtest.Unkeyed(f.topic, 2)
	inflate(&batch[0])
	batch[0].Body = sendtest.RandomBytes(message.MaxBodyBytes)
	f.deliver(batch)
	f.assertArrived(batch)
}

func theLargestPropertiesArriveInABatch(f *fixture) {
	batch := sendtest.Unkeyed(f.topic, 3)
	inflate(&batch[0])
	inflate(&batch[1])
	f.deliver(batch)
	f.assertArrived(batch)
}

func aRepeatHasTheSameMessageID(f *fixture) {
	batch := sendtest.Unkeyed(f.topic, 2)
	f.deliver(batch)
	batch[0].Attempt++
	f.deliver(batch[:1])
	var ids []string
	for _, arrival := range f.read(f.topic, 3) {
		ids = append(ids, arrival.MsgId)
	}
	assert.ElementsMatch(f, []string{batch[0].DeliveryID, batch[0].DeliveryID, batch[1].DeliveryID}, ids)
}

// assertArrived checks that the topic holds the batch, unaltered.
func (f *fixture) assertArrived(batch []message.Delivery) {
	f.Helper()
	arrivals := f.read(batch[0].Topic, len(batch))
	for _, sent := range batch {
		at := slices.IndexFunc(arrivals, func(a Arrival) bool { return a.MsgId == sent.DeliveryID })
		require.GreaterOrEqual(f, at, 0, "no message has the delivery id of %q", sent.ID)
		got := arrivals[at]
		assert.True(f, bytes.Equal(sent.Body, got.Body), "the body of %q has changed", sent.ID)
		assert.Equal(f, sent.Topic, got.Topic)
		assert.Equal(f, sent.Flag, got.Flag)
		assert.Equal(f, sent.Tag, got.GetTags())
		assert.Equal(f, strings.Join(sent.Keys, " "), got.GetKeys())
		assert.Equal(f, sent.DeliveryID, got.GetProperty("UNIQ_KEY"))
		assert.Equal(f, sent.ID, got.GetProperty("DELAYD_ID"))
		assert.Equal(f, strconv.FormatInt(sent.DueAt.UnixMilli(), 10), got.GetProperty("DELAYD_DUE_MS"))
		for name, value := range sent.Properties {
			assert.Equal(f, value, got.GetProperty(name), "property %q", name)
		}
	}
}
