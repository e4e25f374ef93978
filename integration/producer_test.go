//go:build integration

package integration_test

import (
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	rocketmq "github.com/apache/rocketmq-client-go/v2"
	"github.com/apache/rocketmq-client-go/v2/primitive"
	"github.com/apache/rocketmq-client-go/v2/producer"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/delayproducer"
	"github.com/delayd/delayd/internal/testing/brokertest"
	"github.com/delayd/delayd/internal/testing/servers"
	"github.com/delayd/delayd/message"
)

// Each message goes once straight to the broker and once through the drop-in,
// and both must refuse it, or deliver it no sooner than its delay. Whatever
// should lose to another property is an hour away, so it would never arrive.
func TestTheDropInDelaysAsTheBrokerDoes(t *testing.T) {
	const refused = -1
	inAnHour := strconv.FormatInt(time.Now().Add(time.Hour).UnixMilli(), 10)
	cases := map[string]time.Duration{
		"DELAY 0":                                          0,
		"DELAY -1":                                         0,
		"DELAY 1 TIMER_DELAY_SEC 3600":                     time.Second,
		"DELAY 1 TIMER_DELAY_SEC junk":                     time.Second,
		"DELAY 0 TIMER_DELAY_SEC 1":                        time.Second,
		"TIMER_DELAY_SEC 1 TIMER_DELAY_MS 3600000":         time.Second,
		"TIMER_DELAY_MS 1000 TIMER_DELIVER_MS " + inAnHour: time.Second,
		"TIMER_DELAY_SEC -5":                               0,
		"TIMER_DELIVER_MS 1700000000":                      0,
		"TIMER_OUT_MS 1 TIMER_DELAY_SEC 3600":              0,
		"DELAY 1s":                                         refused,
		"DELAY 2147483648":                                 refused,
		"TIMER_DELAY_SEC 1.5":                              refused,
	}
	d := deploy(t, servers.V5)
	n := startNode(t, d.flags...)
	direct, err := rocketmq.NewProducer(producer.WithNameServer([]string{servers.RocketMQ(t, servers.V5).NameServer}),
		producer.WithInstanceName(d.topic), producer.WithRetry(0), producer.WithSendMsgTimeout(patience))
	require.NoError(t, err)
	dropIn, err := delayproducer.New(direct, n.Client, delayproducer.Options{})
	require.NoError(t, err)
	require.NoError(t, dropIn.Start())

	notBefore := map[string]int64{} // by message id
	for properties, delay := range cases {
		for _, p := range []rocketmq.Producer{direct, dropIn} {
			m := primitive.NewMessage(d.topic, []byte(properties))
			for pair := range slices.Chunk(strings.Fields(properties), 2) {
				m.WithProperty(pair[0], pair[1])
			}
			due := time.Now().Add(delay)
			result, err := p.SendSync(t.Context(), m)
			require.Equal(t, delay == refused, err != nil, "%s by %T: %v", properties, p, err)
			if err == nil {
				notBefore[result.MsgID] = due.UnixMilli()
			}
		}
	}
	waitFor(t, "every message", func() bool { return d.arrived() >= len(notBefore) })
	arrivals := d.readAll(n)
	require.Len(t, arrivals, len(notBefore))
	for _, a := range arrivals {
		require.Contains(t, notBefore, a.MsgId, "%s", a.Body)
		assert.GreaterOrEqual(t, a.StoreTimestamp, notBefore[a.MsgId], "%s is early", a.Body)
	}

	// What the broker's timer delivered can be delayed again, with all that was noted on it, and cancelled.
	timed := arrivals[slices.IndexFunc(arrivals, func(a brokertest.Arrival) bool { return a.GetProperty("TIMER_ENQUEUE_MS") != "" })]
	result, err := dropIn.SendSync(t.Context(), timed.WithDelayTimeLevel(18))
	require.NoError(t, err)
	assert.Empty(t, n.get(delayproducer.ID(result)).Properties)
	require.NoError(t, n.cancel(delayproducer.ID(result)))
	assert.Equal(t, message.Counts{}, n.counts())
	require.NoError(t, dropIn.Shutdown())
}
