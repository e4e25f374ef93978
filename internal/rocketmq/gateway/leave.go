package gateway

import (
	"context"
	"net"
	"time"

	"github.com/delayd/delayd/internal/rocketmq/protocol"
	"github.com/delayd/delayd/internal/wait"
)

const stoppingReason = "this node is stopping"

// The steps of closing a connection. Together they fit in closeTimeout.
const (
	// pause is how long a client must have sent nothing to count as quiet.
	pause = 25 * time.Millisecond
	// pauseTimeout bounds the wait for a client to pause.
	pauseTimeout = time.Second
	// answerTimeout bounds the wait for the last answers. A client waits no longer.
	answerTimeout = 3 * time.Second
	// lingerTimeout bounds the wait for the client to close its side.
	lingerTimeout = time.Second
)

// leave closes the connection at a moment when the client waits for no answer. A client that finds
// its connection closed opens another, but a request that is under way would be lost.
func (p *pipe) leave(ctx context.Context) {
	defer p.client.close()
	if !p.sealWhenQuiet(ctx, pauseTimeout) {
		p.ledger.seal()
		p.sealWhenQuiet(ctx, answerTimeout)
	}
	// A consumer would otherwise wait out its long polls, for up to 30 s.
	var last []byte
	for _, request := range p.ledger.unanswered() {
		last = appendResponse(last, request, failure(protocol.CodeNotAvailable, stoppingReason))
	}
	_ = p.client.out.write(last) // The connection is about to close anyway.
	p.client.out.end()
	// Closing both sides with a request unread would reset the connection, and could lose the answers.
	if socket, ok := p.client.socket.(*net.TCPConn); ok && socket.CloseWrite() == nil {
		wait.Sleep(ctx, lingerTimeout)
	}
}

func (p *pipe) sealWhenQuiet(ctx context.Context, timeout time.Duration) (quiet bool) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	requests, quiet := p.ledger.sealIfQuiet(0)
	for !quiet && wait.Sleep(ctx, pause) {
		requests, quiet = p.ledger.sealIfQuiet(requests)
	}
	return quiet
}
