package destination

import (
	"testing"

	"github.com/apache/rocketmq-client-go/v2/primitive"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestNoSelectorBreaksAKeysOrder(t *testing.T) {
	queues := []*primitive.MessageQueue{{QueueId: 0}, {QueueId: 1}, {QueueId: 2}}
	for _, name := range SelectorNames() {
		s, err := ParseSelectors([]string{name})
		require.NoError(t, err)
		first := s.Keyed("key", queues)
		for range 50 {
			require.Same(t, first, s.Keyed("key", queues), name)
		}
		assert.Contains(t, queues, s.Unkeyed()("", queues), name)
	}
}

func TestSelectorsCombineOnlyIfTheirJobsDiffer(t *testing.T) {
	s, err := ParseSelectors([]string{"machine-room", "random", "broker-hash"})
	require.NoError(t, err)
	assert.True(t, s.MachineRoom)
	assert.Equal(t, "broker-hash", s.KeyedName)
	assert.Equal(t, "random", s.UnkeyedName)

	for want, names := range map[string][]string{
		"with an order key; keep one": {"hash", "rendezvous"},
		"with no order key; keep one": {"random", "round-robin"},
		"use one of: hash, hash-fnv":  {"fnv"},
	} {
		_, err := ParseSelectors(names)
		assert.ErrorContains(t, err, want)
	}
}
