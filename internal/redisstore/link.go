package redisstore

import (
	"context"
	"crypto/tls"
	"net"
	"slices"
	"sync"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/maintnotifications"
)

// link is a hook that keeps what go-redis doesn't show of a client: its connections and its sentinels.
type link struct {
	// sentinels is nil unless [Connect] made the client from a Sentinel URL.
	sentinels *sentinels

	mu      sync.Mutex
	sockets []*net.TCPConn
}

// linkQuery is a PING that a client's link answers itself, with itself.
type linkQuery struct {
	*redis.StatusCmd
	link *link
}

// linkOf returns a client's link. One that didn't come from [Connect] is given one, which sees only its later connections.
func linkOf(ctx context.Context, client *redis.Client) *link {
	query := &linkQuery{StatusCmd: redis.NewStatusCmd(ctx, "ping")}
	if _ = client.Process(ctx, query); query.link == nil {
		query.link = &link{}
		client.AddHook(query.link)
	}
	return query.link
}

func (l *link) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		if query, ok := cmd.(*linkQuery); ok {
			query.link = l
			return nil
		}
		return next(ctx, cmd)
	}
}

func (*link) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return next
}

func (l *link) DialHook(next redis.DialHook) redis.DialHook {
	return func(ctx context.Context, network, addr string) (net.Conn, error) {
		conn, err := next(ctx, network, addr)
		plain := conn
		if secured, ok := conn.(*tls.Conn); ok && err == nil {
			plain = secured.NetConn()
		}
		if socket, ok := plain.(*net.TCPConn); ok && err == nil {
			l.mu.Lock()
			defer l.mu.Unlock()
			l.sockets = append(slices.DeleteFunc(l.sockets, isClosed), socket)
		}
		return conn, err
	}
}

func isClosed(socket *net.TCPConn) bool {
	raw, err := socket.SyscallConn()
	return err != nil || raw.Control(func(uintptr) {}) != nil
}

// hangUp ends the client's connections. It dials again, and repeats the commands that were cut off.
func (l *link) hangUp() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, socket := range l.sockets {
		// A shutdown, unlike a close, looks to go-redis like a server that hung up.
		_, _ = socket.CloseRead(), socket.CloseWrite() // It may have ended already.
	}
	l.sockets = nil
}

func (l *link) discoverSentinels(ctx context.Context) {
	if l.sentinels != nil {
		l.sentinels.ask(ctx)
	}
}

// redial returns the run id of the server that a new connection reaches, or "" if it reaches none. If that is another,
// it ends the old connections: a managed service or a proxy may move its address, and leave them with the old master.
func (l *link) redial(ctx context.Context, client *redis.Client, server string) (reached string) {
	ctx, cancel := context.WithTimeout(ctx, proofTimeout+sentinelTimeout)
	defer cancel()
	like := client.Options()
	fresh := redis.NewClient(oneShot(&redis.Options{
		Network: like.Network, Addr: like.Addr, Dialer: like.Dialer, OnConnect: like.OnConnect, Username: like.Username, Password: like.Password,
		CredentialsProvider: like.CredentialsProvider, CredentialsProviderContext: like.CredentialsProviderContext,
		StreamingCredentialsProvider: like.StreamingCredentialsProvider,
	}))
	defer fresh.Close()
	if reached = info(fresh.Info(ctx, "server").Val()).text("run_id"); reached != "" && reached != server {
		l.hangUp()
	}
	return reached
}

// oneShot completes the options of a client that asks one question, and tries once.
func oneShot(options *redis.Options) *redis.Options {
	options.Protocol, options.MaxRetries, options.DialerRetries = 2, -1, 1
	options.ContextTimeoutEnabled, options.DisableIdentity = true, true
	options.MaintNotificationsConfig = &maintnotifications.Config{Mode: maintnotifications.ModeDisabled}
	return options
}
