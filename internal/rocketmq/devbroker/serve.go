package devbroker

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"sync"
	"time"

	"github.com/delayd/delayd/internal/rocketmq/protocol"
)

const (
	outboxFrames = 64
	writeTimeout = 30 * time.Second
)

// Serve answers clients on the listener until ctx ends, and then returns nil.
// Either way it has closed the listener and every connection, and its
// goroutines have ended. Serving again is a restart that keeps messages and offsets.
func (b *Broker) Serve(ctx context.Context, listener net.Listener) error {
	var tasks sync.WaitGroup
	defer tasks.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()

	tasks.Go(func() {
		<-ctx.Done()
		_ = listener.Close()
	})
	tasks.Go(func() { b.releaseDelayed(ctx) })
	for {
		socket, err := listener.Accept()
		switch {
		case err != nil && ctx.Err() != nil:
			return nil
		case err != nil:
			return fmt.Errorf("devbroker: %w", err)
		case !b.connections.tryAcquire():
			b.options.Logger.Warn("broker refused a connection: too many are open", "limit", maxConnections)
			_ = socket.Close()
		default:
			tasks.Go(func() {
				defer b.connections.release()
				b.serveConnection(ctx, socket)
			})
		}
	}
}

// A connection is one client's socket, and the work that ends with it.
type connection struct {
	socket        net.Conn
	local, remote netip.AddrPort
	outbox        chan *frame
	cut           context.CancelFunc
	tasks         sync.WaitGroup
	// The broker asks a client one thing at a time. question is held meanwhile, and numbers it.
	question chan int32
	answers  chan *frame
}

func (b *Broker) serveConnection(ctx context.Context, socket net.Conn) {
	ctx, cut := context.WithCancel(ctx)
	c := &connection{socket: socket, outbox: make(chan *frame, outboxFrames), cut: cut, question: make(chan int32, 1), answers: make(chan *frame, 1)}
	c.question <- 0
	c.local, _ = netip.ParseAddrPort(socket.LocalAddr().String())
	c.remote, _ = netip.ParseAddrPort(socket.RemoteAddr().String())
	defer b.disconnect(c)
	defer c.tasks.Wait()
	defer cut()

	c.tasks.Go(func() {
		<-ctx.Done()
		_ = socket.Close()
	})
	c.tasks.Go(func() { c.write(ctx) })
	for reader := bufio.NewReader(socket); ; {
		_ = socket.SetReadDeadline(time.Now().Add(idleTimeout))
		request, err := protocol.ReadFrame(reader)
		if errors.Is(err, protocol.ErrBadFrame) {
			b.options.Logger.Warn("broker closed a connection", "client", socket.RemoteAddr().String(), "error", err)
		}
		if err != nil {
			return
		}
		if request.Flag&protocol.FlagResponse == 0 {
			b.start(ctx, c, request)
		} else {
			c.answered(request)
		}
	}
}

// start answers a request: apart from the connection's others if it may take
// long, and else at once, so that offsets are saved in the order they were sent.
func (b *Broker) start(ctx context.Context, c *connection, request *frame) {
	apart := func(slot slots, handle func(context.Context, *connection, *frame) (*frame, error)) {
		c.tasks.Go(func() {
			defer slot.release()
			response, err := handle(ctx, c, request)
			c.respond(ctx, request, response, err)
		})
	}
	var intercepted *frame
	if b.options.Intercept != nil {
		intercepted = b.options.Intercept(request)
	}
	switch {
	case intercepted != nil:
		c.respond(ctx, request, intercepted, nil)
	case request.Code == protocol.RequestMemberReport && b.heldPulls.tryAcquire():
		apart(b.heldPulls, b.askMember)
	case request.Code == protocol.RequestSend || request.Code == protocol.RequestSendCompact || request.Code == protocol.RequestSendBatch:
		if b.sends.acquire(ctx) {
			apart(b.sends, b.send)
		}
	case len(request.Body) > protocol.MaxHeaderBytes:
		c.respond(ctx, request, nil, refuse(protocol.CodeBadParameter, "the request's body is longer than %d bytes", protocol.MaxHeaderBytes))
	case request.Code != protocol.RequestPull:
		response, err := b.handle(c, request)
		c.respond(ctx, request, response, err)
	case b.heldPulls.tryAcquire():
		apart(b.heldPulls, b.pull)
	default:
		// An empty answer would make the client ask again at once; an error makes it pause.
		c.respond(ctx, request, nil, refuse(protocol.CodeBusy, "%d pulls are waiting already", maxHeldPulls))
	}
}

// handle answers the requests that never wait. Their handlers run under the broker's lock.
func (b *Broker) handle(c *connection, request *frame) (*frame, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch request.Code {
	case protocol.RequestRoute:
		return b.route(c, request.Fields["topic"])
	case protocol.RequestBrokers:
		return b.brokerList(c)
	case protocol.RequestTopicList:
		return b.topicList()
	case protocol.RequestCreateTopic:
		return &frame{}, b.createTopic(request.Fields["topic"], int(request.Fields.Number("writeQueueNums")))
	case protocol.RequestHeartbeat:
		return &frame{}, b.heartbeat(c, request.Body)
	case protocol.RequestUnregister:
		b.unregister(c, request.Fields["consumerGroup"])
		return &frame{}, nil
	case protocol.RequestMembers:
		return b.members(request.Fields["consumerGroup"])
	case protocol.RequestLock:
		return b.lock(c, request.Body)
	case protocol.RequestUnlock:
		return &frame{}, b.unlock(c, request.Body)
	case protocol.RequestSavedOffset:
		return b.savedOffset(request.Fields)
	case protocol.RequestSaveOffset:
		return &frame{}, b.saveOffset(request.Fields)
	case protocol.RequestMinOffset, protocol.RequestMaxOffset, protocol.RequestOffsetAtTime:
		return b.queueOffset(request)
	case protocol.RequestSendBack:
		return &frame{}, b.sendBack(request.Fields)
	default:
		return nil, refuse(protocol.CodeUnsupported, "devbroker does not support request code %d: use a real RocketMQ", request.Code)
	}
}

// respond queues a handler's result. With neither a response nor an error, it says nothing.
func (c *connection) respond(ctx context.Context, request, response *frame, err error) {
	if err != nil {
		response = errorResponse(err)
	}
	if response == nil || request.Flag&protocol.FlagOneWay != 0 {
		return
	}
	response.Opaque, response.Flag = request.Opaque, protocol.FlagResponse
	select {
	case c.outbox <- response:
	case <-ctx.Done():
	}
}

// notify queues a request that needs no answer, unless the client is too far behind to take it.
func (c *connection) notify(code int, arguments fields) {
	select {
	case c.outbox <- &frame{Code: code, Flag: protocol.FlagOneWay, Fields: arguments}:
	default:
	}
}

func (c *connection) write(ctx context.Context) {
	defer c.cut()
	for {
		select {
		case f := <-c.outbox:
			_ = c.socket.SetWriteDeadline(time.Now().Add(writeTimeout))
			if f.Write(c.socket) != nil {
				return
			}
		case <-ctx.Done():
			return
		}
	}
}
