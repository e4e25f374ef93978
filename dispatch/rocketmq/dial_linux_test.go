package rocketmq_test

import (
	"net"
	"os"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/rocketmq/devbroker"
	"github.com/delayd/delayd/internal/testing/sendtest"
)

// blackHole returns a listener on which a dial hangs, because Linux drops a SYN
// when the backlog is full. Once the listener is closed, the dial is refused.
func blackHole(t *testing.T) net.Listener {
	t.Helper()
	listener := listen(t, "127.0.0.1:0")
	socket, ok := listener.(syscall.Conn)
	require.True(t, ok)
	raw, err := socket.SyscallConn()
	require.NoError(t, err)
	require.NoError(t, raw.Control(func(fd uintptr) { assert.NoError(t, syscall.Listen(int(fd), 0)) }))

	filler, err := net.Dial("tcp", listener.Addr().String())
	require.NoError(t, err)
	t.Cleanup(func() { _ = filler.Close() })
	_, err = net.DialTimeout("tcp", listener.Addr().String(), 100*time.Millisecond)
	require.True(t, os.IsTimeout(err), "a dial should hang, but gave: %v", err)
	return listener
}

func TestADialThatHangsHoldsUpNoOtherBroker(t *testing.T) {
	t.Parallel()
	hole, healthy := blackHole(t), startBroker(t, devbroker.Options{})
	route := []placement{{broker: "a", addr: hole.Addr().String()}, {broker: "b", addr: healthy.addr}}
	nameServer := startNameServer(t, map[string][]placement{topic: route}, "")
	destination := connect(t, never, nameServer.addr)

	hanging := sendtest.Start(t.Context(), t, destination, sendtest.Batch(topic, keyOfFirst))
	for range 100 {
		sendtest.Deliver(t, destination, sendtest.Batch(topic, keyOfSecond))
	}
	assert.False(t, hanging.Reported(0), "the healthy broker waited for the dial to end")

	require.NoError(t, hole.Close())
	assertUnsent(t, hanging.Wait()[0], "no connection to broker a")
}

func TestADialThatTimesOutSentNothing(t *testing.T) {
	t.Parallel()
	route := []placement{{broker: "a", addr: blackHole(t).Addr().String()}}
	destination := connect(t, brief, startNameServer(t, map[string][]placement{topic: route}, "").addr)
	assertUnsent(t, sendtest.Send(t, destination, sendtest.Unkeyed(topic, 1))[0], "no connection to broker a")
}
