package httpapi

import (
	"bufio"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// pipes is a listener in memory, whose deadlines follow the fake clock.
type pipes struct {
	t        *testing.T
	accepted chan net.Conn
	closing  sync.Once
}

func (n *node) listen(connectionLimit int) *pipes {
	p := &pipes{t: n.T, accepted: make(chan net.Conn)}
	server := newServer(n.api, slog.New(slog.DiscardHandler), connectionLimit)
	go func() { _ = server.Serve(p) }()
	n.Cleanup(func() {
		_ = server.Close()
		time.Sleep(time.Minute) // net/http lingers over a connection with an unread body.
	})
	return p
}

func (p *pipes) Addr() net.Addr { return &net.TCPAddr{} }

func (p *pipes) Close() error {
	p.closing.Do(func() { close(p.accepted) })
	return nil
}

func (p *pipes) Accept() (net.Conn, error) {
	if conn, ok := <-p.accepted; ok {
		return conn, nil
	}
	return nil, net.ErrClosed
}

// dial connects, and sends the text.
func (p *pipes) dial(text string) net.Conn {
	client, server := net.Pipe()
	p.accepted <- server
	_, err := io.WriteString(client, text)
	require.NoError(p.t, err)
	synctest.Wait()
	return client
}

func head(call string, length int) string {
	return fmt.Sprintf("%s HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n", call, length)
}

// statusOn reads an answer, and returns zero if the connection ends instead.
func statusOn(conn net.Conn) int {
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		return 0
	}
	defer response.Body.Close()
	return response.StatusCode
}

func TestASlowClientIsDropped(t *testing.T) {
	for name, c := range map[string]struct {
		start     string
		perSecond int
		after     time.Duration
		status    int
	}{
		"unfinished headers":   {"GET /healthz HTTP/1.1\r\n", 0, stepTimeout, 0},
		"a stalled body":       {head("POST /v1/messages", 100), 0, stepTimeout, 408},
		"a trickled body":      {head("POST /v1/messages", 100), 1, stepTimeout, 408},
		"a stall after a rush": {head("POST /v1/messages", 8<<20) + strings.Repeat(" ", 4<<20), 0, stepTimeout, 408},
		"a body that goes on":  {head("POST /v1/messages", 8<<20), stepBytes / 4, transferTimeout, 408},
		"a slow, steady body":  {head("POST /v1/messages", len(order())+5*stepBytes) + order(), stepBytes / 4, 20 * time.Second, 201},
	} {
		withNode(t, func(n *node) {
			start, conn := time.Now(), n.listen(1).dial(c.start)
			defer conn.Close()
			go func() {
				for err := error(nil); err == nil && c.perSecond > 0; {
					time.Sleep(time.Second)
					_, err = io.WriteString(conn, strings.Repeat(" ", c.perSecond))
				}
			}()
			assert.Equal(n, c.status, statusOn(conn), name)
			assert.Equal(n, c.after, time.Since(start), name)
			synctest.Wait()
			n.requireNothingHeld()
		})
	}
}

func TestAnIdleConnectionIsClosed(t *testing.T) {
	withNode(t, func(n *node) {
		start, conn := time.Now(), n.listen(1).dial(head("GET /healthz", 0))
		assert.Equal(n, 200, statusOn(conn))
		assert.Zero(n, statusOn(conn))
		assert.Equal(n, idleTimeout, time.Since(start))
	})
}

func TestAnAnswerThatNobodyReadsIsGivenUp(t *testing.T) {
	withNode(t, func(n *node) {
		n.expect(201, "POST /v1/messages", `{"topic":"orders","id":"o1","delay":"1h","body":"`+strings.Repeat("x", 4*stepBytes)+`"}`)
		for _, call := range []string{"GET /v1/messages", "GET /v1/messages/o1"} {
			n.listen(1).dial(head(call, 0))
			require.Error(n, n.api.callers[0].loads.take(maxLoadBytes/2), "the answer is being written")
			time.Sleep(stepTimeout)
			synctest.Wait()
			n.requireNothingHeld()
		}
	})
}

func TestAtTheLimitTheLongestSilentConnectionMakesWay(t *testing.T) {
	withNode(t, func(n *node) {
		frozen := &frozenStore{anyStore: n.store, thawed: make(chan struct{})}
		n.useStore(frozen)
		start, server := time.Now(), n.listen(3)
		working := server.dial(head("POST /v1/messages", len(order())) + order())
		var silent []net.Conn
		for range 5 {
			silent = append(silent, server.dial("GET /healthz HTTP/1.1\r\n"))
		}
		assert.Equal(n, 200, statusOn(server.dial(head("GET /healthz", 0))))
		for _, conn := range silent[:4] {
			assert.Zero(n, statusOn(conn))
		}
		_, err := io.WriteString(silent[4], "Host: localhost\r\n\r\n")
		assert.NoError(n, err)
		close(frozen.thawed)
		assert.Equal(n, 201, statusOn(working))
		assert.Zero(n, time.Since(start), "none waited for a timeout")
	})
}

func TestFailedHandshakesDoNotFloodTheLog(t *testing.T) {
	var logged strings.Builder
	server := NewServer(nil, slog.New(slog.NewTextHandler(&logged, nil)))
	for range 3 {
		_ = server.ErrorLog.Output(1, "http: TLS handshake error from 127.0.0.1:1: EOF")
		_ = server.ErrorLog.Output(1, "http: panic serving")
	}
	assert.Equal(t, 1, strings.Count(logged.String(), "EOF"))
	assert.Equal(t, 3, strings.Count(logged.String(), "panic"))
}
