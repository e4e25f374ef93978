package daemon_test

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/delayd/delayd/client"
	"github.com/delayd/delayd/internal/config"
	"github.com/delayd/delayd/internal/daemon"
	"github.com/delayd/delayd/message"
)

const patience = time.Minute

var quiet = slog.New(slog.DiscardHandler)

func TestMain(m *testing.M) {
	daemon.SetClientLoggers(slog.New(slog.NewTextHandler(&libraryLog, &slog.HandlerOptions{Level: slog.LevelDebug})))
	os.Exit(m.Run())
}

// settingsOn gives a node a fresh Redis and a webhook.
func settingsOn(t *testing.T, webhook http.HandlerFunc) (config.Server, *miniredis.Miniredis) {
	t.Helper()
	redis := miniredis.RunT(t)
	redis.ClockTTL(true)
	receiver := httptest.NewServer(webhook)
	t.Cleanup(receiver.Close)
	settings := config.Defaults()
	settings.Listen, settings.Redis, settings.Shards = "127.0.0.1:0", "redis://"+redis.Addr(), 2
	settings.Webhook.URL = receiver.URL
	return settings, redis
}

func accept(http.ResponseWriter, *http.Request) {}

type running struct {
	*client.Client
	addr   string
	cancel context.CancelFunc
	wait   func() error
}

func start(t *testing.T, settings config.Server) running {
	t.Helper()
	return launch(t, func(ctx context.Context, ready func(string)) error {
		return daemon.Node{Settings: settings, Logger: quiet, Ready: func(api net.Addr) { ready(api.String()) }}.Run(ctx)
	})
}

func launch(t *testing.T, run func(ctx context.Context, ready func(addr string)) error) running {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	ready, done := make(chan string, 1), make(chan error, 1)
	go func() { done <- run(ctx, func(addr string) { ready <- addr }) }()
	node := running{cancel: cancel, wait: sync.OnceValue(func() error { return <-done })}
	select {
	case node.addr = <-ready:
	case err := <-done:
		require.FailNow(t, "the node did not start", "%v", err)
	}
	var err error
	node.Client, err = client.New("http://" + node.addr)
	require.NoError(t, err)
	t.Cleanup(func() {
		node.CloseIdleConnections()
		assert.NoError(t, node.wait())
	})
	return node
}

// beginStop returns once the node has closed its port.
func (r running) beginStop(t *testing.T) {
	t.Helper()
	r.cancel()
	require.Eventually(t, func() bool {
		conn, err := net.Dial("tcp", r.addr)
		return err != nil || conn.Close() != nil
	}, patience, time.Millisecond)
}

func (r running) submit(t *testing.T, id, topic string) {
	t.Helper()
	_, err := r.Submit(t.Context(), message.Message{ID: id, Topic: topic, Body: []byte(id), Due: message.After(0)})
	require.NoError(t, err)
}

func (r running) await(t *testing.T, id string, condition func(message.Status) bool) {
	t.Helper()
	require.Eventually(t, func() bool {
		status, err := r.Get(t.Context(), message.ByID(id))
		return err == nil && condition(status)
	}, patience, 10*time.Millisecond)
}

// closedPort is an address that refuses connections, and that nobody else can take.
func closedPort(t *testing.T) string {
	t.Helper()
	holder := httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(holder.Close)
	conn, err := net.Dial("tcp", holder.Listener.Addr().String())
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, conn.Close()) })
	return conn.LocalAddr().String()
}

func TestTheTopicsOfAWebhookThatIsDownShareOneProbe(t *testing.T) {
	settings, _ := settingsOn(t, accept)
	// No topic is retried, so none fails often enough to show an outage by itself.
	settings.Webhook.URL, settings.RetryMin, settings.RetryMax = "http://"+closedPort(t), time.Hour, time.Hour
	var log sharedLog
	node := launch(t, func(ctx context.Context, ready func(string)) error {
		logger := slog.New(slog.NewTextHandler(&log, nil))
		return daemon.Node{Settings: settings, Logger: logger, Ready: func(api net.Addr) { ready(api.String()) }}.Run(ctx)
	})
	for i := range 20 {
		node.submit(t, "x", fmt.Sprint("topic-", i))
	}
	require.Eventually(t, func() bool { return strings.Contains(log.String(), "a destination can't be reached") }, patience, 10*time.Millisecond)
}

