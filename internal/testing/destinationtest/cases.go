package destinationtest

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"maps"
	"math"
	"net"
	"slices"
	"strings"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/testing/messagetest"
	"github.com/delayd/delayd/internal/testing/sendtest"
	"github.com/delayd/delayd/message"
)

// In every case, package sendtest fails the test unless Send reports each index exactly once.

func eachIndexIsReportedOnceAndArrivesOnce(f *fixture) {
	destination := f.openHealthy()
	assert.Positive(f, destination.Capacity(f.topic), "an idle destination has no capacity, so nothing would be claimed")
	sendtest.Deliver(f, destination, nil)
	batch := sendtest.Batch(f.topic, slices.Repeat([]string{"a", "", "b", "", "a"}, 20)...)
	sendtest.Deliver(f, destination, batch)
	assert.ElementsMatch(f, ids(batch), ids(f.arrivals(len(batch))))
}

func aKeyArrivesInOrder(f *fixture) {
	// Each key has more bytes than a destination is likely to put in one request.
	batch := sendtest.Batch(f.topic, slices.Repeat([]string{"order-1", "order-2"}, 100)...)
	for i := range batch {
		batch[i].Body = append([]byte(batch[i].OrderKey+":"), make([]byte, 24<<10)...)
	}
	byKey := func(deliveries []message.Delivery) map[string][]string {
		grouped := map[string][]string{}
		for _, delivery := range deliveries {
			key, _, _ := bytes.Cut(delivery.Body, []byte(":"))
			grouped[string(key)] = append(grouped[string(key)], delivery.ID)
		}
		return grouped
	}
	sendtest.Deliver(f, f.openHealthy(), batch)
	assert.Equal(f, byKey(batch), byKey(f.arrivals(len(batch))))
}

func everyFieldArrives(f *fixture) {
	// The first has every field set. The others have what an encoding is most likely to spoil.
	newBatch := func() []message.Delivery {
		batch := sendtest.Unkeyed(f.topic, 5)
		batch[0].Message = messagetest.Full()
		batch[0].Topic, batch[0].SourceID = f.topic, "source-"+batch[0].DeliveryID
		batch[1].Body, batch[1].Flag = []byte(`{"id":1970670598291982290,"x":1.0,"e":[]}`), math.MinInt32
		batch[1].ID, batch[1].Tag, batch[1].Keys = "订单 7+/50%", "订单超时", []string{"order,7%20", "用户-9"}
		batch[2].Properties = map[string]string{
			"名字": "😀 \u2028", "quoted": `"a\b" <&>=+`, "controls": "\x00\t\r\n\x7f", "padded": " x ", "TTL": "30",
		}
		batch[3].Body, batch[3].Flag = bytes.Repeat([]byte("long enough to be compressed "), 1000), math.MaxInt32
		for b := range 256 {
			batch[4].Body = append(batch[4].Body, byte(b))
		}
		return batch
	}
	destination, alone, together := f.openHealthy(), newBatch(), newBatch()
	for one := range slices.Chunk(alone, 1) {
		require.NoError(f, errors.Join(one[0].Validate(), destination.Check(&one[0].Message)))
		sendtest.Deliver(f, destination, one)
	}
	sendtest.Deliver(f, destination, together)
	f.assertArrived(slices.Concat(alone, together))
	for i, untouched := range newBatch() {
		untouched.SourceID = together[i].SourceID // Each batch has its own.
		assert.Empty(f, messagetest.Diff(untouched.Message, together[i].Message), "Send changed its batch")
	}
}

// assertArrived checks that the server has kept these deliveries, unaltered, and no others.
func (f *fixture) assertArrived(want []message.Delivery) {
	f.Helper()
	arrivals := f.arrivals(len(want))
	require.ElementsMatch(f, ids(want), ids(arrivals))
	for _, sent := range want {
		if f.subject.OneID && sent.SourceID != "" {
			sent.DeliveryID, sent.SourceID = sent.SourceID, ""
		}
		i := slices.IndexFunc(arrivals, func(got message.Delivery) bool { return got.DeliveryID == sent.DeliveryID })
		require.GreaterOrEqual(f, i, 0, "no message has the delivery id of %q", sent.ID)
		messagetest.Same(f, arrivals[i].Message, sent.Message, append([]string{"Due", "Room", "TTL", "Queue"}, f.subject.Omits...)...)
		assert.Equal(f, sent.DueAt.UnixMilli(), arrivals[i].DueAt.UnixMilli(), "the due time of %q", sent.ID)
	}
}

func aRepeatHasTheSameDeliveryID(f *fixture) {
	destination, batch := f.openHealthy(), sendtest.Unkeyed(f.topic, 1)
	sendtest.Deliver(f, destination, batch)
	batch[0].Attempt++
	sendtest.Deliver(f, destination, batch)
	for _, arrival := range f.arrivals(2) {
		assert.Equal(f, batch[0].DeliveryID, arrival.DeliveryID)
	}
}

