package devbroker

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/delayd/delayd/internal/rocketmq/protocol"
)

func TestAGatewaysQuestionsGetARealBrokersAnswers(t *testing.T) {
	b, address := serve(t, Options{})
	gateway := dial(t, address)

	config := string(gateway.must(protocol.RequestBrokerConfig, nil, "").Body)
	assert.Contains(t, config, "\nmessageDelayLevel=1s 5s 10s 30s 60s ")
	assert.Contains(t, config, "\nmaxMessageSize=4194304\n")

	dryRun := gateway.call(protocol.RequestSend, protocol.Send{Topic: "orders", QueueID: math.MaxInt32}.Frame().Fields, "body")
	assert.Equal(t, protocol.CodeBadParameter, dryRun.Code)
	assert.Contains(t, dryRun.Remark, "request queueId[2147483647] is illegal")
	assert.Empty(t, b.Messages("orders"))

	assert.Equal(t, protocol.CodeNoPermission, gateway.call(protocol.RequestRecall, fields{"topic": "orders"}, "").Code)
}
