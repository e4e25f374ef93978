package consumerdelay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"runtime/pprof"
	"slices"
	"strconv"
	"time"

	"github.com/apache/rocketmq-client-go/v2/consumer"
	"github.com/apache/rocketmq-client-go/v2/hooks"
	"github.com/apache/rocketmq-client-go/v2/primitive"

	"github.com/delayd/delayd/internal/rocketmq/mqgroup"
)

// call is one running invocation of a handler, as the status shows it.
type call struct {
	offset    int64
	began     time.Time
	messageID string
	// label marks its goroutine, so that its stack can be found.
	label string
}

// result is how a call ended. The messages that are in neither list are done.
type result struct {
	failed []*item
	// later are the messages that were not tried, and are left for another call.
	later []*item
	err   error
	// permanent says that no retry can help, and culpritKnown that failed[0] is the message at fault.
	permanent    bool
	culpritKnown bool
	// level and pause are what the handler asked for the retry, in the concurrent and the orderly mode.
	level int
	pause time.Duration
}

// startCall runs the user's code for a batch (hooks, interceptors and the handler) on a new goroutine.
// However that code ends, even by a panic, the same goroutine passes the result to then.
func (q *queue) startCall(ctx context.Context, batch []*item, tries int32, then func(result)) {
	running := &call{offset: batch[0].Position, began: time.Now(), label: newLabel()}
	q.note(func() { q.calls[running] = struct{}{} })
	q.handlers.Go(func() {
		// Whatever stops that code short, such as runtime.Goexit, leaves a failure.
		r := result{failed: batch, err: errGoexit}
		defer func() {
			if cause := recover(); cause != nil {
				r.err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
			}
			q.endCall(ctx, running, batch, r)
			then(r)
		}()
		ctx := pprof.WithLabels(ctx, pprof.Labels(callLabel, running.label))
		pprof.SetGoroutineLabels(ctx)
		if messages := q.decodeAndFilter(&r, running, tries); len(messages) > 0 {
			q.invoke(ctx, &r, messages)
		}
	})
}

var (
	errGoexit     = errors.New("the handler ended its goroutine")
	errRetryAsked = errors.New("the handler asked for a retry")
)

func (q *queue) endCall(ctx context.Context, running *call, batch []*item, r result) {
	defer q.note(func() { delete(q.calls, running) })
	if len(r.failed)+len(r.later) > 0 {
		batch = slices.DeleteFunc(slices.Clone(batch), func(i *item) bool { return slices.Contains(r.failed, i) || slices.Contains(r.later, i) })
	}
	q.finish(batch)
	if len(r.failed) > 0 && ctx.Err() == nil {
		q.consumer.failed.Add(uint64(len(r.failed)))
		q.failedLog.Do(func() { q.log.Warn("a handler failed", "offset", r.failed[0].Position, "error", r.err) })
	}
}

// maxCallBytes ends a batch early. Inflated, its bodies may be a thousand times their stored size.
const maxCallBytes = 4 << 20

// decodeAndFilter returns the messages for the handler. r.failed starts as the whole batch, and is
// narrowed to those messages, so that the ones that are filtered out count as done.
func (q *queue) decodeAndFilter(r *result, running *call, tries int32) (messages []*primitive.MessageExt) {
	var passed []*item
	size := 0
	for i, each := range r.failed {
		if size >= maxCallBytes {
			r.later = r.failed[i:]
			break
		}
		m, err := each.Value.Decode(q.Queue)
		if err != nil && i > 0 {
			r.later = r.failed[i:]
			break
		}
		if err != nil {
			err = fmt.Errorf("the message can't be read: %w", err)
			*r = result{failed: r.failed[:1], later: r.failed[1:], err: err, permanent: true, level: mqgroup.DeadLetter}
			return nil
		}
		if q.subscription.passes(m) {
			m.ReconsumeTimes += tries
			passed, messages, size = append(passed, each), append(messages, m), size+len(m.Body)
		}
	}
	r.failed = passed
	if len(messages) == 0 {
		return nil
	}
	q.addClientProperties(running, messages)

	s := &q.consumer.settings
	if len(s.hooks) == 0 {
		return messages
	}
	for _, hook := range s.hooks {
		var err error
		messages, err = hook(&hooks.FilterMessageContext{ConsumerGroup: s.group, Msg: messages, MQ: new(q.Queue)})
		if err != nil {
			r.err = fmt.Errorf("a filter hook failed: %w", err)
			return nil
		}
	}
	kept := slices.DeleteFunc(slices.Clone(passed), func(i *item) bool {
		return !slices.ContainsFunc(messages, func(m *primitive.MessageExt) bool { return m.QueueOffset == i.Position })
	})
	if len(kept) == len(messages) { // Otherwise a hook made its own messages, which may stand for any of the batch.
		r.failed = kept
	}
	return messages
}

