package config

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/redisstore"
)

func TestLevelsOfDurability(t *testing.T) {
	for text, want := range map[string]redisstore.Durability{
		"auto": {}, "memory": {Memory: true}, "replicas:2": {Replicas: 2}, "fsync": {Fsync: true}, "fsync:1": {Replicas: 1, Fsync: true},
	} {
		got, err := parseDurability(text)
		require.NoError(t, err)
		assert.Equal(t, want, got)
		assert.Equal(t, text, formatDurability(got))
	}
	loose, err := parseDurability(" Replicas: 1")
	require.NoError(t, err)
	assert.Equal(t, redisstore.Durability{Replicas: 1}, loose)
	for _, text := range []string{"", "1", "replicas", "replicas:0", "replicas:65", "memory:1", "fsync:", "always"} {
		_, err := parseDurability(text)
		assert.ErrorContains(t, err, "use auto, memory, replicas:N", text)
	}
}
