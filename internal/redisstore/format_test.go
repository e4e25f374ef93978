package redisstore_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/redisstore"
	"github.com/delayd/delayd/internal/testing/redistest"
)

func TestAnUpgradeGivesUpOnOldNodesThatDoNotStop(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, client := t.Context(), redistest.Memory(t)
		require.NoError(t, client.Set(ctx, "delayd:format", "1 2", 0).Err())
		require.NoError(t, client.ZAdd(ctx, "delayd:nodes", redis.Z{Member: "old", Score: float64(time.Now().Add(time.Minute).UnixMilli())}).Err())
		_, err := redisstore.Open(ctx, client, redisstore.Options{})
		require.ErrorContains(t, err, "still run after 30s; stop them")

		time.Sleep(time.Minute)
		_, err = redisstore.Open(ctx, client, redisstore.Options{})
		require.NoError(t, err)
	})
}
