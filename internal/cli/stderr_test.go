package cli

import (
	"context"
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httputil"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/config/setting"
	"github.com/delayd/delayd/internal/rocketmq/devbroker"
	"github.com/delayd/delayd/internal/rocketmq/protocol"
)

type logLine struct{ Time, Level, Msg string }

// jsonLog fails the test unless every line is a record in JSON.
func jsonLog(t *testing.T, text string) (lines []logLine) {
	t.Helper()
	for line := range strings.Lines(text) {
		lines = append(lines, decode[logLine](t, line))
		require.NotEmpty(t, lines[len(lines)-1].Time, line)
	}
	require.NotEmpty(t, lines)
	return lines
}

func TestAFatalErrorIsJSONHoweverEarlyItComes(t *testing.T) {
	t.Parallel()
	noNode := nobody(t)
	asJSON := noNode.with("DELAYD_LOG_FORMAT=json")
	file := writeFile(t, "log-format: json\nadmin-token: env:ABSENT\n")
	for cause, run := range map[string]struct {
		shell
		args string
	}{
		"unknown flag --bogus":       {noNode, "serve --bogus 1 --log-format json"},
		"--shards":                   {noNode, "serve --shards=x --log-format=json"},
		"takes only flags":           {asJSON, "dev stray"},
		"DELAYD_LISTEN":              {asJSON.with("DELAYD_LISTEN=x"), "serve"},
		"ABSENT":                     {noNode, "serve --config " + file},
		"OTEL_TRACES_EXPORTER":       {asJSON.with("OTEL_TRACES_EXPORTER=zipkin"), "dev"},
		"--group is missing":         {asJSON, "mirror"},
		"no RocketMQ name server":    {asJSON, "tail orders --log-level=error"},
		"can't go with":              {asJSON, "bench --burst 1 --rate 1"},
		"no Redis answers at redis:": {asJSON, "serve --listen=127.0.0.1:0 --redis=redis://" + setting.ParseEnv(noNode.environ)["DELAYD_ROCKETMQ"]},
	} {
		t.Run(cause, func(t *testing.T) {
			t.Parallel()
			c := run.start(t, strings.Fields(run.args)...)
			assert.NotEqual(t, exitDone, c.wait())
			first := jsonLog(t, c.stderr.String())[0]
			assert.Equal(t, "ERROR", first.Level)
			assert.Contains(t, first.Msg, cause)
		})
	}
	assert.Regexp(t, "^delayd: ", asJSON.fails(t, exitUsage, "serve", "--bogus", "--log-format=text"))
	assert.Regexp(t, "^delayd: ", asJSON.fails(t, exitUsage, "get"), "a command that has no log")
	assert.Contains(t, noNode.fails(t, exitUsage, "serve", "--log-format=xml"), "use one of: json, text")
}

func TestAHintIsJSONToo(t *testing.T) {
	t.Parallel()
	tail := startDev(t).start(t, "tail", "orders", "--log-format=json")
	tail.stderr.await(t, "listening.*\n")
	assert.Equal(t, "INFO", jsonLog(t, tail.stderr.String())[0].Level)
}

// mark is in every payload, property and secret that a log must not have.
const mark = "MARKED"

// echoingWebhook fails as the message's id says, and quotes the whole request each time.
func echoingWebhook(t *testing.T) string {
	return serveHTTP(t, func(w http.ResponseWriter, r *http.Request) {
		request, err := httputil.DumpRequest(r, true)
		assert.NoError(t, err)
		conn, _, err := http.NewResponseController(w).Hijack()
		if !assert.NoError(t, err) {
			return
		}
		defer conn.Close()
		switch id := r.Header.Get("Delayd-Id"); id {
		case "hang":
		case "no-http":
			fmt.Fprintf(conn, "%s", request)
		case "surplus":
			fmt.Fprintf(conn, "HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n%s", request)
		default:
			fmt.Fprintf(conn, "HTTP/1.1 %s %s\r\nConnection: close\r\n\r\n%s", id, mark, request)
			return
		}
		_, _ = io.Copy(io.Discard, conn) // It ends when the node hangs up.
	})
}

