package remoting

import (
	"net"
	"net/netip"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAProxyLineNamesTheClientAsTheServerWouldHaveSeenIt(t *testing.T) {
	tcp := func(addr string) net.Addr { return net.TCPAddrFromAddrPort(netip.MustParseAddrPort(addr)) }
	for _, c := range []struct{ client, local, server, want string }{
		{"10.0.0.7:4000", "10.0.0.1:5", "10.0.0.2:10911", "TCP4 10.0.0.7 10.0.0.2 4000 10911"},
		{"[::ffff:10.0.0.7]:0", "10.0.0.1:5", "10.0.0.2:10911", "TCP4 10.0.0.7 10.0.0.2 1 10911"},
		{"[fe80::7%eth0]:4000", "10.0.0.1:5", "10.0.0.2:10911", "TCP6 fe80::7 :: 4000 10911"},
		{"10.0.0.7:4000", "[fd00::1]:5", "[fd00::2]:10911", "TCP4 10.0.0.7 0.0.0.0 4000 10911"},
		{"127.0.0.7:4000", "127.0.0.1:5", "127.0.0.1:10911", "TCP4 127.0.0.7 127.0.0.1 4000 10911"},
		// The gateway's own host is not the server's.
		{"127.0.0.1:4000", "10.0.0.1:5", "10.0.0.2:10911", "TCP4 10.0.0.1 10.0.0.2 4000 10911"},
	} {
		assert.Equal(t, "PROXY "+c.want+"\r\n", proxyLine(netip.MustParseAddrPort(c.client), tcp(c.local), tcp(c.server)))
	}
}
