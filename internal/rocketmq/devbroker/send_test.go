package devbroker

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/delayd/delayd/internal/rocketmq/protocol"
)

func TestPropertiesMustFitWithThoseThatABrokerAdds(t *testing.T) {
	for excess, fits := range []bool{true, false} {
		filler := strings.Repeat("x", protocol.MaxPropertyBytes-addedPropertyBytes-len("p\x01\x02")+excess)
		member := text("a")
		member.WithProperty("p", filler)

		_, err := unpack(protocol.StoredMessage{Send: protocol.Send{Body: member.Marshal(), Batch: true}})
		assert.Equal(t, fits, err == nil, "in a batch: %v", err)
		_, err = unpack(protocol.StoredMessage{Send: protocol.Send{Body: member.Body, Properties: protocol.Properties("p\x01" + filler + "\x02")}})
		assert.Equal(t, fits, err == nil, "alone: %v", err)
	}
}