// refusingBroker takes messages only into the topic inbox, and quotes the access key of any other send.
func refusingBroker(t *testing.T) string {
	broker := devbroker.New(devbroker.Options{Intercept: func(request *protocol.Frame) *protocol.Frame {
		if request.Code == protocol.RequestSend && !strings.HasPrefix(request.Fields["topic"], "inbox") {
			return &protocol.Frame{Code: protocol.CodeNoPermission, Remark: "no account for " + request.Fields["AccessKey"]}
		}
		return nil
	}})
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	ctx, stop := context.WithCancel(context.WithoutCancel(t.Context()))
	var serving sync.WaitGroup
	serving.Go(func() { assert.NoError(t, broker.Serve(ctx, listener)) })
	t.Cleanup(func() {
		stop()
		serving.Wait()
	})
	return listener.Addr().String()
}

func TestThroughFailuresTheLogIsJSONWithNoPayloadPropertyOrSecret(t *testing.T) {
	t.Parallel()
	const token = mark + "-0123456789abcdef"
	redis := miniredis.RunT(t)
	redis.RequireAuth(mark)
	collector := serveHTTP(t, func(w http.ResponseWriter, r *http.Request) {
		http.Error(w, "unknown key "+r.Header.Get("Api-Key"), http.StatusUnauthorized)
	})
	hook := strings.Replace(echoingWebhook(t), "://", "://me:"+mark+"@", 1) + "?key=" + mark
	serve := shell{}.with("OTEL_EXPORTER_OTLP_ENDPOINT="+collector, "OTEL_EXPORTER_OTLP_HEADERS=api-key="+mark,
		"OTEL_TRACES_SAMPLER=always_on", "OTEL_BSP_SCHEDULE_DELAY=10", "OTEL_RESOURCE_ATTRIBUTES=bad=%",
	).spawn(t, "serve", "--log-level=debug", "--log-format=json", "--listen=127.0.0.1:0", "--shards=1", "--admin-token", token,
		"--redis", "redis://:"+mark+"@"+redis.Addr(), "--relay-inbox=inbox", "--relay-topics=orders", "--relay-hold=0s",
		"--rocketmq", refusingBroker(t), "--rocketmq-access-key", mark, "--rocketmq-secret-key", mark,
		"--webhook", hook, "--webhook-topics=hook", "--webhook-timeout=1h", "--webhook-secret", mark+"00")
	node := shell{}.with("DELAYD_SERVER="+serve.stderr.await(t, `"msg":"listening","addr":"(.+?)"`), "DELAYD_TOKEN="+token)
	send := func(topic, id string) []string {
		return []string{"send", topic, mark, "--delay=0s", "--id", id, "--property", "card=" + mark}
	}

	// Only one failure in a while is logged, with the text that is the message's last error.
	for id, topic := range map[string]string{"500": "hook", "422": "hook", "no-http": "hook", "denied": "orders"} {
		node.ok(t, send(topic, id)...)
		var status string
		require.Eventually(t, func() bool {
			status = node.ok(t, "get", id, "--json")
			return strings.Contains(status, "last_error")
		}, patience, 5*time.Millisecond)
		assert.NotContains(t, decode[map[string]any](t, status)["last_error"], mark)
	}
	node.ok(t, send("hook", "surplus")...)
	node.ok(t, send("hook", "hang")...)
	node.ok(t, send("inbox", "has-no-topic")...)
	node.fails(t, exitFailed, append(send("hook", "stranger"), "--token", token+"0")...)
	node.fails(t, exitFailed, append(send("hook", "hang"), "--tag=conflicting")...)
	for _, logged := range []string{
		"a send failed", "dead letter", "Unsolicited response", "the relay rejected", "spans were lost", "OpenTelemetry met an error",
	} {
		serve.stderr.await(t, logged)
	}
	redis.Close()
	serve.stderr.await(t, "go-redis")
	serve.stderr.await(t, "a call to redis failed")
	serve.interrupt()
	serve.stderr.await(t, "stopping")
	serve.interrupt()
	assert.Equal(t, exitFailed, serve.wait())

	log := serve.stderr.String()
	jsonLog(t, log)
	assert.Contains(t, log, "ended by a second signal")
	assert.NotContains(t, log, mark)
	assert.NotContains(t, log, base64.StdEncoding.EncodeToString([]byte("me:"+mark)))
}
