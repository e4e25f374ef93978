package gateway

import (
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/delayd/delayd/internal/rocketmq/gateway/guard"
	"github.com/delayd/delayd/internal/rocketmq/gateway/park"
	"github.com/delayd/delayd/internal/rocketmq/protocol"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	patience = 20 * time.Second
	tick     = 2 * time.Millisecond
)

// oneBroker's address is never dialled, since fakeGuard stands in for the network.
var oneBroker = map[string]string{"a": "a.invalid:10911"}

func listen(t *testing.T, addr string) net.Listener {
	listener, err := net.Listen("tcp", addr)
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	return listener
}

// background runs until the test ends, or until the function that it returns is called.
func background(t *testing.T, run func(context.Context) error) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error)
	go func() { done <- run(ctx) }()
	stop = sync.OnceFunc(func() {
		cancel()
		assert.NoError(t, <-done)
	})
	t.Cleanup(stop)
	return stop
}

var (
	firstBlock = rand.Int32N(blocks)
	blocksUsed atomic.Int32
)

const blocks, blockSize = 64, 128

// freeBase returns a free port whose first slots' ports are free too. They are all below those that
// the system hands out.
func freeBase(t *testing.T) int {
	isTaken := func(port int) bool {
		listener, err := net.Listen("tcp", loopback(port))
		return err != nil || listener.Close() != nil
	}
	for range blocks {
		base := 2000 + int((firstBlock+blocksUsed.Add(1))%blocks)*blockSize
		if !slices.ContainsFunc([]int{base, base + 98, base + 100, base + 102, base + 104}, isTaken) {
			return base
		}
	}
	require.FailNow(t, "no ports are free")
	return 0
}

func loopback(port int) string { return fmt.Sprintf("127.0.0.1:%d", port) }

// A node is a gateway among fakes. A test may change its settings and options before it starts.
type node struct {
	*Gateway
	t          *testing.T
	base       int
	settings   Settings
	options    Options
	nameServer *fakeNameServer
	guard      *fakeGuard
	parker     *fakeParker
	slots      *fakeSlots
	shutDown   func()
}

func newNode(t *testing.T) *node {
	n := &node{
		t: t, base: freeBase(t), nameServer: startNameServer(t, oneBroker), slots: new(fakeSlots),
		guard: &fakeGuard{dialled: make(chan dialled, 8)}, parker: &fakeParker{taken: map[*park.Request]string{}},
	}
	n.settings = Settings{Listen: loopback(n.base)}
	n.options = Options{NameServers: []string{n.nameServer.addr}, Guard: n.guard, Parker: n.parker, Slots: n.slots}
	return n
}

func (n *node) start() *node {
	var err error
	n.Gateway, err = Listen(n.t.Context(), n.settings, n.options)
	require.NoError(n.t, err)
	n.shutDown = background(n.t, n.Run)
	return n
}

// beginStop returns once the node is stopping. The channel is closed when it has stopped.
func (n *node) beginStop() <-chan struct{} {
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		n.shutDown()
	}()
	require.Eventually(n.t, func() bool { return n.Stats().Stopping }, patience, tick)
	return stopped
}

func (n *node) dial() *wire { return dial(n.t, n.settings.Listen) }

// connect returns both ends of a pipe through the first broker's port.
func (n *node) connect() (client, broker *wire) {
	client = dial(n.t, loopback(n.base+firstPortDistance))
	broker, _ = n.join(client)
	return client, broker
}

// join makes a client's first call, and returns the broker's end of its pipe.
func (n *node) join(client *wire) (*wire, guard.Peer) {
	client.send(request(protocol.RequestHeartbeat, -1))
	d := receive(n.t, n.guard.dialled)
	broker := newWire(n.t, d.conn)
	broker.send(response(broker.next().Opaque))
	client.next()
	return broker, d.peer
}

func receive[T any](t *testing.T, c <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-c:
	case <-time.After(patience):
		require.FailNow(t, "nothing came")
	}
	return value
}

