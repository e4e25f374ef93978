package convert_test

import (
	"strings"
	"testing"
	"time"

	"github.com/apache/rocketmq-client-go/v2/primitive"
	"github.com/stretchr/testify/assert"

	"github.com/delayd/delayd/internal/rocketmq/convert"
	"github.com/delayd/delayd/internal/testing/messagetest"
	"github.com/delayd/delayd/message"
)

// stored takes properties as name=value;name=value.
func stored(properties string) *primitive.MessageExt {
	m, all := &primitive.MessageExt{MsgId: "offset-id", StoreTimestamp: 1000}, map[string]string{}
	for pair := range strings.SplitSeq(properties, ";") {
		name, value, _ := strings.Cut(pair, "=")
		all[name] = value
	}
	m.WithProperties(all)
	return m
}

func read(properties string) message.Delivery { return convert.Read(&stored(properties).Message) }

func TestEveryFieldSurvivesTheWayToRocketMQAndBack(t *testing.T) {
	sent := message.Delivery{Message: messagetest.Full(), DeliveryID: "ABC", DueAt: time.UnixMilli(1_800_000_000_000)}
	encoded := convert.AppendProperties(nil, &sent)
	assert.LessOrEqual(t, len(encoded), convert.PropertiesSize(&sent))
	m := &primitive.Message{Topic: sent.Topic, Body: sent.Body, Flag: sent.Flag}
	m.UnmarshalProperties(encoded)

	got := convert.Read(m)
	// All but the last tell delayd when and where to send, and consumers don't get them.
	messagetest.Same(t, got.Message, sent.Message, "Due", "OrderKey", "Room", "TTL", "Queue", "SourceID")
	assert.Equal(t, sent.SourceID, got.DeliveryID, "the producer's id is the message id")
	assert.Empty(t, got.SourceID, "a message that is sent back gets an id of its own")
	assert.Equal(t, sent.DueAt, got.DueAt)
}

func TestJavasShardingKeyBeatsGosAndBothStayProperties(t *testing.T) {
	assert.Equal(t, "go", read("SHARDING_KEY=go").OrderKey)
	both := read("SHARDING_KEY=go;__SHARDINGKEY=java")
	assert.Equal(t, "java", both.OrderKey)
	assert.Equal(t, map[string]string{"SHARDING_KEY": "go", "__SHARDINGKEY": "java"}, both.Properties)
}

func TestOnlyASpaceSeparatesKeys(t *testing.T) {
	assert.Equal(t, []string{"a", "b\u3000c"}, convert.Copy(stored("KEYS= a  b\u3000c "), "later").Keys)
}

func TestOnlyTheUsersPropertiesAndUnknownOnesOfDelaydAreKept(t *testing.T) {
	d := read("user=7;TTL=60;empty=;=nameless;DELAY=3;WAIT=true;DELAYD_ID=a;DELAYD_DUE_MS=soon;DELAYD_TOPIC=orders")
	assert.Equal(t, map[string]string{"user": "7", "TTL": "60", "DELAYD_TOPIC": "orders"}, d.Properties)
	assert.Equal(t, "a", d.ID)
}

func TestACopyKeepsItsMessageIDAndShardingKeyButHasNoOrderKey(t *testing.T) {
	d := convert.Copy(stored("__SHARDINGKEY=java;DELAYD_DUE_MS=5"), "later")
	messagetest.Same(t, d.Message, message.Message{Topic: "later", Properties: map[string]string{"__SHARDINGKEY": "java"}})
	assert.Equal(t, "offset-id", d.DeliveryID)
	assert.Equal(t, time.UnixMilli(1000), d.DueAt)
}

func TestOnlyAMessageThatDelaydDeliveredCountsAsAResend(t *testing.T) {
	for properties, want := range map[string]string{
		"DELAYD_ID=a": "", "DELAYD_DUE_MS=soon": "", "DELAYD_DUE_MS=5": "1", "DELAYD_DUE_MS=5;DELAY_RESENDS=2": "3",
	} {
		d := read(properties)
		convert.CountResend(&d)
		assert.Equal(t, want, d.Properties[convert.PropertyResends], properties)
	}
}
