package consumerdelay

import (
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

// call is one that is running.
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
	// later are left for another call, untried.
	later    []*item
	err      error
	hopeless bool
	// located says that the first of failed is the one at fault.
	located bool
	// level and pause are the handler's wishes for the retry.
	level int
	pause time.Duration
}

// startCall runs users' code for a batch: hooks, interceptors and the handler.
// It does so on a new goroutine, and then calls settle there, however that code ended.
func (q *queue) startCall(ctx context.Context, batch []*item, tries int32, settle func(result)) {
	running := &call{offset: batch[0].Position, began: time.Now(), label: newLabel()}
	q.noteCall(running)
	q.handlers.Go(func() {
		// Whatever stops that code short, such as runtime.Goexit, leaves a failure.
		r := result{failed: batch, err: errGoexit}
		defer func() {
			if cause := recover(); cause != nil {
				r.err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
			}
			q.endCall(ctx, running, batch, r)
			settle(r)
		}()
		ctx := pprof.WithLabels(ctx, pprof.Labels(callLabel, running.label))
		pprof.SetGoroutineLabels(ctx)
		if messages := q.admit(&r, running, tries); len(messages) > 0 {
			q.invoke(ctx, &r, messages)
		}
	})
}

var errGoexit = errors.New("the handler ended its goroutine")

func (q *queue) endCall(ctx context.Context, running *call, batch []*item, r result) {
	defer q.noteReturn(running)
	if len(r.failed)+len(r.later) > 0 {
		batch = slices.DeleteFunc(slices.Clone(batch), func(i *item) bool { return slices.Contains(r.failed, i) || slices.Contains(r.later, i) })
	}
	q.finish(batch)
	if len(r.failed) > 0 && ctx.Err() == nil {
		q.consumer.failed.Add(uint64(len(r.failed)))
		q.failedLog.Do(func() { q.log.Warn("a handler failed", "offset", r.failed[0].Position, "error", r.err) })
	}
}

// callBytes ends a batch early. Its bodies may be a thousand times their stored size.
const callBytes = 4 << 20

// admit decodes the messages, and returns those that pass the filters. It narrows r.failed to them.
func (q *queue) admit(r *result, running *call, tries int32) (messages []*primitive.MessageExt) {
	var passed []*item
	size := 0
	for i, each := range r.failed {
		if size >= callBytes {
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
			*r = result{failed: r.failed[:1], later: r.failed[1:], err: err, hopeless: true, level: mqgroup.DeadLetter}
			return nil
		}
		if q.subscription.passes(m) {
			m.ReconsumeTimes += tries
			passed, messages, size = append(passed, each), append(messages, m), size+len(m.Body)
		}
	}
	if r.failed = passed; len(messages) == 0 {
		return nil
	}
	q.describe(running, messages)

	s := &q.consumer.settings
	for _, hook := range s.hooks {
		var err error
		if messages, err = hook(&hooks.FilterMessageContext{ConsumerGroup: s.group, Msg: messages, MQ: new(q.Queue)}); err != nil {
			r.err = fmt.Errorf("a filter hook failed: %w", err)
			return nil
		}
	}
	if len(s.hooks) == 0 {
		return messages
	}
	kept := slices.DeleteFunc(slices.Clone(passed), func(i *item) bool {
		return !slices.ContainsFunc(messages, func(m *primitive.MessageExt) bool { return m.QueueOffset == i.Position })
	})
	if len(kept) == len(messages) { // If a hook has made messages of its own, any of the batch may be behind them.
		r.failed = kept
	}
	return messages
}

// describe gives the messages what rocketmq-client-go adds to them.
func (q *queue) describe(running *call, messages []*primitive.MessageExt) {
	q.mu.Lock()
	running.messageID = messages[0].MsgId
	first, end := q.first, q.end
	q.mu.Unlock()
	for _, m := range messages {
		if origin := m.GetProperty(primitive.PropertyRetryTopic); origin != "" && q.subscription.isRetries() {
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
	if q.subscription.isRetries() {
		if handle = q.consumer.handlerOf(messages[0].Topic); handle == nil {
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
	if concurrent.MQ, orderly.MQ = q.Queue, q.Queue; s.orderly {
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
	if r.err = err; err == nil {
		r.err = errors.New("the handler asked for a retry")
	}
	if stopped, ok := errors.AsType[*mqgroup.PartialError](err); ok {
		q.consumer.handled.Add(uint64(stopped.Done))
		r.failed, r.hopeless, r.located = r.failed[stopped.Done:], stopped.Hopeless, true
	}
}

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
		if about, ok := primitive.GetConsumerCtx(ctx); ok {
			about.Success, about.Properties[primitive.PropCtxType] = true, string(primitive.SuccessReturn)
			if holder.ConsumeResult != consumer.ConsumeSuccess {
				about.Success, about.Properties[primitive.PropCtxType] = false, string(primitive.FailedReturn)
			}
		}
		return err
	})
	return holder.ConsumeResult, err
}
