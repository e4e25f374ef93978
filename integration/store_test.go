//go:build integration

package integration_test

import (
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/redisstore"
	"github.com/delayd/delayd/internal/testing/servers"
	"github.com/delayd/delayd/internal/testing/storetest"
	"github.com/delayd/delayd/internal/testing/whole"
	"github.com/delayd/delayd/message"
	"github.com/delayd/delayd/store"
)

func connect(tb testing.TB, url string) redis.UniversalClient {
	tb.Helper()
	client, err := store.Connect(url)
	require.NoError(tb, err)
	tb.Cleanup(func() { require.NoError(tb, client.Close()) })
	return client
}

func TestStoreSuiteOnRedis(t *testing.T) {
	t.Parallel()
	server := servers.Redis(t)
	storetest.Run(t, storetest.Backend{Connect: func(tb testing.TB) redis.UniversalClient {
		tb.Helper()
		return connect(tb, server.URL)
	}})
}

func TestAFullRedisRefusesSubmitsAndStillDrains(t *testing.T) {
	ctx, url := t.Context(), servers.Redis(t).URL
	client := connect(t, url)
	st, err := whole.Open(ctx, client, redisstore.Options{})
	require.NoError(t, err)
	messages := numbered("orders", 1000, func(i int, m *message.Message) { m.OrderKey = []string{"", "k"}[i%2] })
	messages[0].Due = message.After(time.Hour)
	for _, result := range st.Submit(ctx, messages...) {
		require.NoError(t, result.Err)
	}
	require.NoError(t, client.ConfigSet(ctx, "maxmemory", "1").Err())

	require.ErrorIs(t, st.Ping(ctx), redisstore.ErrFull)
	late := message.Message{ID: "late", Topic: "orders", Due: message.After(0)}
	require.ErrorIs(t, st.Submit(ctx, late)[0].Err, redisstore.ErrFull)
	_, _, err = st.Replace(ctx, messages[0])
	require.ErrorIs(t, err, redisstore.ErrFull)

	n := startNode(t, "--redis", url, "--webhook", failOnce(t), "--retry-min", "10ms")
	require.NoError(t, n.cancel("0"))
	n.drained()
	require.Equal(t, message.Delivered, n.get("999").State)
	_, err = n.Get(ctx, late.Ref())
	require.ErrorIs(t, err, message.ErrNotFound)
}

// failOnce returns the URL of a webhook that fails its first request.
func failOnce(t *testing.T) string {
	var once sync.Once
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		once.Do(func() { w.WriteHeader(http.StatusServiceUnavailable) })
	}))
	t.Cleanup(server.Close)
	return server.URL
}
