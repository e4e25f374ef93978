package remoting

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/netip"
	"time"

	"github.com/delayd/delayd/internal/rocketmq/protocol"
)

// Dialer says how clients connect. The zero value uses plain TCP, and no login.
type Dialer struct {
	Credentials Credentials
	TLS         *tls.Config
	// Dial, if set, replaces TCP and TLS, as in tests.
	Dial func(ctx context.Context, addr string) (net.Conn, error)
	// OnBehalfOf, if set, is the client that connections are made for. They then begin with a line of
	// the PROXY protocol that names it. Brokers take one from release 5.1.3 on; older ones hang up.
	OnBehalfOf netip.AddrPort
	// RedialAfter is how long calls fail at once after a dial that failed, or whose
	// connection ended before any response. With zero, every call dials.
	RedialAfter time.Duration

	// Answer gets the server's own requests, and returns a response or nil.
	// Responses wait while it runs, so it must be quick.
	Answer func(request *protocol.Frame) *protocol.Frame
	// Lost is called when a connection has ended.
	Lost func()
}

// Connect opens a connection to the server at host:port, with TLS if that is set.
func (d Dialer) Connect(ctx context.Context, addr string) (net.Conn, error) {
	if d.Dial != nil {
		socket, err := d.Dial(ctx, addr)
		if err != nil {
			return nil, err
		}
		return d.announce(ctx, socket)
	}
	socket, err := new(net.Dialer).DialContext(ctx, "tcp", addr)
	if err != nil {
		return nil, err
	}
	if socket, err = d.announce(ctx, socket); err != nil || d.TLS == nil {
		return socket, err
	}
	config := d.TLS
	if config.ServerName == "" {
		config = config.Clone()
		config.ServerName, _, _ = net.SplitHostPort(addr) // The dial has accepted the address.
	}
	secured := tls.Client(socket, config)
	if err := secured.HandshakeContext(ctx); err != nil {
		_ = socket.Close()
		return nil, err
	}
	return secured, nil
}

// announce writes the PROXY line, if there is to be one. It closes the socket if that fails.
func (d Dialer) announce(ctx context.Context, socket net.Conn) (net.Conn, error) {
	if !d.OnBehalfOf.IsValid() {
		return socket, nil
	}
	defer context.AfterFunc(ctx, func() { _ = socket.Close() })()
	if _, err := io.WriteString(socket, proxyLine(d.OnBehalfOf, socket.LocalAddr(), socket.RemoteAddr())); err != nil {
		_ = socket.Close()
		return nil, err
	}
	return socket, nil
}

// proxyLine is version 1 of the PROXY protocol's header, for a socket with these two addresses.
func proxyLine(client netip.AddrPort, local, remote net.Addr) string {
	source, server := plainAddr(client.Addr()), tcpAddr(remote)
	// A client on this host would have reached a distant server from the socket's own address. To
	// name it by loopback would give it the rights that the server keeps for its own host.
	if own := tcpAddr(local).Addr(); source.IsLoopback() && own.IsValid() && !own.IsLoopback() {
		source = own
	}
	family, destination := "TCP4", netip.IPv4Unspecified()
	if source.Is6() {
		family, destination = "TCP6", netip.IPv6Unspecified()
	}
	if server.Addr().BitLen() == source.BitLen() { // The line can't mix the two families.
		destination = server.Addr()
	}
	// A broker ignores the source's address if its port is 0, and refuses the line if either port is.
	return fmt.Sprintf("PROXY %s %s %s %d %d\r\n", family, source, destination, max(client.Port(), 1), max(server.Port(), 1))
}

func tcpAddr(addr net.Addr) netip.AddrPort {
	tcp, _ := addr.(*net.TCPAddr) // Nil, as for a pipe, gives the zero address.
	return netip.AddrPortFrom(plainAddr(tcp.AddrPort().Addr()), tcp.AddrPort().Port())
}

func plainAddr(addr netip.Addr) netip.Addr { return addr.Unmap().WithZone("") }
