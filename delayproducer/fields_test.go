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
	m.Flag = want.Flag
	for name, value := range want.Properties {
		m.WithProperty(name, value)
	}
	require.NoError(t, p.SendOneWay(t.Context(), delayproducer.WithID(m, want.ID)))
	messagetest.Same(t, f.stored[0], want, "Room", "TTL") // A RocketMQ message has no way to say these.
}
