package gateway

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/delayd/delayd/internal/rocketmq/gateway/guard"
	"github.com/delayd/delayd/internal/rocketmq/protocol"
)

// A pipe joins one client's connection to one of its own to the broker. The broker knows a client
// by its connection, so heartbeats, opaques and the broker's own requests need no translation.
type pipe struct {
	g      *Gateway
	client *client
	peer   guard.Peer
	ledger ledger
	queue  queue
	tasks  sync.WaitGroup

	// broker is nil until a dial has succeeded, and never changes after that.
	broker *writer
	// dialErr is why the last dial failed, at dialledAt.
	dialErr   error
	dialledAt time.Time
}

// servePipe serves a client of a broker's port, until either side's connection ends.
func (g *Gateway) servePipe(ctx context.Context, c *client, port *port) {
	target := port.target.Load()
	p := &pipe{g: g, client: c, peer: guard.Peer{Client: c.remote, Local: c.local, Broker: port.broker, BrokerAddr: target.addr}}
	p.queue.init()
	g.stop.pipes.Add(1)
	defer g.stop.pipes.Add(-1)
	defer context.AfterFunc(target.current, c.close)()

	ctx, end := context.WithCancel(ctx)
	open, closed := context.WithCancel(ctx)
	left := make(chan struct{})
	stay := context.AfterFunc(g.stop.leaving, func() {
		defer close(left)
		p.leave(open)
	})

	g.noteBadFrame(c, p.passUp(ctx))
	c.close()
	closed()
	// What was taken is still stored, since a one-way sender may close its connection at once.
	p.queue.worker.Wait()
	end()
	p.tasks.Wait()
	if !stay() {
		<-left
	}
}

// passUp reads the client's frames, and passes on those that are for the broker.
func (p *pipe) passUp(ctx context.Context) error {
	for passedAt := time.Now(); ; {
		frames, err := p.client.in.frames(ctx)
		if err != nil {
			return err
		}
		p.connect(ctx)
		// The frames to pass on are moved together in place, so that they go in one write.
		passed, count := frames[:0], uint64(0)
		for len(frames) > 0 {
			var frame protocol.RawFrame
			if frame, frames = protocol.CutFrame(frames); !p.intercept(ctx, frame) {
				passed = append(passed, frame...)
				count++
			}
		}
		p.startWorker(ctx)
		if count == 0 && p.broker != nil && time.Since(passedAt) > p.g.opts.KeepAlive {
			passed = keepAlive()
		}
		if len(passed) > 0 {
			p.g.counters.passed.Add(count)
			passedAt = time.Now()
			if err := p.broker.write(passed); err != nil {
				return err
			}
		}
	}
}

// keepAlive returns a frame that changes nothing, and gets no answer. A broker closes a connection on
// which it hears nothing, and it hears nothing from a client that sends only delayed messages and no
// heartbeats, such as RocketMQ's proxy.
func keepAlive() []byte {
	probe := protocol.Probe()
	probe.Flag = protocol.FlagOneWay
	return probe.Append(nil)
}

// intercept deals with a frame that is not to be passed on, and reports whether it was one.
func (p *pipe) intercept(ctx context.Context, frame protocol.RawFrame) bool {
	e := frame.Envelope()
	switch {
	case !p.ledger.admit(e):
		_ = p.client.out.write(appendResponse(nil, e, failure(protocol.CodeNotAvailable, stoppingReason))) // The pipe is closing.
	case p.broker == nil:
		p.refuse(e, protocol.CodeNotAvailable, p.dialErr.Error())
	case e.IsResponse():
		return false
	case e.Version > lastVersionWithoutGoAway && e.WantsResponse() && p.g.stop.goAway.Load():
		p.refuse(e, protocol.CodeGoAway, stoppingReason)
	default:
		return p.take(ctx, e, frame)
	}
	return true
}

// refuse answers a request that the ledger has admitted.
func (p *pipe) refuse(request protocol.Envelope, code int, reason string) {
	if request.WantsResponse() {
		_, owed := p.ledger.match(protocol.Envelope{Opaque: request.Opaque, Flag: protocol.FlagResponse})
		_ = p.client.out.write(appendResponse(nil, request, failure(code, reason))) // If it fails, so does the next read.
		p.ledger.settle(owed)
	}
}

// connect dials the broker, unless that has been done or has just failed. While it fails, requests
// are refused rather than the connection closed: a client would spend its whole timeout on a request
// whose connection has closed, and have none left to try another broker.
func (p *pipe) connect(ctx context.Context) {
	if p.broker != nil || time.Since(p.dialledAt) < redialAfter {
		return
	}
	dialling, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	conn, err := p.g.opts.Guard.Dial(dialling, p.peer)
	if err != nil {
		p.dialErr, p.dialledAt = fmt.Errorf("no connection to the broker %s: %w", p.peer.Broker, err), time.Now()
		p.g.counters.refuse(RefusedNoBroker, p.client.socket.RemoteAddr(), p.dialErr)
		return
	}
	p.broker = &writer{conn: conn}
	context.AfterFunc(ctx, func() { abort(conn) }) // ctx ends with the pipe.
	p.tasks.Go(func() {
		defer p.client.close()
		// The broker may be silent for as long as the client is not.
		in := newReader(conn, 0, nil)
		defer in.release()
		for err := error(nil); err == nil; {
			err = p.passDown(ctx, in)
		}
	})
}

// passDown passes on the frames that have come from the broker.
func (p *pipe) passDown(ctx context.Context, in *reader) error {
	start, size, err := in.peek()
	if err != nil {
		return err
	}
	if len(start) < size {
		_, owed := p.ledger.match(start.Envelope())
		defer p.ledger.settle(owed)
		return p.client.out.copyFrame(in, size)
	}
	frames, err := in.frames(ctx)
	if err != nil {
		return err
	}
	passed, answers := frames[:0], 0
	for len(frames) > 0 {
		var frame protocol.RawFrame
		frame, frames = protocol.CutFrame(frames)
		code, owed := p.ledger.match(frame.Envelope())
		if code == protocol.RequestMembers {
			frame = withDistinctMembers(frame)
		}
		passed = append(passed, frame...)
		answers += owed
	}
	defer p.ledger.settle(answers)
	return p.client.out.write(passed)
}

// withDistinctMembers drops the repeats from a list of a group's members, and never makes it longer.
// A broker lists a consumer once for each connection, and one whose routes have named two nodes has
// two. It would be given two shares of the queues, and read only one of them.
func withDistinctMembers(response protocol.RawFrame) protocol.RawFrame {
	var list protocol.MemberList
	if json.Unmarshal(response.Body(), &list) != nil {
		return response
	}
	listed := len(list.ClientIDs)
	slices.Sort(list.ClientIDs)
	if list.ClientIDs = slices.Compact(list.ClientIDs); len(list.ClientIDs) < listed {
		if distinct := response.WithBody(protocol.EncodeJSON(list)); len(distinct) <= len(response) {
			return distinct
		}
	}
	return response
}
