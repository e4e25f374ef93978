package gateway

import (
	"bytes"
	"context"
	"crypto/tls"
	"net"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/rocketmq/protocol"
	"github.com/delayd/delayd/internal/rocketmq/server"
)

// newPair returns two nodes that list each other as peers, whatever becomes of them.
func newPair(t *testing.T, routeRefresh time.Duration) (a, b *node) {
	a, b = newNode(t), newNode(t)
	for n, peer := range map[*node]*node{a: b, b: a} {
		n.options.RouteRefresh = routeRefresh
		n.options.Peers = func(context.Context) []string { return []string{peer.settings.Listen} }
	}
	return a, b
}

func (n *node) awaitHandOver() {
	require.Eventually(n.t, func() bool { return n.stop.successor.Load() != nil }, patience, tick)
}

func TestAStoppingNodeAnswersWhatIsInFlight(t *testing.T) {
	t.Parallel()
	n := newSlowNode(t)
	client, broker := n.connect()
	client.send(delayedSend(1, "parked"), request(protocol.RequestPull, 2), plainSend(3, "plain"))
	broker.next()
	broker.next()

	stopped := n.beginStop()
	require.Eventually(t, func() bool { return n.stop.leaving.Err() != nil }, patience, tick)
	assert.Never(t, func() bool { return n.Stats().Connections == 0 }, 4*pause, tick)
	close(n.parker.gate)
	broker.send(response(3))

	codes := map[int32]int{}
	for range 3 {
		answer := client.next()
		codes[answer.Opaque] = answer.Code
	}
	assert.Equal(t, map[int32]int{1: protocol.CodeSuccess, 2: protocol.CodeNotAvailable, 3: protocol.CodeSuccess}, codes,
		"a long poll is not waited for, but it is answered")
	client.requireEnd()
	receive(t, stopped)
}

func TestAStoppingNodeGivesOutItsPeersRoutesUntilItsOwnAreRefreshed(t *testing.T) {
	t.Parallel()
	const routeRefresh = 1200 * time.Millisecond
	a, b := newPair(t, routeRefresh)
	var trusting *tls.Config
	a.options.TLS, trusting = certificate(t)
	b.options.TLS = a.options.TLS
	b.start()
	client, _ := a.start().connect()
	lookups, routedAt := a.dial().secured(trusting), time.Now()
	require.Equal(t, loopback(a.base+100), lookups.route()["a"])

	stopped := a.beginStop()
	a.awaitHandOver()
	assert.Equal(t, loopback(b.base+100), lookups.route()["a"])
	assert.Equal(t, "still served", client.call(delayedSend(1, "still served")).Remark)
	client.requireEnd()
	assert.Greater(t, time.Since(routedAt), routeRefresh)
	receive(t, stopped)
}

func TestNodesThatStopTogetherDoNotWaitForEachOther(t *testing.T) {
	t.Parallel()
	a, b := newPair(t, time.Hour)
	atA, atB := a.start().dial(), b.start().dial()
	atA.route()
	atB.route()
	b.parker.gate = make(chan struct{}) // This keeps b stopping.
	client, _ := b.connect()
	client.send(delayedSend(1, ""))
	b.parker.awaitBatches(t, 1)

	aStopped := a.beginStop()
	a.awaitHandOver()
	require.Equal(t, loopback(b.base+100), atA.route()["a"])
	bStopped := b.beginStop()
	assert.Equal(t, loopback(a.base+100), atA.route()["a"], "a stopping peer takes no more clients")
	assert.Equal(t, loopback(b.base+100), atB.route()["a"])

	close(b.parker.gate)
	client.next()
	client.requireEnd()
	receive(t, aStopped)
	receive(t, bStopped)
}

func TestAHandOverEndsWhenTheClientsHaveGone(t *testing.T) {
	t.Parallel()
	a, b := newPair(t, time.Hour)
	b.start()
	lookups := a.start().dial()
	lookups.route()
	stopped := a.beginStop()
	a.awaitHandOver()

	require.NoError(t, lookups.conn.Close())
	receive(t, stopped)
}

func TestBehindABalancerAStopMakesEveryNodeSpellItsPortsAnew(t *testing.T) {
	t.Parallel()
	a, b := newPair(t, 600*time.Millisecond)
	a.settings.Advertise, b.settings.Advertise = "127.0.0.1", "127.0.0.1"
	atB, port := b.start().dial(), protocol.Decimal(b.base+100)
	require.Equal(t, "127.0.0.1:"+port, atB.route()["a"])

	peers := map[string]bool{}
	require.True(t, a.start().announceDetour(t.Context(), 1, peers))
	assert.Equal(t, "127.0.0.1:0"+port, atB.route()["a"])
	assert.Equal(t, "127.0.0.1:0"+protocol.Decimal(a.base+100), a.dial().route()["a"])
	b.join(dial(t, atB.route()["a"]))

	assert.EqualValues(t, 1, a.findPeer(t.Context()).round, "the next stop must learn which spelling has been used")
	a.announceDetour(t.Context(), 2, peers)
	a.announceDetour(t.Context(), 1, peers)
	assert.Equal(t, "127.0.0.1:00"+port, atB.route()["a"])
}

func TestADetourEndsSoonAfterItsStop(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var d detour
		d.follow(maxZeros + 1)
		time.Sleep(closeTimeout)
		assert.Equal(t, "09976", d.spell(9976), "it must outlast the old connections")
		time.Sleep(detourLifetime)
		assert.Equal(t, "9976", d.spell(9976))
	})
}

func TestBehindABalancerNewClientsThatStayAreToldToReconnect(t *testing.T) {
	t.Parallel()
	a, twin := newNode(t), listen(t, "127.0.0.1:0")
	a.settings.Advertise, a.options.RouteRefresh = "balancer.invalid", 600*time.Millisecond
	a.options.Peers = func(context.Context) []string { return []string{twin.Addr().String()} }
	background(t, func(ctx context.Context) error {
		return server.Server{Handle: func(context.Context, *server.Conn, *protocol.Frame) *protocol.Frame {
			return identity{advertised: "balancer.invalid:" + protocol.Decimal(a.base)}.response()
		}}.Serve(ctx, twin)
	})
	client, broker := a.start().connect()
	client.send(plainSend(1, "keeps the connection busy"))
	broker.next()

	stopped := a.beginStop()
	require.Eventually(t, a.stop.goAway.Load, patience, tick)
	_, err := net.Dial("tcp", loopback(a.base+100))
	require.Error(t, err, "a client that reconnects must reach another node")
	newer := bytes.Replace(delayedSend(2, ""), []byte(`"version":401`), []byte(`"version":477`), 1)
	assert.Equal(t, protocol.CodeGoAway, client.call(newer).Code)
	assert.Equal(t, "older", client.call(delayedSend(3, "older")).Remark)

	broker.send(response(1))
	assert.EqualValues(t, 1, client.next().Opaque)
	client.requireEnd()
	receive(t, stopped)
}
