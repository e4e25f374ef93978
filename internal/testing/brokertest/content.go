package brokertest

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/testing/sendtest"
	"github.com/delayd/delayd/message"
)

// inflate fills every field but the body to its limit.
func inflate(d *message.Delivery) {
	d.ID = strings.Repeat("i", message.MaxIDBytes)
	d.Tag = strings.Repeat("t", message.MaxTagBytes)
	d.Keys = slices.Repeat([]string{strings.Repeat("k", message.MaxKeyBytes/message.MaxKeys)}, message.MaxKeys)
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

func theLargestPropertiesArriveTogether(f *fixture) {
	batch := sendtest.Unkeyed(f.topic, 3)
	inflate(&batch[0])
	inflate(&batch[1])
	f.deliver(batch)
	f.assertArrived(batch)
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
