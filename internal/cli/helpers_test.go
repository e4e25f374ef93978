package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/apache/rocketmq-client-go/v2/rlog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/daemon"
)

const patience = time.Minute

// asCommand makes the test binary be delayd, for the tests that need a process to signal.
const asCommand = "RUN_AS_DELAYD=1"

func TestMain(m *testing.M) {
	if slices.Contains(os.Environ(), asCommand) {
		os.Exit(Main())
	}
	daemon.SetClientLoggers(slog.New(slog.DiscardHandler))
	rlog.SetLogLevel("fatal")
	os.Exit(m.Run())
}

// output is a stream that a test can read while a command writes it.
type output struct {
	mu   sync.Mutex
	text strings.Builder
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(p)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()
}

// await returns the pattern's last group, once it matches.
func (o *output) await(t *testing.T, pattern string) string {
	t.Helper()
	re := regexp.MustCompile(pattern)
	require.Eventually(t, func() bool { return re.MatchString(o.String()) }, patience, 5*time.Millisecond, "no %s in:\n%s", pattern, o)
	match := re.FindStringSubmatch(o.String())
	return match[len(match)-1]
}

type command struct {
	stdout, stderr output
	interrupt      func()
	wait           func() int
}

// shell is the variables and input that commands run with.
type shell struct {
	environ []string
	stdin   io.Reader
}

func (s shell) with(environ ...string) shell {
	s.environ = slices.Concat(s.environ, environ)
	return s
}

func (s shell) reading(text string) shell {
	s.stdin = strings.NewReader(text)
	return s
}

func (s shell) start(t *testing.T, args ...string) *command {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	c, done := &command{interrupt: cancel}, make(chan int, 1)
	c.wait = sync.OnceValue(func() int { return <-done })
	go func() {
		done <- Run(ctx, Process{
			Args: append([]string{"delayd"}, args...), Environ: s.environ, Stdin: cmp.Or[io.Reader](s.stdin, strings.NewReader("")),
			Stdout: &c.stdout, Stderr: &c.stderr,
		})
	}()
	t.Cleanup(func() { c.wait() })
	return c
}

// spawn is start in a process of its own.
func (s shell) spawn(t *testing.T, args ...string) *command {
	t.Helper()
	process := exec.CommandContext(t.Context(), os.Args[0], args...)
	process.Env = s.with(asCommand, "GORACE=atexit_sleep_ms=0").environ
	c := &command{interrupt: func() { assert.NoError(t, process.Process.Signal(os.Interrupt)) }}
	process.Stdout, process.Stderr = &c.stdout, &c.stderr
	require.NoError(t, process.Start())
	c.wait = sync.OnceValue(func() int {
		_ = process.Wait() // the status says it all
		return process.ProcessState.ExitCode()
	})
	t.Cleanup(func() { c.wait() })
	return c
}

// run expects the exit status, and returns what was printed.
func (s shell) run(t *testing.T, status int, args ...string) (stdout, stderr string) {
	t.Helper()
	c := s.start(t, args...)
	require.Equal(t, status, c.wait(), "delayd %q:\n%s%s", args, &c.stdout, &c.stderr)
	return c.stdout.String(), c.stderr.String()
}

func (s shell) ok(t *testing.T, args ...string) string {
	t.Helper()
	stdout, _ := s.run(t, exitDone, args...)
	return stdout
}

func (s shell) fails(t *testing.T, status int, args ...string) string {
	t.Helper()
	stdout, stderr := s.run(t, status, args...)
	assert.Empty(t, stdout)
	return stderr
}

// apiMessage is what the tests read of the API's JSON.
type apiMessage struct {
	ID, Topic, State, Body, Tag, Room, TTL string
	OrderKey                               string `json:"order_key"`
	BodyBase64                             []byte `json:"body_base64"`
	DueAtMs                                int64  `json:"due_at_ms"`
	CreatedAtMs                            int64  `json:"created_at_ms"`
	Keys                                   []string
	Properties                             map[string]string
	Flag                                   int32
	Duplicate                              bool
}

func (m apiMessage) delay() time.Duration {
	return (time.Duration(m.DueAtMs-m.CreatedAtMs) * time.Millisecond).Round(time.Second)
}

func decode[T any](t *testing.T, text string) (value T) {
	t.Helper()
	require.NoError(t, json.Unmarshal([]byte(text), &value), text)
	return value
}

func (s shell) message(t *testing.T, args ...string) apiMessage {
	t.Helper()
	return decode[apiMessage](t, s.ok(t, append(args, "--json")...))
}

type apiPage struct {
	Messages   []apiMessage
	NextCursor string `json:"next_cursor"`
}

func (s shell) page(t *testing.T, args ...string) (ids []string, cursor string) {
	t.Helper()
	page := decode[apiPage](t, s.ok(t, append(args, "--json")...))
	for _, m := range page.Messages {
		ids = append(ids, m.ID)
	}
	return ids, page.NextCursor
}

// devNode is a running `delayd dev`, and a shell whose commands go to it.
type devNode struct {
	shell
	*command
	url, broker string
}

func startDev(t *testing.T, args ...string) devNode {
	t.Helper()
	c := shell{}.start(t, append([]string{"dev", "--listen=127.0.0.1:0", "--broker-listen=127.0.0.1:0"}, args...)...)
	node := devNode{command: c, url: c.stdout.await(t, `HTTP API +(\S+)`), broker: c.stdout.await(t, `RocketMQ +(127\S+)`)}
	node.environ = []string{"DELAYD_SERVER=" + node.url, "DELAYD_ROCKETMQ=" + node.broker}
	t.Cleanup(func() { assert.Equal(t, exitDone, c.wait(), "%s", &c.stderr) })
	return node
}

func serveHTTP(t *testing.T, handler http.HandlerFunc) string {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

// nobody is a shell whose addresses refuse connections. It holds the port, so no other program can answer there.
func nobody(t *testing.T) shell {
	t.Helper()
	conn, err := net.Dial("tcp", strings.TrimPrefix(serveHTTP(t, http.NotFound), "http://"))
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, conn.Close()) })
	addr := conn.LocalAddr().String()
	return shell{}.with("DELAYD_SERVER=http://user:hunter2@"+addr, "DELAYD_ROCKETMQ="+addr, "DELAYD_LISTEN="+addr, "DELAYD_BROKER_LISTEN="+addr)
}
