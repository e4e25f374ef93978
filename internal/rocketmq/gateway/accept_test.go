package gateway

import (
	"bytes"
	"crypto/tls"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/rocketmq/protocol"
)

// certificate borrows the one that net/http has for tests.
func certificate(t *testing.T) (serving, trusting *tls.Config) {
	server := httptest.NewTLSServer(nil)
	defer server.Close()
	transport, ok := server.Client().Transport.(*http.Transport)
	require.True(t, ok)
	return &tls.Config{Certificates: server.TLS.Certificates}, &tls.Config{RootCAs: transport.TLSClientConfig.RootCAs, ServerName: "127.0.0.1"}
}

func (w *wire) secured(config *tls.Config) *wire { return &wire{w.t, tls.Client(w.conn, config)} }

func TestTLSIsEndedOnTheSamePortsAsPlainText(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	var trusting *tls.Config
	n.options.TLS, trusting = certificate(t)
	route := n.start().dial().secured(trusting).route()
	assert.Equal(t, route, n.dial().route())

	client := dial(t, route["a"]).secured(trusting)
	n.join(client)
	assert.Equal(t, "parked", client.call(delayedSend(1, "parked")).Remark)
}

func TestAClusterThatIsReachedByTLSIsNotOpenedToPlainText(t *testing.T) {
	remote, g := netip.MustParseAddr("192.0.2.7"), &Gateway{opts: Options{TLS: new(tls.Config)}}
	_, err := g.secure(nil, false, remote)
	assert.NoError(t, err, "the certificate may be for the API alone")

	g.opts.Dialer.TLS = new(tls.Config)
	_, err = g.secure(nil, false, remote)
	assert.ErrorContains(t, err, "turn on TLS in the client")
	_, err = g.secure(nil, false, netip.IPv6Loopback())
	assert.NoError(t, err)
}

func TestWhatIsNotRocketMQsProtocolIsRefusedWithTheCause(t *testing.T) {
	t.Parallel()
	for first, cause := range map[string]string{
		"\x16\x03\x01\x00\xf1\x01\x00\x00":              "set --tls-cert and --tls-key",
		"PROXY TCP4 192.0.2.7 192.0.2.8 4000 10911\r\n": "PROXY protocol header",
		"\r\n\r\n\x00\r\nQUIT\n":                        "PROXY protocol header",
		"GET / HTTP/1.1\r\n\r\n":                        "not a frame of RocketMQ's remoting protocol",
	} {
		var log bytes.Buffer
		n := newNode(t)
		n.options.Logger = slog.New(slog.NewTextHandler(&log, nil))
		client := dial(t, loopback(n.start().base+100))
		client.send(protocol.RawFrame(first), plainSend(1, ""))
		client.requireEnd()
		n.shutDown()

		assert.Contains(t, log.String(), cause)
		assert.Empty(t, n.guard.dialled, "nothing may reach the broker")
	}
}

func TestConnectionsBeyondTheLimitAreRefused(t *testing.T) {
	t.Parallel()
	n := newNode(t).start()
	n.counters.connections.Add(MaxConnections - 1)
	last := n.dial()
	last.route()

	n.dial().requireEnd()
	assert.EqualValues(t, 1, n.Stats().Refused[RefusedLimit])
	assert.Equal(t, MaxConnections, n.Stats().Connections)
	last.route()
}

// An exhaustedListener's first Accept fails as if the process had no file descriptor left.
type exhaustedListener struct {
	net.Listener
	failed bool
}

func (l *exhaustedListener) Accept() (net.Conn, error) {
	if !l.failed {
		l.failed = true
		return nil, &net.OpError{Op: "accept", Err: syscall.EMFILE}
	}
	return l.Listener.Accept()
}

func TestRunningOutOfFilesDoesNotCloseAPort(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	g, err := Listen(t.Context(), n.settings, n.options)
	require.NoError(t, err)
	g.listener = &exhaustedListener{Listener: g.listener}
	background(t, g.Run)
	assert.Contains(t, n.dial().route(), "a")
}