// addClientProperties gives the messages what rocketmq-client-go adds to them.
func (q *queue) addClientProperties(running *call, messages []*primitive.MessageExt) {
	q.mu.Lock()
	running.messageID = messages[0].MsgId
	first, end := q.first, q.end
	q.mu.Unlock()
	for _, m := range messages {
		if origin := m.GetProperty(primitive.PropertyRetryTopic); origin != "" && q.subscription.isRetryTopic() {
			m.Topic = origin
		}
		m.WithProperty(primitive.PropertyMinOffset, strconv.FormatInt(first, 10))
		m.WithProperty(primitive.PropertyMaxOffset, strconv.FormatInt(end, 10))
		m.WithProperty(primitive.PropertyConsumeStartTime, strconv.FormatInt(running.began.UnixMilli(), 10))
	}
}

// invoke calls the handler, with the values that the library's push consumer puts in its context.
func (q *queue) invoke(ctx context.Context, r *result, messages []*primitive.MessageExt) {
	s, handle := &q.consumer.settings, q.subscription.handle
	if q.subscription.isRetryTopic() {
		handle = q.consumer.handlerOf(messages[0].Topic)
		if handle == nil {
			r.err = fmt.Errorf("this member has no handler for the topic %s", messages[0].Topic)
			return
		}
	}
	if s.handlerTimeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, s.handlerTimeout)
		defer cancel()
	}
	ctx = primitive.WithMethod(primitive.WithConsumerCtx(ctx, &primitive.ConsumeMessageContext{
		ConsumerGroup: s.group, Msgs: messages, MQ: new(q.Queue), Properties: map[string]string{},
	}), primitive.ConsumerPush)
	concurrent, orderly := primitive.NewConsumeConcurrentlyContext(), primitive.NewConsumeOrderlyContext()
	concurrent.MQ, orderly.MQ = q.Queue, q.Queue
	if s.orderly {
		ctx = primitive.WithOrderlyCtx(ctx, orderly)
	} else {
		ctx = primitive.WithConcurrentlyCtx(ctx, concurrent)
	}

	verdict, err := intercept(ctx, s.interceptor, handle, messages)
	if err == nil && (verdict == consumer.ConsumeSuccess || s.orderly && verdict == consumer.Commit) {
		q.consumer.handled.Add(uint64(len(r.failed)))
		*r = result{later: r.later}
		return
	}
	r.level, r.pause = concurrent.DelayLevelWhenNextConsume, time.Duration(orderly.SuspendCurrentQueueTimeMillis)*time.Millisecond
	r.err = cmp.Or(err, errRetryAsked)
	if stopped, ok := errors.AsType[*mqgroup.PartialError](err); ok {
		q.consumer.handled.Add(uint64(stopped.Done))
		r.failed, r.permanent, r.culpritKnown = r.failed[stopped.Done:], stopped.Permanent, true
	}
}

// intercept calls the handler through the user's interceptors, if there are any.
func intercept(ctx context.Context, interceptor primitive.Interceptor, handle handler, messages []*primitive.MessageExt) (consumer.ConsumeResult, error) {
	if interceptor == nil {
		return handle(ctx, messages...)
	}
	var holder consumer.ConsumeResultHolder
	err := interceptor(ctx, messages, &holder, func(ctx context.Context, request, _ any) error {
		// An interceptor that swallows a panic or an error must not leave the zero result, which is success.
		holder.ConsumeResult = consumer.ConsumeRetryLater
		verdict, err := handle(ctx, request.([]*primitive.MessageExt)...) //nolint:errcheck // As in the library, another type panics.
		if err == nil {
			holder.ConsumeResult = verdict
		}
		if trace, ok := primitive.GetConsumerCtx(ctx); ok {
			trace.Success, trace.Properties[primitive.PropCtxType] = true, string(primitive.SuccessReturn)
			if holder.ConsumeResult != consumer.ConsumeSuccess {
				trace.Success, trace.Properties[primitive.PropCtxType] = false, string(primitive.FailedReturn)
			}
		}
		return err
	})
	return holder.ConsumeResult, err
}
