package redisstore_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/redisstore"
	"github.com/delayd/delayd/internal/testing/redistest"
	"github.com/delayd/delayd/internal/testing/whole"
	"github.com/delayd/delayd/message"
)

func TestBadOptionsAreRefusedByName(t *testing.T) {
	client := redistest.Memory(t)
	for want, options := range map[string]redisstore.Options{
		"namespace":      {Namespace: "a{b}"},
		"shards":         {Shards: 257},
		"receipts":       {Receipts: time.Millisecond},
		"dead retention": {DeadRetention: -1},
	} {
		_, err := redisstore.Open(t.Context(), client, options)
		assert.ErrorContains(t, err, want)
	}
}

func TestAFailedSubmitSaysThatRedisIsDownAndGivesTheID(t *testing.T) {
	client := redistest.Memory(t)
	st, err := whole.Open(t.Context(), client, redisstore.Options{})
	require.NoError(t, err)
	require.NoError(t, client.Close())

	result := st.Submit(t.Context(), message.Message{Topic: "orders", Due: message.After(0)})[0]
	assert.ErrorIs(t, result.Err, redisstore.ErrUnavailable)
	assert.NotEmpty(t, result.ID)
}