// awkward makes messages that delayd accepts, but that not every kind of destination can carry.
var awkward = map[string]func(*message.Message){
	"an empty body":         func(m *message.Message) { m.Body = nil },
	"a tag with a bar":      func(m *message.Message) { m.Tag = "a|b" },
	"a padded tag":          func(m *message.Message) { m.Tag = " a " },
	"a key with a space":    func(m *message.Message) { m.Keys = []string{"a b", "c"} },
	"an empty property":     func(m *message.Message) { m.Properties = map[string]string{"p": ""} },
	"separator bytes":       func(m *message.Message) { m.Properties = map[string]string{"p\x01": "a\x02b"} },
	"a property DELAY":      func(m *message.Message) { m.Properties = map[string]string{"DELAY": "3"} },
	"a property TAGS":       func(m *message.Message) { m.Properties = map[string]string{"TAGS": "t"} },
	"a very large property": func(m *message.Message) { m.Properties = map[string]string{"p": strings.Repeat("订", 3000)} },
}

// aMessageArrivesWholeOrIsRefused also shows that Send refuses what Check does, since a route can
// change while a message waits.
func aMessageArrivesWholeOrIsRefused(f *fixture) {
	names := slices.Sorted(maps.Keys(awkward))
	// They share a key, which must go on past each refusal to the plain message at the end.
	batch := sendtest.Batch(f.topic, slices.Repeat([]string{"k"}, len(names)+1)...)
	for i, name := range names {
		batch[i].ID = name
		awkward[name](&batch[i].Message)
	}
	destination := f.openHealthy()
	var want []message.Delivery
	for i, outcome := range sendtest.Send(f, destination, batch) {
		if refusal := destination.Check(&batch[i].Message); refusal != nil {
			f.assertRefused(outcome, refusal)
			continue
		}
		require.Equal(f, message.Accepted, outcome.Verdict, "%s: %v", batch[i].ID, outcome.Err)
		want = append(want, batch[i])
	}
	f.assertArrived(want)
}

func aTopicArrivesWholeOrIsRefused(f *fixture) {
	destination := f.openHealthy()
	f.topic += ".created"
	batch := sendtest.Unkeyed(f.topic, 1)
	if refusal := destination.Check(&batch[0].Message); refusal != nil {
		f.assertRefused(sendtest.Send(f, destination, batch)[0], refusal)
		return
	}
	sendtest.Deliver(f, f.openHealthy(), batch)
	f.assertArrived(batch)
}

// assertRefused checks that Send refused a message for the reason that Check gave.
func (f *fixture) assertRefused(outcome message.Outcome, refusal error) {
	f.Helper()
	assert.ErrorAs(f, refusal, new(*message.InvalidError))
	assert.Equal(f, message.Refused, outcome.Verdict, "Send must refuse what Check does: %v", refusal)
	assert.ErrorContains(f, outcome.Err, refusal.Error())
	assert.False(f, outcome.MaybeSent)
}

func nothingStartsAfterTheContextHasEnded(f *fixture) {
	destination, batch := f.openHealthy(), sendtest.Batch(f.topic, "k", "k", "", "k")
	ended, cancel := context.WithCancel(f.Context())
	cancel()
	f.assertVerdicts(sendtest.Start(ended, f, destination, batch[:3]).Wait(), message.Skipped, message.Skipped, message.Skipped)
	sendtest.Deliver(f, destination, batch[3:])
	f.assertArrived(batch[3:])
}

func anOutageIsUnavailable(f *fixture) {
	listener, err := new(net.ListenConfig).Listen(f.Context(), "tcp", "127.0.0.1:0")
	require.NoError(f, err)
	defer listener.Close()
	// The near end of a connection holds a port on which no other program can listen.
	conn, err := new(net.Dialer).DialContext(f.Context(), "tcp", listener.Addr().String())
	require.NoError(f, err)
	defer conn.Close()

	down := f.subject.Open(f.TB, cmp.Or(f.subject.DownAddr, conn.LocalAddr().String()))
	outcomes := sendtest.Send(f, down, sendtest.Batch(f.topic, "k", "k"))
	f.assertVerdicts(outcomes, message.Unavailable, message.Skipped)
	assert.Error(f, outcomes[0].Err)
	assert.True(f, outcomes[0].Down, "Down is unset, so the scheduler would try every message of the topic")
	assert.False(f, outcomes[0].MaybeSent, "MaybeSent is set, so a cancel would be told that it is too late")
}

func (f *fixture) assertVerdicts(outcomes []message.Outcome, want ...message.Verdict) {
	f.Helper()
	assert.Equal(f, want, sendtest.Verdicts(outcomes), "verdicts count from 0: Failed, Unavailable, Refused, Skipped, Accepted; %+v", outcomes)
}
