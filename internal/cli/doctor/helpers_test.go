package doctor

import (
	"context"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/config"
	"github.com/delayd/delayd/internal/daemon"
	"github.com/delayd/delayd/internal/observe/health"
	"github.com/delayd/delayd/internal/redisstore"
	"github.com/delayd/delayd/internal/redisstore/connect"
	"github.com/delayd/delayd/internal/rocketmq/devbroker"
	"github.com/delayd/delayd/internal/testing/whole"
	"github.com/delayd/delayd/message"
)

func TestMain(m *testing.M) {
	daemon.SetClientLoggers(slog.New(slog.DiscardHandler))
	os.Exit(m.Run())
}

// deployment reads a config file.
func deployment(t *testing.T, yaml string, args ...string) Deployment {
	t.Helper()
	d, flags := Deployment{Settings: config.Defaults()}, pflag.NewFlagSet("", pflag.ContinueOnError)
	d.Settings.AddServeFlags(flags)
	require.NoError(t, flags.Parse(args))
	if yaml != "" {
		d.File = filepath.Join(t.TempDir(), "delayd.yaml")
		require.NoError(t, os.WriteFile(d.File, []byte(yaml), 0o600))
		require.NoError(t, d.Settings.ApplyFile(flags, d.File, nil))
	}
	return d
}

// namespace is a delayd namespace in a miniredis, with no node.
type namespace struct {
	redisstore.View
	server *miniredis.Miniredis
	flag   string
}

// newNamespace has a message in each topic, due in an hour.
func newNamespace(t *testing.T, topics ...string) namespace {
	t.Helper()
	server := miniredis.RunT(t)
	client, err := connect.Open("redis://" + server.Addr())
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, client.Close()) })
	store, err := whole.Open(t.Context(), client, redisstore.Options{Shards: 2})
	require.NoError(t, err)
	for _, topic := range topics {
		require.NoError(t, store.Submit(t.Context(), message.Message{Topic: topic, Body: []byte("x"), Due: message.After(time.Hour)})[0].Err)
	}
	return namespace{store, server, "--redis=redis://" + server.Addr()}
}

// listen takes connections and never answers, until someone serves it.
func listen(t *testing.T) net.Listener {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() }) // A server may have closed it.
	return listener
}

// refusing returns an address that refuses connections. It holds the port, so no other program can answer there.
func refusing(t *testing.T) string {
	t.Helper()
	conn, err := net.Dial("tcp", listen(t).Addr().String())
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, conn.Close()) })
	return conn.LocalAddr().String()
}

func startBroker(t *testing.T, options devbroker.Options, topics ...string) (addr string) {
	t.Helper()
	broker, listener := devbroker.New(options), listen(t)
	for _, topic := range topics {
		require.NoError(t, broker.CreateTopic(topic, 4))
	}
	ctx, stop := context.WithCancel(t.Context())
	var serving sync.WaitGroup
	serving.Go(func() { assert.NoError(t, broker.Serve(ctx, listener)) })
	t.Cleanup(func() {
		stop()
		serving.Wait()
	})
	return listener.Addr().String()
}

// said is a finding's status, its cause, and a piece of its detail or fix.
type said struct {
	status health.Status
	cause  health.Cause
	text   string
}

func expect(t *testing.T, findings []health.Finding, want ...said) {
	t.Helper()
	require.Len(t, findings, len(want), "%+v", findings)
	for i, finding := range findings {
		assert.Equal(t, want[i].status, finding.Status, "%+v", finding)
		assert.Equal(t, want[i].cause, finding.Cause, "%+v", finding)
		assert.Contains(t, finding.Detail+" | "+finding.Fix, want[i].text)
		assert.Equal(t, finding.Status >= health.Warning, finding.Fix != "", "only warnings and problems have a fix: %+v", finding)
	}
}

func of(check string, findings []health.Finding) []health.Finding {
	return slices.DeleteFunc(slices.Clone(findings), func(f health.Finding) bool { return f.Check != check })
}
