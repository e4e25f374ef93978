package server

import (
	"bufio"
	"context"
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/delayd/delayd/internal/rocketmq/protocol"
)

// outboxFrames bounds the frames that wait to be written to one client.
const outboxFrames = 64

// Conn is one client's connection. Its methods are safe for concurrent use.
type Conn struct {
	Local, Remote net.Addr
	// Close disconnects the client.
	Close func()

	closed <-chan struct{}
	outbox chan *protocol.Frame
	tasks  sync.WaitGroup
	// calls has a channel for the response to each [Conn.Call] in progress, by its opaque number.
	calls      sync.Map
	lastOpaque atomic.Int32
}

func (s Server) serveConn(ctx context.Context, socket net.Conn) {
	ctx, stop := context.WithCancel(ctx)
	c := &Conn{Local: socket.LocalAddr(), Remote: socket.RemoteAddr(), Close: stop, closed: ctx.Done(), outbox: make(chan *protocol.Frame, outboxFrames)}
	if s.OnClose != nil {
		defer s.OnClose(c)
	}
	defer c.tasks.Wait()
	defer stop()
	c.tasks.Go(func() {
		<-c.closed
		_ = socket.Close()
	})
	c.tasks.Go(func() { c.writeOutbox(socket) })
	for reader := bufio.NewReader(socket); ; {
		_ = socket.SetReadDeadline(time.Now().Add(IdleTimeout))
		frame, err := protocol.ReadFrame(reader)
		if err != nil {
			if errors.Is(err, protocol.ErrBadFrame) {
				s.Logger.Warn("broker closed a connection", "client", c.Remote.String(), "error", err)
			}
			return
		}
		if frame.Flag&protocol.FlagResponse == 0 {
			c.respond(frame, s.Handle(ctx, c, frame))
		} else if caller, waiting := c.calls.LoadAndDelete(frame.Opaque); waiting {
			caller.(chan *protocol.Frame) <- frame //nolint:errcheck // Only Call stores them.
		}
	}
}

func (c *Conn) writeOutbox(socket net.Conn) {
	defer c.Close()
	for {
		select {
		case frame := <-c.outbox:
			_ = socket.SetWriteDeadline(time.Now().Add(WriteTimeout))
			if frame.Write(socket) != nil {
				return
			}
		case <-c.closed:
			return
		}
	}
}

// respond waits while the outbox is full, which stops the reading of a client that doesn't read.
func (c *Conn) respond(request, response *protocol.Frame) {
	if response == nil || request.Flag&protocol.FlagOneWay != 0 {
		return
	}
	numbered := *response // A handler may give the same frame to several requests.
	numbered.Opaque, numbered.Flag = request.Opaque, protocol.FlagResponse
	select {
	case c.outbox <- &numbered:
	case <-c.closed:
	}
}

// RespondLater runs work on a goroutine of its own, and sends its result unless that is nil. Only a
// handler may call it. The handler bounds how many run at once, and work must return once the
// handler's context has ended.
func (c *Conn) RespondLater(request *protocol.Frame, work func() *protocol.Frame) {
	c.tasks.Go(func() { c.respond(request, work()) })
}

// Notify sends the client a one-way request. It never waits: with a full outbox, it drops it.
func (c *Conn) Notify(code int, fields protocol.Fields) {
	select {
	case c.outbox <- &protocol.Frame{Code: code, Flag: protocol.FlagOneWay, Fields: fields}:
	default:
	}
}

// Call sends the client a request, and waits for its response until ctx or the connection ends.
func (c *Conn) Call(ctx context.Context, code int, fields protocol.Fields) (*protocol.Frame, error) {
	request := &protocol.Frame{Code: code, Opaque: c.lastOpaque.Add(1), Fields: fields}
	responses := make(chan *protocol.Frame, 1)
	c.calls.Store(request.Opaque, responses)
	defer c.calls.Delete(request.Opaque)
	for outbox := c.outbox; ; {
		select {
		case outbox <- request:
			outbox = nil // It is sent once.
		case response := <-responses:
			return response, nil
		case <-c.closed:
			return nil, net.ErrClosed
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}
