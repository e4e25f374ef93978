// Package redistest gives tests a Redis that needs no server and no socket.
package redistest

import (
	"context"
	"io"
	"net"
	"sync"
	"testing"

	"github.com/alicebob/miniredis/v2"
	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/maintnotifications"
)

// Memory returns a client of a fresh miniredis. Inside a synctest bubble,
// Redis's clock is the fake one.
func Memory(tb testing.TB) redis.UniversalClient {
	tb.Helper()
	return Client(tb, Server(tb))
}

// Server returns a fresh miniredis that listens nowhere.
func Server(tb testing.TB) *miniredis.Miniredis {
	tb.Helper()
	server := miniredis.NewMiniRedis()
	server.ClockTTL(true)
	tb.Cleanup(server.Close)
	return server
}

// Client returns a client that reaches the server through pipes.
func Client(tb testing.TB, server *miniredis.Miniredis) redis.UniversalClient {
	tb.Helper()
	var relays sync.WaitGroup
	client := redis.NewClient(&redis.Options{
		Dialer: func(context.Context, string, string) (net.Conn, error) {
			serverEnd, err := server.Dial()
			if err != nil {
				return nil, err
			}
			clientEnd, relayEnd := net.Pipe()
			relay(&relays, serverEnd, relayEnd)
			relay(&relays, relayEnd, serverEnd)
			return clientEnd, nil
		},
		// A loaded machine is no fault of the code under test.
		ReadTimeout:              -1,
		ContextTimeoutEnabled:    true,
		DisableIdentity:          true,
		MaintNotificationsConfig: &maintnotifications.Config{Mode: maintnotifications.ModeDisabled},
	})
	tb.Cleanup(func() {
		_ = client.Close() // The test may have closed it, to stage a crash.
		relays.Wait()
	})
	return client
}

// relay copies through a buffer, as a socket would. On a bare pipe a pipeline
// deadlocks: the client still writes while the server waits to reply.
func relay(group *sync.WaitGroup, to io.WriteCloser, from io.Reader) {
	chunks := make(chan []byte, 4096)
	group.Go(func() {
		defer close(chunks)
		buffer := make([]byte, 32<<10)
		for {
			n, err := from.Read(buffer)
			if err != nil {
				return
			}
			chunks <- append([]byte(nil), buffer[:n]...)
		}
	})
	group.Go(func() {
		for chunk := range chunks {
			_, _ = to.Write(chunk) // After a failure, the rest is drained so that the reader ends.
		}
		_ = to.Close()
	})
}
