package gateway

import (
	"context"
	"net/netip"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/rocketmq/protocol"
	"github.com/delayd/delayd/internal/rocketmq/remoting"
)

func TestRoutesAndTheClustersListNameTheGateway(t *testing.T) {
	t.Parallel()
	n := newNode(t).start()
	client, want := n.dial(), map[string]string{"a": loopback(n.base + 100)}

	assert.Equal(t, want, client.route())
	assert.Equal(t, want, addrsIn(t, client.call(request(protocol.RequestBrokers, 2))))
	const binaryHeader = "\x00\x69" + "\x00\x01\xdf" + "\x00\x00\x00\x03" + "\x00\x00\x00\x00" + "\x00\x00\x00\x00" + "\x00\x00\x00\x00"
	assert.Equal(t, want, addrsIn(t, client.call(rawFrame(1, binaryHeader, ""))))

	missing := client.call(routeRequest("missing"))
	assert.Equal(t, protocol.CodeNoTopic, missing.Code, "a producer needs this code to have its topic created")
	assert.Equal(t, "no route", missing.Remark)
}

func TestRoutesNameTheAdvertisedHost(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	n.settings.Advertise = "2001:db8::1"
	assert.Equal(t, "[2001:db8::1]:"+protocol.Decimal(n.base+100), n.start().dial().route()["a"])
}

func TestAnAdvertisedHostThatNoClientCouldDialIsRefused(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	for _, host := range []string{"0.0.0.0", "[::]", "delayd:9876", "http://delayd", "a,b"} {
		_, err := Listen(t.Context(), Settings{Listen: n.settings.Listen, Advertise: host}, n.options)
		assert.ErrorContains(t, err, "--gateway-advertise", host)
	}
}

func TestALookupFailsOverToTheNextNameServer(t *testing.T) {
	t.Parallel()
	for name, fail := range map[string]func(*fakeNameServer){
		"stopped": func(n *fakeNameServer) { n.stop() },
		"frozen":  func(n *fakeNameServer) { n.frozen.Store(true) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			n, second := newNode(t), startNameServer(t, oneBroker)
			n.options.NameServers = append(n.options.NameServers, second.addr)
			client := n.start().dial()
			before := client.route()
			require.False(t, second.hasSeen(protocol.RequestRoute))

			fail(n.nameServer)
			assert.Equal(t, before, client.route())
		})
	}
}

func TestANameServerThatKnowsNoBrokersYetIsAskedLast(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	n.options.NameServers = []string{startNameServer(t, nil).addr, n.nameServer.addr}
	assert.Contains(t, n.start().dial().route(), "a")
}

func TestWithNoNameServerLookupsFailAndBrokersAreStillServed(t *testing.T) {
	t.Parallel()
	n := newNode(t).start()
	require.True(t, n.Stats().NameServerUp())
	n.nameServer.stop()

	client := n.dial()
	failed := client.call(routeRequest("orders"))
	assert.Equal(t, protocol.CodeSystemError, failed.Code, "an empty route, or a missing topic, would replace the client's")
	assert.Contains(t, failed.Remark, "no RocketMQ name server answers")
	client.requireEnd()
	require.Eventually(t, func() bool { return !n.Stats().NameServerUp() }, patience, tick)
	n.connect()
}

func TestAnAdminsChangeReachesEveryNameServer(t *testing.T) {
	t.Parallel()
	n, second := newNode(t), startNameServer(t, oneBroker)
	n.options.NameServers = append(n.options.NameServers, second.addr)
	client := n.start().dial()

	assert.Equal(t, protocol.CodeSuccess, client.call(request(requestDeleteTopic, 1)).Code)
	assert.True(t, n.nameServer.hasSeen(requestDeleteTopic))
	assert.True(t, second.hasSeen(requestDeleteTopic))

	second.stop()
	assert.Contains(t, client.call(request(requestDeleteTopic, 2)).Remark, second.addr+" has not taken the change")
}

func TestABrokerCannotRegisterThroughTheGateway(t *testing.T) {
	t.Parallel()
	n := newNode(t).start()
	client := n.dial()
	for _, code := range []int{requestRegisterBroker, requestUnregisterBroker, requestBrokerHeartbeat, requestConfigure} {
		assert.Equal(t, protocol.CodeNoPermission, client.call(request(code, 1)).Code)
		assert.False(t, n.nameServer.hasSeen(code))
	}
	assert.EqualValues(t, 3, n.Stats().Refused[RefusedNotClient])
}

func TestANameServerGetsOnlyTheHeaderThatTheGatewayJudged(t *testing.T) {
	t.Parallel()
	upstream := listen(t, "127.0.0.1:0")
	l := &lookups{g: &Gateway{upstream: newNameServers(Options{NameServers: []string{upstream.Addr().String()}})}, client: clientAt("127.0.0.1:1")}
	background(t, func(ctx context.Context) error {
		_, _ = l.answer(ctx, rawFrame(0, `{"code":206,"Code":318,"co_de":318,"opaque":7,"version":477}`, "body"))
		l.nameServer.close()
		return nil
	})
	conn, err := upstream.Accept()
	require.NoError(t, err)
	nameServer := newWire(t, conn)
	nameServer.send(response(nameServer.next().Opaque)) // It is asked first whether it is a gateway.

	passed := nameServer.nextRaw()
	assert.NotContains(t, string(passed), "318")
	assert.Equal(t, protocol.Envelope{Code: protocol.RequestTopicList, Opaque: 7, Version: 477}, passed.Envelope())
	assert.Equal(t, "body", string(passed.Body()))
}

func TestAnotherHostCanOnlyLookThingsUp(t *testing.T) {
	t.Parallel()
	n := newNode(t).start()
	l := &lookups{g: n.Gateway, client: clientAt("192.0.2.1:1")}
	defer func() { l.nameServer.close() }()
	const unknown = 9999
	for code, passes := range map[int]bool{protocol.RequestTopicList: true, requestDeleteTopic: false, requestStopWrites: false, unknown: false} {
		answer, err := l.answer(t.Context(), request(code, 1))
		require.NoError(t, err)
		assert.Equal(t, passes, protocol.RawFrame(answer).Envelope().Code == protocol.CodeSuccess, code)
		assert.Equal(t, passes, n.nameServer.hasSeen(code), code)
	}
}

// clientAt returns a client that has an address, but no connection.
func clientAt(addr string) *client { return &client{remote: netip.MustParseAddrPort(addr)} }

func TestAGatewayIsNotTakenForANameServer(t *testing.T) {
	t.Parallel()
	other, n := newNode(t).start(), newNode(t)
	for addr, want := range map[string]bool{other.settings.Listen: true, other.nameServer.addr: false} {
		isGateway, err := Identify(t.Context(), remoting.Dialer{}, addr)
		require.NoError(t, err)
		assert.Equal(t, want, isGateway)
	}

	n.options.NameServers = []string{other.settings.Listen}
	_, err := Listen(t.Context(), n.settings, n.options)
	assert.ErrorContains(t, err, "it is a delayd gateway")

	n.options.NameServers = []string{n.settings.Listen}
	looped, err := Listen(t.Context(), n.settings, n.options)
	require.NoError(t, err)
	assert.ErrorContains(t, looped.Run(t.Context()), "it is a delayd gateway")
}
