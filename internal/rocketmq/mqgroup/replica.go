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

	"golang.org/x/sync/semaphore"

	"github.com/delayd/delayd/internal/rocketmq/protocol"
	"github.com/delayd/delayd/internal/rocketmq/remoting"
)

// A replica is one process of a broker: its master, or one of its slaves.
type replica struct {
	*remoting.Client
	broker     string
	id         int64
	failedAtMs atomic.Int64
	pulls      *semaphore.Weighted // has maxPulls slots
	// disconnects counts the connections to it that have ended.
	disconnects atomic.Int64
	// lacksGet is set once its ACL has refused to tell a queue's offsets.
	lacksGet atomic.Bool
}

// RefusedError is a broker's response with a code other than success.
type RefusedError struct {
	Broker, Remark string
	Code           int

	request *protocol.Frame
}

func (e *RefusedError) Error() string {
	if e.Code == codeNoGroup {
		return noGroupText(cmp.Or(e.request.Fields["consumerGroup"], e.request.Fields["group"]), e.Broker)
	}
	text := fmt.Sprintf("the broker %s answered with code %d: %.300s%s", e.Broker, e.Code, e.Remark, protocol.Advice(e.Code))
	if e.Code == protocol.CodeNoPermission {
		text += "; this request needs " + rightFor(e.request)
	}
	return text
}

// Is makes the error match [ErrNoGroup], if that is its cause.
func (e *RefusedError) Is(target error) bool { return target == ErrNoGroup && e.Code == codeNoGroup }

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

// ask makes a request. With a [RefusedError] it returns the response too.
func (r *replica) ask(ctx context.Context, request *protocol.Frame) (*protocol.Frame, error) {
	return r.askWithin(ctx, Timeout, request)
}

func (r *replica) askWithin(ctx context.Context, timeout time.Duration, request *protocol.Frame) (*protocol.Frame, error) {
	timed, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	response, err := r.Call(timed, request)
	if err != nil {
		if ctx.Err() == nil {
			r.failedAtMs.Store(time.Now().UnixMilli())
		}
		return nil, fmt.Errorf("no answer from the broker %s at %s: %w", r.broker, r.Addr(), err)
	}
	if response.Code != protocol.CodeSuccess {
		return response, &RefusedError{Broker: r.broker, Code: response.Code, Remark: response.Remark, request: request}
	}
	return response, nil
}

// failureBackoff is how long a replica that failed is avoided, if another can serve.
const failureBackoff = 10 * time.Second

func (r *replica) failedRecently() bool {
	return time.Since(time.UnixMilli(r.failedAtMs.Load())) < failureBackoff
}

// healthyFirst orders replicas for a request that any of them can serve. Those that have failed
// recently go last, the oldest failure first. The rest keep their order.
func healthyFirst(replicas []*replica) []*replica {
	since := time.Now().Add(-failureBackoff).UnixMilli()
	return slices.SortedStableFunc(slices.Values(replicas), func(a, b *replica) int {
		return cmp.Compare(max(a.failedAtMs.Load(), since), max(b.failedAtMs.Load(), since))
	})
}

// onEach calls every replica at once, and returns their errors in the replicas' order.
func onEach(replicas []*replica, call func(*replica) error) []error {
	errs := make([]error, len(replicas))
	var calls sync.WaitGroup
	for i, r := range replicas {
		calls.Go(func() { errs[i] = call(r) })
	}
	calls.Wait()
	return errs
}
