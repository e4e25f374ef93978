package delayproducer_test

import (
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/delayproducer"
	"github.com/delayd/delayd/internal/testing/messagetest"
)

func TestEveryFieldThatRocketMQHasReachesDelayd(t *testing.T) {
	p, f := newFakes(t, delayproducer.Options{})
	want := messagetest.Full()
	delay, _ := want.Due.Delay()
	m := newMessage(want.Topic, string(want.Body), "TIMER_DELAY_MS", strconv.FormatInt(delay.Milliseconds(), 10),
		"TAGS", want.Tag, "KEYS", strings.Join(want.Keys, " "), "__SHARDINGKEY", want.OrderKey)
	m.Flag, want.Properties["__SHARDINGKEY"] = want.Flag, want.OrderKey
	for name, value := range want.Properties {
		m.WithProperty(name, value)
	}
	require.NoError(t, p.SendOneWay(t.Context(), delayproducer.WithID(m, want.ID)))
	// A RocketMQ message has no way to say the first two, and the client sets the others only as it sends.
	messagetest.Same(t, f.stored[0], want, "Room", "TTL", "SourceID", "Queue")
}

func TestAMessageThatIsSentBackKeepsNeitherItsMessageIDNorAReplacedShardingKey(t *testing.T) {
	p, f := newFakes(t, delayproducer.Options{})
	m := newMessage("orders", "body", "TIMER_DELAY_MS", "1000", "UNIQ_KEY", "ABC", "DELAYD_ID", "ABC", "DELAYD_DUE_MS", "5", "__SHARDINGKEY", "old")
	require.NoError(t, p.SendOneWay(t.Context(), m.WithShardingKey("new")))
	require.Equal(t, "new", f.stored[0].OrderKey)
	require.NotEqual(t, "ABC", f.stored[0].ID)
	require.Empty(t, f.stored[0].SourceID)
}
