package brokertest

import (
	"math"
	"slices"
	"strings"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/dispatch/rocketmq"
	"github.com/delayd/delayd/internal/testing/sendtest"
	"github.com/delayd/delayd/message"
)

// The bytes that a default broker adds to a message's properties. RocketMQ 4 drops the last separator.
const (
	AddedByV5 = len("CLUSTER DefaultCluster MSG_REGION DefaultRegion TRACE_ON true ")
	AddedByV4 = len("CLUSTER DefaultCluster")
)

// fill gives a message a property so long that the broker has just spareBytes left for the due time.
func (f *fixture) fill(d *message.Delivery, spareBytes int) {
	others := len("UNIQ_KEY "+d.DeliveryID+" DELAYD_ID "+d.ID+" filler  ") + f.broker.AddedBytes
	d.Properties = map[string]string{"filler": strings.Repeat("x", math.MaxInt16-others-spareBytes)}
}

// propertiesAtTheBrokersLimitDoNoHarm sends properties far over delayd's own limit, as the mirror may.
// In a batch, the longer ones would leave the broker unable to serve any later message.
func propertiesAtTheBrokersLimitDoNoHarm(f *fixture) {
	const whole, withoutDue, tooLong, farTooLong = 1, 3, 5, 7
	batch := sendtest.Batch(f.topic, slices.Repeat([]string{"order-1"}, 10)...)
	f.fill(&batch[whole], len("DELAYD_DUE_MS\x011800000000000\x02"))
	f.fill(&batch[withoutDue], 10) // With its due time it fits a batch, but not with what the broker then adds.
	f.fill(&batch[tooLong], -1)
	f.fill(&batch[farTooLong], -40_000)

	// The longest goes in another call, since a broker fails on a batch that holds it, and stores none of it.
	outcomes := append(sendtest.Send(f, f.destination, batch[:farTooLong]), sendtest.Send(f, f.destination, batch[farTooLong:])...)
	var want []message.Delivery
	for i, outcome := range outcomes {
		if i == tooLong || i == farTooLong {
			assert.Equal(f, message.Refused, outcome.Verdict, "index %d", i)
			assert.ErrorContains(f, outcome.Err, "its properties take")
		} else if assert.Equal(f, message.Accepted, outcome.Verdict, "index %d: %v", i, outcome.Err) {
			want = append(want, batch[i])
		}
	}
	for i, got := range f.read(f.topic, len(want)) {
		require.Equal(f, want[i].DeliveryID, got.MsgId)
		assert.Len(f, got.GetProperty("filler"), len(want[i].Properties["filler"]))
		assert.Equal(f, want[i].ID == batch[withoutDue].ID, got.GetProperty(message.PropertyDueMs) == "", "the due time of %q", want[i].ID)
	}
}

// manySmallMessagesAreAccepted sends more than a broker could list the ids of in one answer.
func manySmallMessagesAreAccepted(f *fixture) {
	batch := sendtest.Unkeyed(f.topic, 10_000)
	for i := range batch {
		batch[i].ID, batch[i].DeliveryID = "", ""
	}
	f.deliver(batch)
}

// anEmptyBodyArrives is for the mirror, since a broker can hold one. A submit of one is refused.
func anEmptyBodyArrives(f *fixture) {
	f.destination = connect(f.T, f.broker.NameServer, rocketmq.Options{Unchecked: true})
	batch := sendtest.Unkeyed(f.topic, 1)
	batch[0].Body = nil
	f.deliver(batch)
	f.assertArrived(batch)
}
