package connect

import (
	"context"
	"crypto/tls"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/maintnotifications"
)

// redialTimeout leaves time to ask a sentinel, and then the master.
const redialTimeout = sentinelTimeout + time.Second

// Hook is a go-redis hook that keeps what a client doesn't expose: its sockets and its sentinels.
// With those, a node can find out that its master was replaced, and leave it.
type Hook struct {
	// Sentinels is nil unless [Open] made the client from a Sentinel URL.
	Sentinels *Sentinels

	mu      sync.Mutex
	sockets []*net.TCPConn
}

// hookQuery is a PING that a [Hook] intercepts and fills in, since go-redis can't list its hooks.
type hookQuery struct {
	*redis.StatusCmd
	hook *Hook
}

// HookOf returns a client's hook. A client that didn't come from [Open] is given one, which sees
// only its later connections.
func HookOf(ctx context.Context, client *redis.Client) *Hook {
	query := &hookQuery{StatusCmd: redis.NewStatusCmd(ctx, "ping")}
	_ = client.Process(ctx, query) // It can fail only if no hook took it.
	if query.hook == nil {
		query.hook = &Hook{}
		client.AddHook(query.hook)
	}
	return query.hook
}

// ProcessHook answers [HookOf].
func (h *Hook) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		if query, ok := cmd.(*hookQuery); ok {
			query.hook = h
			return nil
		}
		return next(ctx, cmd)
	}
}

// ProcessPipelineHook leaves pipelines alone.
func (*Hook) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return next
}

// DialHook records each new socket, and forgets the closed ones.
func (h *Hook) DialHook(next redis.DialHook) redis.DialHook {
	return func(ctx context.Context, network, addr string) (net.Conn, error) {
		conn, err := next(ctx, network, addr)
		plain := conn
		if secured, ok := conn.(*tls.Conn); ok && err == nil {
			plain = secured.NetConn()
		}
		if socket, ok := plain.(*net.TCPConn); ok && err == nil {
			h.mu.Lock()
			defer h.mu.Unlock()
			h.sockets = append(slices.DeleteFunc(h.sockets, isClosed), socket)
		}
		return conn, err
	}
}

func isClosed(socket *net.TCPConn) bool {
	raw, err := socket.SyscallConn()
	return err != nil || raw.Control(func(uintptr) {}) != nil
}

// Redial returns the run id of the server that a new connection reaches, or "" if it reaches none.
// If that isn't the expected one, it ends the client's old connections: a managed service or a proxy
// may move its address to a new master, and leave them with the old.
func (h *Hook) Redial(ctx context.Context, client *redis.Client, expected string) (runID string) {
	ctx, cancel := context.WithTimeout(ctx, redialTimeout)
	defer cancel()
	like := client.Options()
	fresh := redis.NewClient(oneShot(&redis.Options{
		Network: like.Network, Addr: like.Addr, Dialer: like.Dialer, OnConnect: like.OnConnect, Username: like.Username, Password: like.Password,
		CredentialsProvider: like.CredentialsProvider, CredentialsProviderContext: like.CredentialsProviderContext,
		StreamingCredentialsProvider: like.StreamingCredentialsProvider,
	}))
	defer fresh.Close()
	runID = Info(fresh.Info(ctx, "server").Val()).RunID()
	if runID != "" && runID != expected {
		h.hangUp()
	}
	return runID
}

// hangUp ends the client's connections. It dials again, and repeats the commands that were cut off.
func (h *Hook) hangUp() {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, socket := range h.sockets {
		// A shutdown, unlike a close, looks to go-redis like a server that hung up.
		_, _ = socket.CloseRead(), socket.CloseWrite() // It may have ended already.
	}
	h.sockets = nil
}

// oneShot completes the options of a client that asks one question, and tries once.
func oneShot(options *redis.Options) *redis.Options {
	options.Protocol, options.MaxRetries, options.DialerRetries = 2, -1, 1
	options.ContextTimeoutEnabled, options.DisableIdentity = true, true
	options.MaintNotificationsConfig = &maintnotifications.Config{Mode: maintnotifications.ModeDisabled}
	return options
}
