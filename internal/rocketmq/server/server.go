// Package server is the accept loop for RocketMQ's remoting protocol. It reads requests, gives them
// to a handler and writes the responses. What a request means is the handler's business.
package server

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/delayd/delayd/internal/rocketmq/protocol"
)

// A server's limits, beside [protocol.MaxFrameBytes]. A client that passes one is disconnected.
const (
	MaxConnections = 256
	// IdleTimeout bounds the wait for a client's next frame, as on a real broker.
	IdleTimeout = 2 * time.Minute
	// WriteTimeout bounds the writing of one frame.
	WriteTimeout = 30 * time.Second
)

// Server says how to answer clients.
type Server struct {
	// Handle returns the response to a request, or nil to send none. A connection's requests come
	// one at a time and in order, so work that may wait belongs in [Conn.RespondLater]. ctx ends
	// with the connection.
	Handle func(ctx context.Context, c *Conn, request *protocol.Frame) *protocol.Frame
	// OnClose, if set, is called once a connection and all its work have ended.
	OnClose func(c *Conn)
	// Logger, if set, gets a line for each client that misbehaves.
	Logger *slog.Logger
}

// Serve answers clients until ctx ends, and then returns nil, or until the listener fails. Either
// way it has closed the listener and every connection, and its goroutines have ended.
func (s Server) Serve(ctx context.Context, listener net.Listener) error {
	s.Logger = cmp.Or(s.Logger, slog.New(slog.DiscardHandler))
	var tasks sync.WaitGroup
	defer tasks.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	tasks.Go(func() {
		<-ctx.Done()
		_ = listener.Close()
	})
	for connections := semaphore.NewWeighted(MaxConnections); ; {
		socket, err := listener.Accept()
		switch {
		case err != nil && ctx.Err() != nil:
			return nil
		case err != nil:
			return fmt.Errorf("can't accept RocketMQ clients: %w", err)
		case !connections.TryAcquire(1):
			s.Logger.Warn("broker refused a connection: too many are open", "limit", MaxConnections)
			_ = socket.Close()
		default:
			tasks.Go(func() {
				defer connections.Release(1)
				s.serveConn(ctx, socket)
			})
		}
	}
}
