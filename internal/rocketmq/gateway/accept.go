package gateway

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"time"

	"golang.org/x/time/rate"

	"github.com/delayd/delayd/internal/rocketmq/protocol"
	"github.com/delayd/delayd/internal/wait"
)

// acceptRetry is the pause after a failure to accept, such as running out of file descriptors.
const acceptRetry = 100 * time.Millisecond

// tlsHandshake is the first byte from a TLS client. No frame starts with it, as it would be too long.
const tlsHandshake = 0x16

// A client is a connection that has begun to speak, and whose TLS, if any, has been ended.
type client struct {
	// socket is the TCP connection. Unlike a TLS connection, it closes without waiting.
	socket        net.Conn
	in            *reader
	out           *writer
	remote, local netip.AddrPort
}

func (c *client) close() { _ = c.socket.Close() }

// accept serves each of a listener's connections on its own goroutine, until the listener is closed.
func (g *Gateway) accept(ctx context.Context, listener net.Listener, serve func(context.Context, *client)) {
	log := rate.Sometimes{Interval: logInterval}
	for {
		socket, err := listener.Accept()
		switch {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil:
			log.Do(func() {
				g.opts.Logger.Error("the gateway can't accept clients; each takes two open files, so check ulimit -n", "err", err)
			})
			wait.Sleep(ctx, acceptRetry)
		case g.counters.connections.Add(1) > MaxConnections:
			g.counters.connections.Add(-1)
			g.counters.refuse(RefusedLimit, socket.RemoteAddr(), fmt.Errorf("%d connections are open; add a node", MaxConnections))
			_ = socket.Close()
		default:
			g.tasks.Go(func() {
				defer g.counters.connections.Add(-1)
				defer socket.Close()
				defer context.AfterFunc(ctx, func() { _ = socket.Close() })()
				if c := g.greet(socket); c != nil {
					defer c.in.release()
					serve(ctx, c)
				}
			})
		}
	}
}

// greet waits for a client's first bytes, which say whether it uses TLS. It returns nil if the client
// is not to be served. One that says nothing, as a health check does, costs the broker nothing.
func (g *Gateway) greet(socket net.Conn) *client {
	first := make([]byte, protocol.PrefixBytes)
	_ = socket.SetReadDeadline(time.Now().Add(idleTimeout)) // If it fails, so does the read.
	if _, err := io.ReadFull(socket, first); err != nil {
		return nil
	}
	c := &client{socket: socket, remote: addrPort(socket.RemoteAddr()), local: addrPort(socket.LocalAddr())}
	if bytes.HasPrefix(first, []byte("PROXY ")) || bytes.HasPrefix(first, []byte("\r\n\r\n\x00")) {
		// A broker would believe the address in it, and its ACL can have rules by address.
		g.counters.refuse(RefusedBadFrame, socket.RemoteAddr(), errors.New("it sent a PROXY protocol header; turn that off in the load balancer"))
		return nil
	}
	conn, err := g.secure(&replayConn{socket, first}, first[0] == tlsHandshake, c.remote.Addr())
	if err != nil {
		g.counters.refuse(RefusedTLS, socket.RemoteAddr(), err)
		return nil
	}
	if ip := c.local.Addr(); !ip.IsLoopback() {
		g.counters.reachedAt.Store(&ip)
	}
	c.in, c.out = newReader(conn, idleTimeout, g.largeFrames), &writer{conn: conn}
	return c
}

// secure ends a client's TLS. Plain text is served beside it, as a default broker does, since the
// certificate may be meant for the API alone. But where delayd itself reaches RocketMQ by TLS, the
// gateway must not become the way to reach it in plain text.
func (g *Gateway) secure(conn net.Conn, usesTLS bool, from netip.Addr) (net.Conn, error) {
	switch {
	case usesTLS && g.opts.TLS == nil:
		return nil, errors.New("it uses TLS, and the gateway has no certificate; set --tls-cert and --tls-key, or turn off TLS in the client")
	case usesTLS:
		secured := tls.Server(conn, g.opts.TLS)
		_ = conn.SetDeadline(time.Now().Add(transferTimeout)) // If it fails, so does the handshake.
		if err := secured.Handshake(); err != nil {
			return nil, fmt.Errorf("its TLS handshake failed: %w", err)
		}
		return secured, nil
	case g.opts.TLS != nil && g.opts.Dialer.TLS != nil && !from.IsLoopback():
		return nil, errors.New("it uses plain text, and this cluster is reached by TLS; turn on TLS in the client")
	}
	return conn, nil
}

// noteBadFrame counts a connection that ended through the client's fault.
func (g *Gateway) noteBadFrame(c *client, err error) {
	if errors.Is(err, protocol.ErrBadFrame) {
		g.counters.refuse(RefusedBadFrame, c.socket.RemoteAddr(), err)
	}
}

// A replayConn gives back the bytes that were read from it too early.
type replayConn struct {
	net.Conn
	unread []byte
}

func (c *replayConn) Read(p []byte) (int, error) {
	if len(c.unread) == 0 {
		return c.Conn.Read(p)
	}
	n := copy(p, c.unread)
	c.unread = c.unread[n:]
	return n, nil
}
