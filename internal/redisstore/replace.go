package redisstore

import (
	"context"

	"github.com/delayd/delayd/internal/redisstore/record"
	"github.com/delayd/delayd/internal/redisstore/script"
	"github.com/delayd/delayd/message"
)

// Replace stores a message in the place of whatever has its id, topic and order
// key, and reports whether nothing live had. If the old message is being
// delivered, that attempt runs its course and is not retried.
func (v View) Replace(ctx context.Context, m message.Message) (status message.Status, created bool, err error) {
	if err := m.Ref().Validate(); err != nil {
		return status, false, err
	}
	r, err := v.newRecord(&m)
	if err != nil {
		return status, false, err
	}
	reservations := v.quotas.Reserve(ctx, []*record.Record{r}, []int{0})
	defer v.quotas.Release(reservations)
	reserved, replace := reservations.Of(r.Topic), v.scripts.replace
	if !reserved.Take() {
		replace = v.scripts.replaceKnown
	}
	for op := v.ns.EnqueueOp(replace, r); ; {
		a, err := v.ns.CoalesceOne(ctx, op)
		switch {
		case err != nil:
			return status, false, err
		case a.Code == script.Changed:
			continue
		case a.Code == script.Refused:
			return status, false, reserved.Refusal
		case a.Code == script.Exists: // The script can't read the old record, and decoding it says why.
			_, err := decodeKnown(r, a)
			return status, false, err
		case a.Code == script.Done:
			reserved.Stored++
		}
		r.SetEnqueued(a.Now)
		v.options.Observer.Accepted(r.Topic, 1)
		return r.Status(false), a.Code == script.Done, nil
	}
}
