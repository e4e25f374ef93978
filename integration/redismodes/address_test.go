//go:build integration

package redismodes_test

import (
	"context"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/testing/servers"
)

// address is a managed service's one address. When it is moved, connections stay with the server that they have.
type address struct {
	url    string
	target atomic.Pointer[servers.RedisServer]
}

func newAddress(t *testing.T, target *servers.RedisServer) *address {
	t.Helper()
	ctx := t.Context()
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	a := &address{url: "redis://" + listener.Addr().String()}
	a.target.Store(target)

	var running sync.WaitGroup
	t.Cleanup(func() {
		_ = listener.Close()
		running.Wait()
	})
	running.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			running.Go(func() { a.join(ctx, client) })
		}
	})
	return a
}

func (a *address) join(ctx context.Context, client net.Conn) {
	defer client.Close()
	server, err := new(net.Dialer).DialContext(ctx, "tcp", a.target.Load().Addr)
	if err != nil {
		return
	}
	hangUp := func() { _, _ = client.Close(), server.Close() }
	defer context.AfterFunc(ctx, hangUp)()
	var copying sync.WaitGroup
	for _, ends := range [][2]net.Conn{{client, server}, {server, client}} {
		copying.Go(func() {
			defer hangUp()
			_, _ = io.Copy(ends[0], ends[1]) // However it ends, both sides are closed.
		})
	}
	copying.Wait()
}
