package devbroker

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/delayd/delayd/internal/rocketmq/protocol"
)

func TestPropertiesMustFitWithThoseThatABrokerAdds(t *testing.T) {
	for excess, fits := range []bool{true, false} {
		filler := strings.Repeat("x", maxPropertyBytes-addedPropertyBytes-len("p\x01\x02")+excess)
		member := text("a")
		member.WithProperty("p", filler)

		_, err := unpack(&record{body: member.Marshal()}, true)
		assert.Equal(t, fits, err == nil, "in a batch: %v", err)
		_, err = unpack(&record{body: member.Body, properties: properties("p\x01" + filler + "\x02")}, false)
		assert.Equal(t, fits, err == nil, "alone: %v", err)
	}
}

func TestAFieldMakesABatchUnderAnyRequestCode(t *testing.T) {
	assert.True(t, isBatch(&frame{Code: protocol.RequestSend, Fields: fields{"batch": "true"}}))
	assert.True(t, isBatch(&frame{Code: protocol.RequestSendCompact, Fields: fields{"m": "true"}}))
	assert.False(t, isBatch(&frame{Code: protocol.RequestSendCompact, Fields: fields{"m": "false"}}))
}
