package rocketmq

import (
	"testing"

	"github.com/apache/rocketmq-client-go/v2/primitive"
	"github.com/stretchr/testify/assert"

	"github.com/delayd/delayd/dispatch/internal/keyorder"
	"github.com/delayd/delayd/internal/rocketmq/protocol"
	"github.com/delayd/delayd/internal/testing/sendtest"
)

func TestAMemberOfABatchIsEncodedAsTheLibraryWould(t *testing.T) {
	batch := sendtest.Unkeyed("orders", 1)
	d := &batch[0]
	d.Tag, d.Keys, d.Properties = "paid", []string{"a", "b"}, map[string]string{"名": "值", "x": "y"}
	single := &primitive.Message{Body: d.Body}
	single.WithProperties(map[string]string{
		"名": "值", "x": "y", "TAGS": "paid", "KEYS": "a b", "UNIQ_KEY": d.DeliveryID, "DELAYD_ID": "0", "DELAYD_DUE_MS": "1800000000000",
	})
	want, got := single.Marshal(), envelope{queue: &queue{}}.request(batch, []int{0, 0}).Body
	got = got[:len(got)/2]

	// The properties come last, in any order.
	propertiesAt := protocol.BatchFramingBytes + len(d.Body)
	assert.Equal(t, want[:propertiesAt], got[:propertiesAt])
	var decoded primitive.Message
	decoded.UnmarshalProperties(got[propertiesAt:])
	assert.Equal(t, single.GetProperties(), decoded.GetProperties())
	assert.LessOrEqual(t, len(got), encodedSize(d))
}

func BenchmarkEncode256Messages(b *testing.B) {
	batch := sendtest.Unkeyed("orders", 256)
	for i := range batch {
		batch[i].Body = make([]byte, 256)
	}
	queue, indexes := &primitive.MessageQueue{}, keyorder.All(batch)
	b.ReportAllocs()
	for b.Loop() {
		envelope{queue: queue}.request(batch, indexes)
	}
}
