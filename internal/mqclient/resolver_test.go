package mqclient

import (
	"testing"

	"github.com/apache/rocketmq-client-go/v2/producer"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheLibraryTakesAHostNameFromTheResolver(t *testing.T) {
	resolver, err := Resolver([]string{"localhost:9876"})
	require.NoError(t, err)
	_, err = producer.NewDefaultProducer(producer.WithNsResolver(resolver))
	assert.NoError(t, err)
}

func TestThereIsNoDefaultNameServer(t *testing.T) {
	_, err := Resolver(nil)
	assert.ErrorContains(t, err, "no RocketMQ name server is set")
}
