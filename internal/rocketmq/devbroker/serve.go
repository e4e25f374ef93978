package devbroker

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/delayd/delayd/internal/rocketmq/protocol"
	"github.com/delayd/delayd/internal/rocketmq/server"
)

type (
	frame  = protocol.Frame
	fields = protocol.Fields
)

// Serve answers clients on the listener until ctx ends, as [server.Server.Serve] does. Serving again
// is like a broker's restart: messages and offsets are kept.
func (b *Broker) Serve(ctx context.Context, listener net.Listener) error {
	var releasing sync.WaitGroup
	defer releasing.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	releasing.Go(func() { b.releaseDelayed(ctx) })
	return server.Server{Handle: b.handle, OnClose: b.disconnect, Logger: b.options.Logger}.Serve(ctx, listener)
}

// handle answers in the background the requests that may wait. It answers the rest at once, so that
// offsets are saved in the order they were sent.
func (b *Broker) handle(ctx context.Context, c *server.Conn, request *frame) *frame {
	if b.options.Intercept != nil {
		if response := b.options.Intercept(request); response != nil {
			return response
		}
	}
	// later runs the handler in the background, and then frees the slot that its caller has taken.
	later := func(slots *semaphore.Weighted, handler func(context.Context, *server.Conn, *frame) (*frame, error)) *frame {
		c.RespondLater(request, func() *frame {
			defer slots.Release(1)
			return toResponse(handler(ctx, c, request))
		})
		return nil
	}
	switch {
	case request.Code == protocol.RequestMemberReport && b.heldPulls.TryAcquire(1):
		return later(b.heldPulls, b.askMember)
	case protocol.IsSend(request.Code):
		if b.sends.Acquire(ctx, 1) != nil {
			return nil
		}
		return later(b.sends, b.send)
	case len(request.Body) > protocol.MaxHeaderBytes:
		return toResponse(nil, refuse(protocol.CodeBadParameter, "the request's body is longer than %d bytes", protocol.MaxHeaderBytes))
	case request.Code != protocol.RequestPull:
		return toResponse(b.handleAtOnce(c, request))
	case b.heldPulls.TryAcquire(1):
		return later(b.heldPulls, b.pull)
	default:
		// An empty answer would make the client ask again at once; an error makes it pause.
		return toResponse(nil, refuse(protocol.CodeBusy, "%d pulls are waiting already", maxHeldPulls))
	}
}

// handleAtOnce answers the requests that never wait. Their handlers run under the broker's lock.
func (b *Broker) handleAtOnce(c *server.Conn, request *frame) (*frame, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch request.Code {
	case protocol.RequestRoute:
		return b.route(c, request.Fields["topic"])
	case protocol.RequestBrokers:
		return jsonResponse(protocol.NewBrokerList(b.listing(c, 0))), nil
	case protocol.RequestBrokerConfig:
		return b.config(), nil
	case protocol.RequestRecall:
		return nil, refuse(protocol.CodeNoPermission, "recall failed, operation is forbidden: devbroker has no timers; send through delayd's gateway")
	case protocol.RequestTopicList:
		return b.topicList(), nil
	case protocol.RequestCreateTopic:
		return &frame{}, b.createTopic(request.Fields["topic"], int(request.Fields.Number("writeQueueNums")))
	case protocol.RequestHeartbeat:
		return &frame{}, b.heartbeat(c, request.Body)
	case protocol.RequestUnregister:
		b.unregister(c, request.Fields["consumerGroup"])
		return &frame{}, nil
	case protocol.RequestMembers:
		return b.members(request.Fields["consumerGroup"])
	case protocol.RequestLock, protocol.RequestUnlock:
		return b.lockOrUnlock(c, request)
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

// A refusal is an error that has its own response code. Any other error gets CodeSystemError.
type refusal struct {
	error
	code int
}

func refuse(code int, format string, args ...any) error {
	return refusal{fmt.Errorf(format, args...), code}
}

func toResponse(response *frame, err error) *frame {
	if err == nil {
		return response
	}
	code := protocol.CodeSystemError
	if r, ok := errors.AsType[refusal](err); ok {
		code = r.code
	}
	return &frame{Code: code, Remark: err.Error()}
}

func jsonResponse[T any](body T) *frame { return &frame{Body: protocol.EncodeJSON(body)} }
