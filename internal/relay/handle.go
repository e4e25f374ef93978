package relay

import (
	"context"
	"fmt"
	"slices"

	"github.com/apache/rocketmq-client-go/v2/consumer"
	"github.com/apache/rocketmq-client-go/v2/primitive"

	"github.com/delayd/delayd/internal/rocketmq/mqgroup"
)

// handle is the consumer's handler. It applies a batch of one queue, as far as the first request that is
// still pending. The consumer then calls it again with the rest, after a pause.
func (r *Relay) handle(ctx context.Context, batch ...*primitive.MessageExt) (consumer.ConsumeResult, error) {
	readUpTo, err := r.options.Redis.MarkRead(ctx, markName(*batch[0].Queue), stampOf(batch[len(batch)-1]))
	if err != nil {
		return consumer.SuspendCurrentQueueAMoment, &mqgroup.PartialError{Err: fmt.Errorf("the relay waits: %w", err)}
	}
	requests := r.readAll(batch, readUpTo)
	r.merger.run(ctx, requests)

	var failure *mqgroup.PartialError
	done := countDone(requests)
	if done < len(requests) {
		failure = &mqgroup.PartialError{Done: done, Err: fmt.Errorf("the relay waits: %w", requests[done].err)}
	}
	if failed := r.reject(ctx, requests[:done]); failed != nil {
		failure, done = failed, failed.Done
	}
	for _, req := range requests[:done] {
		if !req.isRejected() {
			r.counts[req.outcome].Add(1)
		}
	}
	if failure != nil {
		r.unfinished.Store(*batch[0].Queue, requests[done:])
		return consumer.SuspendCurrentQueueAMoment, failure
	}
	return consumer.ConsumeSuccess, nil
}

// markName names a queue's read mark. It leaves out the group, since a new group reads the same messages again.
func markName(q mqgroup.Queue) string { return q.Topic + "/" + mqgroup.QueueName(&q) }

// readAll parses a batch. On a retry it keeps the outcomes that the last call reached beyond its
// failure, since to apply such a request again would put it after later ones with its id.
func (r *Relay) readAll(batch []*primitive.MessageExt, readUpTo stamp) []*request {
	value, _ := r.unfinished.LoadAndDelete(*batch[0].Queue)
	unfinished, _ := value.([]*request)
	requests := make([]*request, len(batch))
	for i, source := range batch {
		requests[i] = r.read(source, readUpTo)
		if at := slices.IndexFunc(unfinished, requests[i].isSame); at >= 0 {
			requests[i] = unfinished[at]
			if requests[i].isPending() {
				requests[i].err = nil
			}
		}
	}
	return requests
}

func countDone(requests []*request) int {
	if i := slices.IndexFunc(requests, (*request).isPending); i >= 0 {
		return i
	}
	return len(requests)
}

// failPending gives an error to the pending requests that have not been tried. They stay pending.
func failPending(requests []*request, cause error) {
	for _, req := range requests {
		if req.isPending() && req.err == nil {
			req.err = cause
		}
	}
}
