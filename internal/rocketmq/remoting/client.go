// Package remoting is a client for RocketMQ's remoting protocol: a connection that carries many
// calls at once, a login to the ACL, and lookups on name servers. Its callers build the requests.
//
// delayd uses this and not rocketmq-client-go's clients, which can't fail over. They hide brokers'
// addresses, refresh a route only every 30 seconds, dial every broker under one lock, and let the
// requests on a cut connection wait out their timeouts.
package remoting

import (
	"cmp"
	"context"
	"errors"
	"net"
	"strings"
	"sync"
	"time"

	"github.com/delayd/delayd/internal/rocketmq/protocol"
)

// maxIdle keeps a request off a connection that the server, which allows two
// idle minutes, is about to close.
const maxIdle = 90 * time.Second

const aclException = "org.apache.rocketmq.acl.common.AclException: "

// UnsentError is the failure of a call whose request the server certainly
// didn't get whole. After any other error it may have acted on it.
type UnsentError struct{ Err error }

func (e *UnsentError) Error() string { return e.Err.Error() }
func (e *UnsentError) Unwrap() error { return e.Err }

// Client calls one server, over a connection that it dials when it needs one.
// It is safe for concurrent use.
type Client struct {
	addr   string
	dialer Dialer
	// sendLock guards the next four fields. It is a channel so that a context can end a wait for it.
	sendLock chan struct{}
	current  *connection
	usedAt   time.Time
	// dialedAt is when the last dial ended, and dialErr its error.
	dialedAt time.Time
	dialErr  error

	open    context.Context // ends at Close
	cancel  context.CancelFunc
	readers sync.WaitGroup

	mu         sync.Mutex
	calls      int
	quietSince time.Time
}

// NewClient returns a client of the server at host:port.
func (d Dialer) NewClient(addr string) *Client {
	open, cancel := context.WithCancel(context.Background())
	return &Client{addr: addr, dialer: d, sendLock: make(chan struct{}, 1), open: open, cancel: cancel}
}

// Addr is the server's address.
func (c *Client) Addr() string { return c.addr }

// Call sends a request and waits for the response. It returns any response, whatever its code.
func (c *Client) Call(ctx context.Context, request *protocol.Frame) (response *protocol.Frame, err error) {
	request = c.dialer.Credentials.Sign(request)
	c.began()
	defer func() { c.ended(err == nil) }()

	select {
	case c.sendLock <- struct{}{}:
	case <-ctx.Done():
		return nil, &UnsentError{ctx.Err()}
	}
	call, err := c.send(ctx, request)
	<-c.sendLock
	if err != nil {
		return nil, &UnsentError{err}
	}
	response, err = call.await(ctx)
	// RocketMQ 4 reports an ACL's refusal as a system error, which callers would misread.
	if err == nil && response.Code == protocol.CodeSystemError && strings.HasPrefix(response.Remark, aclException) {
		response.Code, response.Remark = protocol.CodeNoPermission, strings.TrimPrefix(response.Remark, aclException)
	}
	// A refusal can quote the access key, and goes into logs and messages' last errors.
	if key := c.dialer.Credentials.AccessKey; err == nil && response.Code == protocol.CodeNoPermission && key != "" {
		response.Remark = strings.ReplaceAll(response.Remark, key, "(hidden)")
	}
	return response, err
}

func (c *Client) send(ctx context.Context, request *protocol.Frame) (*call, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if c.current != nil && time.Since(c.usedAt) > maxIdle {
		c.current.retire()
	}
	c.usedAt = time.Now()
	if c.current != nil {
		if call, err := c.current.send(ctx, request); !errors.Is(err, errRetired) {
			return call, err
		}
	}
	if err := c.dial(ctx); err != nil {
		return nil, err
	}
	return c.current.send(ctx, request)
}

// dial replaces the connection, unless [Dialer.RedialAfter] says that it is too soon.
func (c *Client) dial(ctx context.Context) error {
	if c.open.Err() != nil {
		return net.ErrClosed
	}
	if time.Since(c.dialedAt) < c.dialer.RedialAfter && (c.dialErr != nil || !c.current.answered()) {
		return cmp.Or(c.dialErr, errRetired)
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(c.open, cancel)()
	socket, err := c.dialer.Connect(ctx, c.addr)
	c.dialedAt, c.dialErr = time.Now(), err
	if err != nil {
		return err
	}
	conn := newConnection(socket)
	c.readers.Go(func() {
		defer context.AfterFunc(c.open, func() { _ = socket.Close() })()
		conn.read(c.dialer.Answer)
		if c.dialer.Lost != nil {
			c.dialer.Lost()
		}
	})
	c.current = conn
	return nil
}

// Silence is how long calls have waited with no response to any, or zero if none waits.
func (c *Client) Silence() time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.calls == 0 {
		return 0
	}
	return time.Since(c.quietSince)
}

func (c *Client) began() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.calls++
	if c.calls == 1 {
		c.quietSince = time.Now()
	}
}

func (c *Client) ended(answered bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.calls--
	if answered {
		c.quietSince = time.Now()
	}
}

// Close fails the calls in progress and all later ones, and returns once the
// client's goroutines have ended.
func (c *Client) Close() {
	c.cancel()
	// Whoever holds sendLock may be about to start a reader.
	c.sendLock <- struct{}{}
	c.readers.Wait()
	<-c.sendLock
}
