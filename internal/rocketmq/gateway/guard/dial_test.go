package guard_test

import (
	"fmt"
	"net"
	"net/netip"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/rocketmq/gateway/guard"
	"github.com/delayd/delayd/internal/rocketmq/protocol"
	"github.com/delayd/delayd/internal/rocketmq/remoting"
)

func at(addr string) netip.AddrPort { return netip.AddrPortFrom(netip.MustParseAddr(addr), 4000) }

func dial(t *testing.T, g *guard.Guard) net.Conn {
	conn, err := g.Dial(t.Context(), peer)
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

// pass sends a request to the broker, as the gateway does with all that it doesn't park.
func pass(conn net.Conn, request *protocol.Frame) (*protocol.Frame, error) {
	if err := request.Write(conn); err != nil {
		return nil, err
	}
	return protocol.ReadFrame(conn)
}

func TestPassedRequestsComeFromTheClientsAddress(t *testing.T) {
	withBroker(t, 5, func(t *testing.T, b *broker) {
		b.users[shop.AccessKey].from = gatewayAddr
		response, err := pass(dial(t, b.guard(t)), send(shop, "orders"))
		require.NoError(t, err)
		requireRefusal(t, *response, forbidden, "from 10.0.0.7")
	})
}

func TestAnUnsafeBrokerIsNotServed(t *testing.T) {
	for fix, c := range map[string]struct {
		release int
		spoil   func(*broker)
	}{
		"--allow-unauthenticated":    {5, func(b *broker) { b.acl = false }},
		"switch its ACL on":          {5, func(b *broker) { b.acl, b.settings = false, "aclEnable=true\nauthenticationEnabled=true\n" }},
		"reach the broker directly":  {5, func(b *broker) { b.cutsProxyLine = true }},
		"globalWhiteRemoteAddresses": {4, func(b *broker) { b.whitelist = gatewayAddr }},
	} {
		t.Run(fix, func(t *testing.T) {
			withBroker(t, c.release, func(t *testing.T, b *broker) {
				c.spoil(b)
				g := b.guard(t, func(o *guard.Options) { o.RequireACL = true })
				require.ErrorContains(t, g.Start(t.Context()), fix)
				_, err := g.Dial(t.Context(), peer)
				require.ErrorContains(t, err, fix)
				requireRefusal(t, check(t, g, shop, "orders"), protocol.CodeNotAvailable, fix)
				assert.ErrorContains(t, g.Problem(), fix)
			})
		})
	}
}

func TestAWhitelistThatIsAddedLaterEndsOpenConnections(t *testing.T) {
	withBroker(t, 4, func(t *testing.T, b *broker) {
		g := b.guard(t)
		conn := dial(t, g)
		response, err := pass(conn, send(shop, "orders"))
		require.NoError(t, err)
		require.Zero(t, response.Code)

		b.change(func() { b.whitelist = gatewayAddr })
		time.Sleep(guard.MaxAge)
		_, err = pass(conn, send(remoting.Credentials{}, "payroll"))
		require.ErrorContains(t, err, "globalWhiteRemoteAddresses")

		b.change(func() { b.whitelist = "" })
		time.Sleep(time.Second)
		dial(t, g)
		assert.NoError(t, g.Problem())
	})
}

func TestAConnectionToARestartedBrokerIsJudgedByItsNewACL(t *testing.T) {
	withBroker(t, 4, func(t *testing.T, b *broker) {
		b.acl = false
		g := b.guard(t)
		dial(t, g)
		b.change(func() { b.acl, b.whitelist = true, gatewayAddr })
		time.Sleep(time.Second)
		_, err := g.Dial(t.Context(), peer)
		assert.ErrorContains(t, err, "globalWhiteRemoteAddresses")
	})
}

func TestAnAccountThatWhitelistsTheGatewayCannotBeUsedThroughIt(t *testing.T) {
	withBroker(t, 4, func(t *testing.T, b *broker) {
		b.users[shop.AccessKey].whitelist = gatewayAddr
		g := b.guard(t)
		require.NoError(t, g.Start(t.Context()))
		conn := dial(t, g)
		_, err := pass(conn, send(delayd, "orders"))
		require.NoError(t, err)

		_, err = pass(conn, send(remoting.Credentials{AccessKey: shop.AccessKey, SecretKey: "a guess"}, "payroll"))
		require.ErrorContains(t, err, "whiteRemoteAddress")
		assert.Equal(t, 1, b.count(protocol.RequestSend))
		requireRefusal(t, check(t, g, shop, "payroll"), protocol.CodeNotAvailable, "whiteRemoteAddress")
		require.ErrorContains(t, g.Problem(), "whiteRemoteAddress")

		g = b.guard(t, func(o *guard.Options) { o.Users = map[string]string{shop.AccessKey: shop.SecretKey} })
		assert.ErrorContains(t, g.Start(t.Context()), "whiteRemoteAddress")
	})
}

func TestMadeUpKeysInPassedRequestsAreBounded(t *testing.T) {
	withBroker(t, 4, func(t *testing.T, b *broker) {
		g := b.guard(t)
		conn := dial(t, g)
		var err error
		for i := 0; i < 1000 && err == nil; i++ {
			_, err = pass(conn, send(remoting.Credentials{AccessKey: fmt.Sprint("key-", i)}, "orders"))
		}
		require.ErrorContains(t, err, "too many")
		assert.Equal(t, 500, b.count(protocol.Probe().Code))
		assert.Zero(t, check(t, g, shop, "orders"), "a user at the same address")
	})
}

func TestStartRefusesOnlyIfItHasNoSecretToCheckWith(t *testing.T) {
	withEachRelease(t, func(t *testing.T, b *broker) {
		start := func(login remoting.Credentials, users map[string]string) error {
			return b.guard(t, func(o *guard.Options) { o.Dialer.Credentials, o.Users = login, users }).Start(t.Context())
		}
		require.NoError(t, start(delayd, nil))
		require.NoError(t, start(remoting.Credentials{}, map[string]string{shop.AccessKey: shop.SecretKey}))
		require.ErrorContains(t, start(remoting.Credentials{}, nil), "set --rocketmq-access-key")
		err := start(remoting.Credentials{AccessKey: "a-typing-error", SecretKey: delayd.SecretKey}, nil)
		require.ErrorContains(t, err, "refuses delayd's login")
		assert.NotContains(t, err.Error(), "a-typing-error")
		assert.Zero(t, b.count(protocol.RequestSend), "nothing that could create a topic")

		b.change(func() { b.down = true })
		assert.NoError(t, start(remoting.Credentials{}, nil))
	})
}

func TestInspectDescribesEachBroker(t *testing.T) {
	withEachRelease(t, func(t *testing.T, b *broker) {
		reports, err := b.guard(t).Inspect(t.Context())
		require.NoError(t, err)
		assert.Equal(t, []guard.Report{{
			Broker: peer.Broker, Addr: peer.BrokerAddr, ACL: map[int]guard.ACL{4: guard.ACL1, 5: guard.ACL2}[b.release],
			SeesClients: b.release == 5, ListsSecrets: true,
			Limits: guard.Limits{DelayLevels: []time.Duration{2 * time.Second, 24 * time.Hour}, MaxBodyBytes: 1000},
		}}, reports)
	})
}
