package mqgroup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/delayd/delayd/internal/rocketmq/protocol"
	"github.com/delayd/delayd/internal/rocketmq/remoting"
)

// A node is a master or one of its slaves.
type node struct {
	*remoting.Client
	broker string
	id     int64
	// failedAtMs is when it last failed to serve.
	failedAtMs atomic.Int64
	pulls      chan struct{}
	// cuts counts the connections to it that have ended.
	cuts atomic.Int64
	// lacksGet is set once its ACL has refused to tell a queue's offsets.
	lacksGet atomic.Bool
}

// RefusedError is an answer other than success.
type RefusedError struct {
	Broker, Remark string
	Code           int

	request *protocol.Frame
}

func (e *RefusedError) Error() string {
	text := fmt.Sprintf("the broker %s answered with code %d: %.300s%s", e.Broker, e.Code, e.Remark, protocol.Advice(e.Code))
	if e.Code == protocol.CodeNoPermission {
		text += "; this request needs " + rightFor(e.request)
	}
	return text
}

// rightFor names what a broker's ACL checks before it serves a request.
func rightFor(request *protocol.Frame) string {
	switch request.Code {
	case protocol.RequestMemberReport, protocol.RequestGroups:
		return "the right Get on the group"
	case protocol.RequestSetGroup:
		return "the right Update on the group"
	}
	if topic, group := request.Fields["topic"], request.Fields["consumerGroup"]; topic != "" && group != "" {
		return fmt.Sprintf("the right Sub on the topic %s and on the group %s", topic, group)
	}
	return "the right Sub on the group and on its topics"
}

func refusedWith(err error, code int) bool {
	refused, ok := errors.AsType[*RefusedError](err)
	return ok && refused.Code == code
}

// ask returns the response even beside a [RefusedError].
func (n *node) ask(ctx context.Context, request *protocol.Frame) (*protocol.Frame, error) {
	return n.askWithin(ctx, Timeout, request)
}

func (n *node) askWithin(ctx context.Context, timeout time.Duration, request *protocol.Frame) (*protocol.Frame, error) {
	timed, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	response, err := n.Call(timed, request)
	if err != nil {
		if ctx.Err() == nil {
			n.failedAtMs.Store(time.Now().UnixMilli())
		}
		return nil, fmt.Errorf("no answer from the broker %s at %s: %w", n.broker, n.Addr(), err)
	}
	if response.Code != protocol.CodeSuccess {
		return response, &RefusedError{Broker: n.broker, Code: response.Code, Remark: response.Remark, request: request}
	}
	return response, nil
}

// avoidFor is how long a node that failed is passed over, where another can serve.
const avoidFor = 10 * time.Second

func (n *node) failedOfLate() bool { return time.Since(time.UnixMilli(n.failedAtMs.Load())) < avoidFor }

// inTurn orders nodes for a request that any can serve: those that have not
// failed of late as they are, and then the rest, from the oldest failure.
func inTurn(nodes []*node) []*node {
	since := time.Now().Add(-avoidFor).UnixMilli()
	return slices.SortedStableFunc(slices.Values(nodes), func(a, b *node) int {
		return cmp.Compare(max(a.failedAtMs.Load(), since), max(b.failedAtMs.Load(), since))
	})
}

// onEach calls every node at once, and returns their errors in the nodes' order.
func onEach(nodes []*node, call func(*node) error) []error {
	errs := make([]error, len(nodes))
	var calls sync.WaitGroup
	for i, n := range nodes {
		calls.Go(func() { errs[i] = call(n) })
	}
	calls.Wait()
	return errs
}
