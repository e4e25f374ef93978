package server_test

import (
	"context"
	"io"
	"net"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/rocketmq/protocol"
	"github.com/delayd/delayd/internal/rocketmq/server"
)

type frame = protocol.Frame

// oneClient is a listener in memory, for synctest's clock. It yields one connection.
type oneClient chan net.Conn

func (l oneClient) Accept() (net.Conn, error) {
	if conn, open := <-l; open {
		return conn, nil
	}
	return nil, net.ErrClosed
}
func (l oneClient) Close() error { close(l); return nil }
func (oneClient) Addr() net.Addr { return &net.UnixAddr{} }

// connect serves one client. stop returns once Serve has.
func connect(t *testing.T, s server.Server) (client net.Conn, stop func()) {
	client, theirs := net.Pipe()
	listener, done := make(oneClient, 1), make(chan struct{})
	listener <- theirs
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		defer close(done)
		assert.NoError(t, s.Serve(ctx, listener))
	}()
	return client, func() { cancel(); <-done }
}

func read(t *testing.T, client net.Conn) *frame {
	t.Helper()
	f, err := protocol.ReadFrame(client)
	require.NoError(t, err)
	return f
}

func TestEachResponseHasItsRequestsNumberAndAOneWayRequestGetsNone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		shared := &frame{Code: 7}
		client, _ := connect(t, server.Server{Handle: func(context.Context, *server.Conn, *frame) *frame { return shared }})
		for _, request := range []frame{{Opaque: 1}, {Opaque: 2, Flag: protocol.FlagOneWay}, {Opaque: 3}, {Opaque: 4}} {
			require.NoError(t, request.Write(client))
		}
		synctest.Wait()
		for _, opaque := range []int32{1, 3, 4} {
			assert.Equal(t, &frame{Code: 7, Opaque: opaque, Flag: protocol.FlagResponse, Body: []byte{}}, read(t, client))
		}
	})
}

func TestSlowWorkHoldsUpNoOtherRequestAndEndsBeforeServeReturns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var finished, closedAfterIt atomic.Bool
		client, stop := connect(t, server.Server{
			Handle: func(ctx context.Context, c *server.Conn, request *frame) *frame {
				if request.Opaque == 2 {
					return &frame{}
				}
				c.RespondLater(request, func() *frame {
					<-ctx.Done()
					time.Sleep(time.Second)
					finished.Store(true)
					return nil
				})
				return nil
			},
			OnClose: func(*server.Conn) { closedAfterIt.Store(finished.Load()) },
		})
		require.NoError(t, (&frame{Opaque: 1}).Write(client))
		require.NoError(t, (&frame{Opaque: 2}).Write(client))
		assert.EqualValues(t, 2, read(t, client).Opaque)

		stop()

		assert.True(t, closedAfterIt.Load())
		_, err := protocol.ReadFrame(client)
		assert.ErrorIs(t, err, io.EOF)
	})
}

func TestACallGetsItsOwnResponseOrEndsWithTheConnection(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		failures := make(chan error, 1)
		client, _ := connect(t, server.Server{Handle: func(_ context.Context, c *server.Conn, request *frame) *frame {
			c.RespondLater(request, func() *frame {
				response, err := c.Call(context.Background(), protocol.RequestMemberReport, nil)
				failures <- err
				return response
			})
			return nil
		}})
		require.NoError(t, (&frame{}).Write(client))
		asked := read(t, client)
		require.NoError(t, (&frame{Opaque: asked.Opaque + 1, Flag: protocol.FlagResponse, Remark: "another's"}).Write(client))
		require.NoError(t, (&frame{Opaque: asked.Opaque, Flag: protocol.FlagResponse, Remark: "its own"}).Write(client))
		assert.Equal(t, "its own", read(t, client).Remark)
		require.NoError(t, <-failures)

		require.NoError(t, (&frame{}).Write(client))
		assert.Equal(t, protocol.RequestMemberReport, read(t, client).Code)
		require.NoError(t, client.Close())
		assert.ErrorIs(t, <-failures, net.ErrClosed)
	})
}

func TestAClientThatDoesNotReadBlocksNoNoticeAndIsDisconnected(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start, closed := time.Now(), make(chan struct{})
		client, _ := connect(t, server.Server{
			Handle: func(_ context.Context, c *server.Conn, _ *frame) *frame {
				for range 1000 {
					c.Notify(protocol.RequestMembersChanged, nil)
				}
				assert.Zero(t, time.Since(start))
				return nil
			},
			OnClose: func(*server.Conn) { close(closed) },
		})
		require.NoError(t, (&frame{}).Write(client))
		<-closed
		assert.Equal(t, server.WriteTimeout, time.Since(start))
	})
}
