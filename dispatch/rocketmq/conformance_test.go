package rocketmq_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/rocketmq/devbroker"
	"github.com/delayd/delayd/internal/testing/brokertest"
)

func TestConformanceOnTheInMemoryBroker(t *testing.T) {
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
