package relay

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/delayd/delayd/internal/redisstore"
	"github.com/delayd/delayd/internal/testing/messagetest"
)

func TestAProducerCanSetEveryFieldThroughTheRelay(t *testing.T) {
	r := newRig(t)
	want, storedAt := messagetest.Full(), time.Now()
	want.Topic = "orders"
	delay, _ := want.Due.Delay()
	m := stored(storedAt, string(want.Body), "")
	m.Flag = want.Flag
	m.WithProperties(map[string]string{
		"DELAYD_TOPIC": want.Topic, "DELAYD_ID": want.ID, "DELAYD_DELAY": delay.String(), "DELAYD_ORDER_KEY": want.OrderKey,
		"DELAYD_ROOM": want.Room, "DELAYD_TTL": want.TTL.String(), "TAGS": want.Tag, "KEYS": strings.Join(want.Keys, " "),
	})
	for name, value := range want.Properties {
		m.WithProperty(name, value)
	}
	r.handle(m)

	got := r.get(want.ID)
	delete(got.Properties, redisstore.PropertyStoredMs)
	messagetest.Same(t, got.Message, want, "Due", "SourceID", "Queue") // Only the gateway sets the last two.
	assert.WithinDuration(t, storedAt.Add(delay), got.DueAt, time.Millisecond)
}
