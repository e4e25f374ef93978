package remoting_test

import (
	"context"
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/delayd/delayd/internal/rocketmq/protocol"
	"github.com/delayd/delayd/internal/rocketmq/remoting"
	"github.com/delayd/delayd/internal/testing/sendtest"
)

func TestMain(m *testing.M) {
	goleak.VerifyTestMain(m)
}

// scriptedServer is driven by its test, a frame at a time.
type scriptedServer struct {
	*testing.T
	listener net.Listener
	addr     string
}

func listen(t *testing.T) *scriptedServer {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	return &scriptedServer{t, listener, listener.Addr().String()}
}

func (s *scriptedServer) client() *remoting.Client {
	client := remoting.Dialer{}.NewClient(s.addr)
	s.Cleanup(client.Close)
	return client
}

func (s *scriptedServer) accept() net.Conn {
	conn, err := s.listener.Accept()
	require.NoError(s, err)
	s.Cleanup(func() { _ = conn.Close() })
	return conn
}

func (s *scriptedServer) read(conn net.Conn) *protocol.Frame {
	request, err := protocol.ReadFrame(conn)
	require.NoError(s, err)
	return request
}

// echo answers a request with its own code.
func (s *scriptedServer) echo(conn net.Conn, request *protocol.Frame) {
	require.NoError(s, (&protocol.Frame{Code: request.Code, Opaque: request.Opaque, Flag: protocol.FlagResponse}).Write(conn))
}

type result struct {
	response *protocol.Frame
	err      error
}

func start(ctx context.Context, client *remoting.Client, request *protocol.Frame) <-chan result {
	done := make(chan result, 1)
	go func() {
		response, err := client.Call(ctx, request)
		done <- result{response, err}
	}()
	return done
}

func assertAnswer(t *testing.T, call <-chan result, code int) {
	t.Helper()
	got := sendtest.Receive(t, call)
	require.NoError(t, got.err)
	assert.Equal(t, code, got.response.Code)
}

func assertFailure(t *testing.T, call <-chan result, unsent bool) {
	t.Helper()
	err := sendtest.Receive(t, call).err
	require.Error(t, err)
	_, isUnsent := err.(*remoting.UnsentError) //nolint:errorlint // Call doesn't wrap it.
	assert.Equal(t, unsent, isUnsent, err)
}

func TestResponsesFindTheirCallsInAnyOrder(t *testing.T) {
	s := listen(t)
	client := s.client()
	first, second := start(t.Context(), client, &protocol.Frame{Code: 1}), start(t.Context(), client, &protocol.Frame{Code: 2})
	conn := s.accept()
	early, late := s.read(conn), s.read(conn)
	// The server's own requests are numbered apart, and may clash.
	require.NoError(t, (&protocol.Frame{Code: 40, Opaque: early.Opaque}).Write(conn))
	s.echo(conn, late)
	s.echo(conn, early)
	assertAnswer(t, first, 1)
	assertAnswer(t, second, 2)
	assert.Zero(t, client.Silence())
}

func TestACutConnectionFailsItsCallsAtOnceAndIsDialledAgain(t *testing.T) {
	s := listen(t)
	client := s.client()
	cut := start(t.Context(), client, &protocol.Frame{Code: 1})
	conn := s.accept()
	s.read(conn)
	require.NoError(t, conn.Close())
	assertFailure(t, cut, false)

	next := start(t.Context(), client, &protocol.Frame{Code: 2})
	conn = s.accept()
	s.echo(conn, s.read(conn))
	assertAnswer(t, next, 2)
}

// timesOut makes a cancel look like a deadline.
type timesOut struct{ context.Context }

func (c timesOut) Err() error {
	if c.Context.Err() != nil {
		return context.DeadlineExceeded
	}
	return nil
}

func TestACancelledCallLeavesItsConnectionOpen(t *testing.T) {
	s := listen(t)
	client := s.client()
	ctx, cancel := context.WithCancel(t.Context())
	cancelled := start(ctx, client, &protocol.Frame{Code: 1})
	conn := s.accept()
	s.read(conn)
	cancel()
	assertFailure(t, cancelled, false)

	next := start(t.Context(), client, &protocol.Frame{Code: 2})
	s.echo(conn, s.read(conn))
	assertAnswer(t, next, 2)
}

func TestASilentConnectionIsReplacedButMayStillAnswerItsOtherCalls(t *testing.T) {
	s := listen(t)
	client := s.client()
	ctx, giveUp := context.WithCancel(t.Context())
	impatient := start(timesOut{ctx}, client, &protocol.Frame{Code: 1})
	old := s.accept()
	s.read(old)
	patient := start(t.Context(), client, &protocol.Frame{Code: 2})
	request := s.read(old)
	giveUp()
	assertFailure(t, impatient, false)
	assert.Positive(t, client.Silence())

	next := start(t.Context(), client, &protocol.Frame{Code: 3})
	fresh := s.accept()
	s.echo(fresh, s.read(fresh))
	assertAnswer(t, next, 3)
	s.echo(old, request)
	assertAnswer(t, patient, 2)
	_, err := protocol.ReadFrame(old)
	assert.Error(t, err, "the old connection is closed")
}

func TestARequestThatWasWrittenInPartIsUnsentAndNothingCompletesIt(t *testing.T) {
	s := listen(t)
	client := s.client()
	ctx, cancel := context.WithTimeout(t.Context(), time.Second)
	defer cancel()
	partial := start(ctx, client, &protocol.Frame{Body: make([]byte, protocol.MaxFrameBytes-1024)})
	unread := s.accept()
	assertFailure(t, partial, true)
	_, err := protocol.ReadFrame(unread)
	assert.Error(t, err)
}

func TestCloseFailsCallsNowAndLater(t *testing.T) {
	s := listen(t)
	client := s.client()
	waiting := start(t.Context(), client, &protocol.Frame{})
	s.read(s.accept())
	client.Close()
	assertFailure(t, waiting, false)
	assertFailure(t, start(t.Context(), client, &protocol.Frame{}), true)
}

func TestARefusalByRocketMQ4sACLIsOneOfPermission(t *testing.T) {
	s := listen(t)
	for remark, code := range map[string]int{
		"org.apache.rocketmq.acl.common.AclException: Check signature failed": protocol.CodeNoPermission,
		"no consumer for this group":                                          protocol.CodeSystemError,
	} {
		call := start(t.Context(), s.client(), &protocol.Frame{Code: protocol.RequestMembers})
		conn := s.accept()
		refusal := protocol.Frame{Code: protocol.CodeSystemError, Remark: remark, Opaque: s.read(conn).Opaque, Flag: protocol.FlagResponse}
		require.NoError(t, refusal.Write(conn))
		assertAnswer(t, call, code)
	}
}
