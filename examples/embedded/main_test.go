package main

import (
	"context"
	"log/slog"
	"net"
	"sync"
	"testing"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/delayd/delayd/internal/rocketmq/devbroker"
	"github.com/delayd/delayd/message"
	"github.com/delayd/delayd/store"
)

func TestMain(m *testing.M) {
	goleak.VerifyTestMain(m)
}

func TestItDeliversAndAStopSettlesTheSendInFlight(t *testing.T) {
	ctx, stop := context.WithTimeout(t.Context(), time.Minute)
	defer stop()
	// Stop the program once the reminder and a tick have reached the broker, before it answers.
	var mu sync.Mutex
	firstSent := map[string]time.Time{}
	broker := devbroker.New(devbroker.Options{OnSend: func(_ context.Context, batch []devbroker.Message) devbroker.Fault {
		mu.Lock()
		defer mu.Unlock()
		for _, m := range batch {
			if _, seen := firstSent[string(m.Body)]; !seen {
				firstSent[string(m.Body)] = time.Now()
			}
		}
		if len(firstSent) == 2 {
			stop()
		}
		return devbroker.Fault{}
	}})
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	served := make(chan error, 1)
	go func() { served <- broker.Serve(t.Context(), listener) }()
	t.Cleanup(func() { assert.NoError(t, <-served) })

	s := settings{
		redis: "redis://" + miniredis.RunT(t).Addr(), nameServer: listener.Addr().String(),
		delay: 200 * time.Millisecond, cron: "* * * * * *",
	}
	start := time.Now()
	require.NoError(t, run(ctx, s, slog.New(slog.DiscardHandler)))
	assert.Contains(t, firstSent, "time to stretch")
	assert.GreaterOrEqual(t, firstSent["tea is ready"].UnixMilli(), start.Add(s.delay).UnixMilli())

	redis, err := store.Connect(s.redis)
	require.NoError(t, err)
	defer redis.Close()
	messages, err := store.Open(t.Context(), redis, store.Options{Namespace: "embedded"})
	require.NoError(t, err)
	for _, sent := range broker.Messages("reminders") {
		status, err := messages.Get(t.Context(), message.ByID(sent.Properties[message.PropertyID]))
		require.NoError(t, err)
		assert.Equal(t, message.Delivered, status.State)
	}
}
