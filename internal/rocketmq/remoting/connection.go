package remoting

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/delayd/delayd/internal/rocketmq/protocol"
)

var errRetired = errors.New("the server closed the connection")

// connection pairs the responses on one socket with their requests.
type connection struct {
	socket    net.Conn
	writeLock chan struct{}
	// broken is closed, after cause is set, once no more responses can come.
	broken chan struct{}
	cause  error

	mu        sync.Mutex
	opaque    int32
	waiting   map[int32]*call
	responses uint64
	// A retired connection takes no more requests, and closes after its last response.
	retired bool
}

// call is a request that has been written.
type call struct {
	conn     *connection
	opaque   int32
	response chan *protocol.Frame
	// responsesBefore is the connection's count of responses when the request was sent.
	responsesBefore uint64
}

func newConnection(socket net.Conn) *connection {
	return &connection{socket: socket, writeLock: make(chan struct{}, 1), broken: make(chan struct{}), waiting: map[int32]*call{}}
}

// send writes a request. It must not be called concurrently.
func (c *connection) send(ctx context.Context, request *protocol.Frame) (*call, error) {
	c.mu.Lock()
	if c.retired {
		c.mu.Unlock()
		return nil, errRetired
	}
	c.opaque++
	sent := &call{conn: c, opaque: c.opaque, response: make(chan *protocol.Frame, 1), responsesBefore: c.responses}
	c.waiting[sent.opaque] = sent
	c.mu.Unlock()

	numbered := *request
	numbered.Opaque = sent.opaque
	deadline, _ := ctx.Deadline()
	if err := c.write(&numbered, deadline); err != nil {
		sent.finish(false)
		return nil, err
	}
	return sent, nil
}

func (c *connection) write(frame *protocol.Frame, deadline time.Time) error {
	c.writeLock <- struct{}{}
	defer func() { <-c.writeLock }()
	_ = c.socket.SetWriteDeadline(deadline) // If it fails, so does the write.
	err := frame.Write(c.socket)
	if err != nil {
		c.retire() // Part of a frame may have gone, so no other can follow.
	}
	return err
}

// answerTimeout bounds the writing of an answer to the server's own request.
const answerTimeout = 3 * time.Second

// serve answers a request that the server has sent to the client.
func (c *connection) serve(request *protocol.Frame, answer func(*protocol.Frame) *protocol.Frame) {
	if answer == nil {
		return
	}
	if response := answer(request); response != nil && request.Flag&protocol.FlagOneWay == 0 {
		response.Opaque, response.Flag = request.Opaque, protocol.FlagResponse
		_ = c.write(response, time.Now().Add(answerTimeout)) // If it fails, the server times out.
	}
}

// read hands out responses, and answers the server's requests, until the socket fails.
func (c *connection) read(answer func(*protocol.Frame) *protocol.Frame) {
	for reader := bufio.NewReader(c.socket); ; {
		frame, err := protocol.ReadFrame(reader)
		if err != nil {
			c.retire()
			_ = c.socket.Close()
			c.cause = fmt.Errorf("the connection was cut: %w", err)
			close(c.broken)
			return
		}
		if frame.Flag&protocol.FlagResponse == 0 {
			c.serve(frame, answer)
			continue
		}
		c.mu.Lock()
		c.responses++
		if asked := c.waiting[frame.Opaque]; asked != nil {
			delete(c.waiting, frame.Opaque)
			asked.response <- frame
		}
		c.mu.Unlock()
	}
}

func (c *connection) answered() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.responses > 0
}

func (c *connection) retire() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.retired = true
	c.closeIfDone()
}

func (c *connection) closeIfDone() {
	if c.retired && len(c.waiting) == 0 {
		_ = c.socket.Close()
	}
}

func (s *call) await(ctx context.Context) (*protocol.Frame, error) {
	var err error
	select {
	case response := <-s.response:
		s.finish(false)
		return response, nil
	case <-s.conn.broken:
		err = s.conn.cause
	case <-ctx.Done():
		err = ctx.Err()
	}
	s.finish(errors.Is(err, context.DeadlineExceeded))
	select {
	case response := <-s.response: // It came at the same moment.
		return response, nil
	default:
		return nil, err
	}
}

// finish stops waiting for the response. If the call timed out, and no response at all has come since
// its request, the connection is retired, since the server may have died without closing it.
func (s *call) finish(timedOut bool) {
	c := s.conn
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.waiting, s.opaque)
	c.retired = c.retired || timedOut && c.responses == s.responsesBefore
	c.closeIfDone()
}