func TestAStopRecordsTheSendInFlight(t *testing.T) {
	entered, release := make(chan struct{}, 2), make(chan struct{})
	settings, _ := settingsOn(t, func(http.ResponseWriter, *http.Request) {
		entered <- struct{}{}
		<-release
	})
	node := start(t, settings)
	node.submit(t, "m", "orders")
	<-entered

	node.beginStop(t)
	close(release)
	require.NoError(t, node.wait())

	status, err := start(t, settings).Get(t.Context(), message.ByID("m"))
	require.NoError(t, err)
	assert.Equal(t, message.Delivered, status.State)
	assert.False(t, status.MaybeSent)
	assert.Empty(t, entered, "it was sent again")
}

func TestAStopAnswersTheRequestInFlight(t *testing.T) {
	settings, _ := settingsOn(t, accept)
	node := start(t, settings)
	conn, err := net.Dial("tcp", node.addr)
	require.NoError(t, err)
	defer conn.Close()
	const body, proceed = `{"topic":"orders","delay":"1h"}`, "HTTP/1.1 100 Continue\r\n\r\n"
	fmt.Fprintf(conn, "POST /v1/messages HTTP/1.1\r\nHost: %s\r\nContent-Type: application/json\r\n"+
		"Expect: 100-continue\r\nContent-Length: %d\r\n\r\n", node.addr, len(body))
	_, err = io.ReadFull(conn, make([]byte, len(proceed))) // the handler is now reading the body
	require.NoError(t, err)

	node.beginStop(t)
	fmt.Fprint(conn, body)

	answer, err := io.ReadAll(conn)
	require.NoError(t, err)
	assert.Contains(t, string(answer), "201 Created")
}

func TestAStoppedNodeLeavesNoGoroutine(t *testing.T) {
	before := goleak.IgnoreCurrent()
	t.Cleanup(func() { goleak.VerifyNone(t, before) })
	settings, _ := settingsOn(t, accept)
	node := start(t, settings)
	node.submit(t, "m", "orders")
	node.await(t, "m", func(s message.Status) bool { return s.State == message.Delivered })
}

func TestANodeServesItsWebhookTopicsWhileRocketMQIsDown(t *testing.T) {
	settings, _ := settingsOn(t, accept)
	settings.RocketMQ.NameServers, settings.Webhook.Topics = []string{closedPort(t)}, []string{"hook-*"}
	node := start(t, settings)

	node.submit(t, "to-broker", "orders")
	node.submit(t, "to-hook", "hook-mail")

	node.await(t, "to-hook", func(s message.Status) bool { return s.State == message.Delivered })
	node.await(t, "to-broker", func(s message.Status) bool { return s.State == message.Scheduled && s.LastError != "" })
}

func TestAFailedStartGivesTheFixAndNoPassword(t *testing.T) {
	good, _ := settingsOn(t, accept)
	taken := start(t, good).addr
	locked := miniredis.RunT(t)
	locked.RequireAuth("another")
	for want, change := range map[string]func(*config.Server){
		"is in use; stop what listens there": func(s *config.Server) { s.Listen = taken },
		"no Redis answers at redis://127.":   func(s *config.Server) { s.Redis = "redis://:hunter2@" + closedPort(t) },
		"refused the login (WRONGPASS":       func(s *config.Server) { s.Redis = "redis://:hunter2@" + locked.Addr() },
		"refused the login (NOAUTH":          func(s *config.Server) { s.Redis = "redis://" + locked.Addr() },
		"has 2 shards, not 4":                func(s *config.Server) { s.Shards = 4 },
	} {
		settings := good
		change(&settings)
		err := daemon.Node{Settings: settings, Logger: quiet}.Run(t.Context())
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}

func TestDevRefusesSubmitsPastItsMemoryLimitUntilThereIsRoom(t *testing.T) {
	const limit = 256 << 20
	dev := daemon.Dev{Settings: config.Defaults(), BrokerListen: "127.0.0.1:0", MaxHeapBytes: limit, Logger: quiet}
	dev.Settings.Listen = "127.0.0.1:0"
	node := launch(t, func(ctx context.Context, ready func(string)) error {
		dev.Ready = func(api, _ string) { ready(api) }
		return dev.Run(ctx)
	})
	post := func() int {
		response, err := http.Post("http://"+node.addr+"/v1/messages", "application/json",
			strings.NewReader(`{"topic":"orders","body":"x","delay":"1h"}`))
		if err != nil || response.Body.Close() != nil {
			return 0
		}
		return response.StatusCode
	}
	require.Equal(t, http.StatusCreated, post())

	ballast := make([]byte, limit)
	runtime.GC()
	assert.Equal(t, http.StatusServiceUnavailable, post())
	runtime.KeepAlive(ballast)

	assert.Eventually(t, func() bool { return post() == http.StatusCreated }, patience, 100*time.Millisecond)
}
