// Package keyorder holds the rules by which every destination reports a batch,
// so that no message overtakes an earlier one with the same order key.
package keyorder

import (
	"context"

	"github.com/delayd/delayd/message"
)

// Reporter reports the outcomes of messages that are sent one after another, and remembers which
// order keys have failed, so that their later messages are skipped. It is for one goroutine.
type Reporter struct {
	batch  []message.Delivery
	report message.Report
	failed map[string]bool
}

// New returns a reporter for some or all of a batch.
func New(batch []message.Delivery, report message.Report) *Reporter {
	return &Reporter{batch: batch, report: report}
}

// All returns every index of a batch.
func All(batch []message.Delivery) []int {
	indexes := make([]int, len(batch))
	for i := range indexes {
		indexes[i] = i
	}
	return indexes
}

// ByKey groups the indexes of a batch by order key, in batch order. A message with no key is a
// group of its own.
func ByKey(batch []message.Delivery) [][]int {
	var groups [][]int
	positions := make(map[string]int)
	for i := range batch {
		key := batch[i].OrderKey
		if position, ok := positions[key]; ok && key != "" {
			groups[position] = append(groups[position], i)
			continue
		}
		positions[key] = len(groups)
		groups = append(groups, []int{i})
	}
	return groups
}

// Settle reports the outcome of one request, which held the messages at the indexes. If the request
// certainly stored nothing, only the first message of each key gets the failure. The rest are
// skipped, as they would have been had they gone one by one.
func (r *Reporter) Settle(outcome message.Outcome, indexes []int) {
	if outcome.Verdict == message.Accepted || outcome.Verdict == message.Refused {
		r.report(outcome, indexes...)
		return
	}
	if r.failed == nil {
		r.failed = make(map[string]bool)
	}
	var blamed, followers []int
	for _, i := range indexes {
		key := r.batch[i].OrderKey
		if r.failed[key] && !outcome.MaybeSent {
			followers = append(followers, i)
			continue
		}
		blamed = append(blamed, i)
		r.failed[key] = key != ""
	}
	if len(blamed) > 0 {
		r.report(outcome, blamed...)
	}
	r.Skip(followers)
}

// Skip reports messages as not tried.
func (r *Reporter) Skip(indexes []int) {
	if len(indexes) > 0 {
		r.report(message.Outcome{Verdict: message.Skipped}, indexes...)
	}
}

// Sendable skips the messages whose key has failed, and returns the others.
func (r *Reporter) Sendable(indexes []int) []int {
	if r.failed == nil {
		return indexes
	}
	var sendable, followers []int
	for _, i := range indexes {
		if r.failed[r.batch[i].OrderKey] {
			followers = append(followers, i)
		} else {
			sendable = append(sendable, i)
		}
	}
	r.Skip(followers)
	return sendable
}

// Ahead calls send, which must send and settle the messages that come before the waiting ones. It returns
// those of waiting that may still go. If ctx ends meanwhile it skips them all at that moment, so that a send
// that hangs doesn't keep them from being cancelled.
func (r *Reporter) Ahead(ctx context.Context, waiting []int, send func()) []int {
	if len(waiting) == 0 {
		send()
		return nil
	}
	skipped := make(chan struct{})
	stop := context.AfterFunc(ctx, func() {
		r.Skip(waiting)
		close(skipped)
	})
	send()
	if !stop() {
		<-skipped
		return nil
	}
	return r.Sendable(waiting)
}
