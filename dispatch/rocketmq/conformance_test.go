package rocketmq_test

import (
	"context"
	"testing"

	"github.com/apache/rocketmq-client-go/v2/primitive"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/dispatch"
	"github.com/delayd/delayd/internal/rocketmq/convert"
	"github.com/delayd/delayd/internal/rocketmq/devbroker"
	"github.com/delayd/delayd/internal/rocketmq/protocol"
	"github.com/delayd/delayd/internal/testing/brokertest"
	"github.com/delayd/delayd/internal/testing/destinationtest"
	"github.com/delayd/delayd/message"
)

func TestConformance(t *testing.T) {
	t.Parallel()
	faults := map[destinationtest.Answer]devbroker.Fault{
		destinationtest.Fail:   {Code: protocol.CodeSystemError, Remark: "message size exceeded"}, // a failure that certainly stored nothing
		destinationtest.Refuse: {Code: protocol.CodeIllegalMessage},
		destinationtest.Busy:   {Code: protocol.CodeBusy},
		destinationtest.HangUp: {Cut: true, Store: true},
	}
	destinationtest.Run(t, destinationtest.Subject{
		Serve: func(tb testing.TB, _ string, receive destinationtest.Receiver) string {
			return startBroker(tb, devbroker.Options{OnSend: func(_ context.Context, batch []devbroker.Message) devbroker.Fault {
				var request []message.Delivery
				for _, sent := range batch {
					m := primitive.NewMessage(sent.Topic, sent.Body)
					m.WithProperties(sent.Properties)
					request = append(request, convert.Read(m))
				}
				return faults[receive(request...)]
			}}).addr
		},
		Open:  func(tb testing.TB, addr string) dispatch.Destination { return connect(tb, never, addr) },
		Omits: []string{"OrderKey", "Flag"}, // The fault hook doesn't see the flag. The test below checks it.
		OneID: true,
	})
}

func TestAConsumerOfTheInMemoryBrokerReadsWhatWasSent(t *testing.T) {
	t.Parallel()
	b := startBroker(t, devbroker.Options{NoAutoCreate: true})
	brokertest.Run(t, brokertest.Broker{
		NameServer: b.addr,
		AddedBytes: brokertest.AddedByV5,
		CreateTopic: func(tb testing.TB, name string, queues int) {
			require.NoError(tb, b.CreateTopic(name, queues))
		},
	})
}