// A wire is one end of a connection, which the test plays.
type wire struct {
	t    *testing.T
	conn net.Conn
}

func newWire(t *testing.T, conn net.Conn) *wire {
	require.NoError(t, conn.SetDeadline(time.Now().Add(patience)))
	t.Cleanup(func() { _ = conn.Close() })
	return &wire{t, conn}
}

func dial(t *testing.T, addr string) *wire {
	conn, err := net.Dial("tcp", addr)
	require.NoError(t, err)
	return newWire(t, conn)
}

// send writes the frames at once.
func (w *wire) send(frames ...protocol.RawFrame) {
	_, err := w.conn.Write(slices.Concat(frames...))
	assert.NoError(w.t, err)
}

func (w *wire) nextRaw() protocol.RawFrame {
	w.t.Helper()
	raw, err := protocol.ReadRawFrame(w.conn)
	require.NoError(w.t, err)
	return raw
}

func (w *wire) next() *protocol.Frame {
	w.t.Helper()
	frame, err := w.nextRaw().Decode()
	require.NoError(w.t, err)
	return frame
}

func (w *wire) call(request protocol.RawFrame) *protocol.Frame {
	w.t.Helper()
	w.send(request)
	return w.next()
}

// route returns the address of each broker in a topic's route.
func (w *wire) route() map[string]string {
	w.t.Helper()
	return addrsIn(w.t, w.call(routeRequest("orders")))
}

func addrsIn(t *testing.T, response *protocol.Frame) map[string]string {
	t.Helper()
	require.Equal(t, protocol.CodeSuccess, response.Code, response.Remark)
	endpoints, err := protocol.Endpoints(response.Body)
	require.NoError(t, err)
	addrs := map[string]string{}
	for _, e := range endpoints {
		addrs[e.Broker] = e.Addr
	}
	return addrs
}

// requireEnd requires that the other side closes with nothing more to say.
func (w *wire) requireEnd() {
	w.t.Helper()
	rest, err := io.ReadAll(w.conn)
	require.NotErrorIs(w.t, err, os.ErrDeadlineExceeded)
	require.Empty(w.t, string(rest))
	_ = w.conn.Close()
}

func rawFrame(codec byte, header, body string) protocol.RawFrame {
	raw := binary.BigEndian.AppendUint32(nil, uint32(4+len(header)+len(body)))
	raw = binary.BigEndian.AppendUint32(raw, uint32(codec)<<24|uint32(len(header)))
	return append(raw, header+body...)
}

// javaFrame writes a frame as the Java client of release 4.9.4 does.
func javaFrame(code int, opaque int32, flag int, fields, body string) protocol.RawFrame {
	const header = `{"code":%d,"extFields":{%s},"flag":%d,"language":"JAVA","opaque":%d,"serializeTypeCurrentRPC":"JSON","version":401}`
	return rawFrame(0, fmt.Sprintf(header, code, fields, flag, opaque), body)
}

func request(code int, opaque int32) protocol.RawFrame { return javaFrame(code, opaque, 0, "", "") }

func response(opaque int32) protocol.RawFrame {
	return javaFrame(protocol.CodeSuccess, opaque, protocol.FlagResponse, "", "")
}

func routeRequest(topic string) protocol.RawFrame {
	return javaFrame(protocol.RequestRoute, 1, 0, fmt.Sprintf(`"topic":%q`, topic), "")
}

const (
	plainFields   = `"b":"orders","e":"1","i":"UNIQ_KEY\u0001C0A8\u0002WAIT\u0001true"`
	delayedFields = `"b":"orders","e":"1","i":"UNIQ_KEY\u0001C0A8\u0002TIMER_DELAY_MS\u000160000"`
)

func plainSend(opaque int32, body string) protocol.RawFrame {
	return javaFrame(protocol.RequestSendCompact, opaque, 0, plainFields, body)
}

func delayedSend(opaque int32, body string) protocol.RawFrame {
	return javaFrame(protocol.RequestSendCompact, opaque, 0, delayedFields, body)
}
