package park

import (
	"context"
	"math"
	"slices"
	"time"

	"github.com/delayd/delayd/internal/rocketmq/gateway/guard"
	"github.com/delayd/delayd/internal/rocketmq/instruction"
	"github.com/delayd/delayd/internal/rocketmq/protocol"
	"github.com/delayd/delayd/message"
)

// job is a request on its way to its answer.
type job struct {
	*Request
	// action is Cancel for a recall. ref names the message that it is about, unless it is a Submit.
	action instruction.Action
	ref    message.Ref
	// members are the messages of a send: one, unless it is a batch.
	members []member
	// bodyBytes is the size of their bodies, and of their copies of a batch's properties.
	// reservedBytes is the job's share of [maxInflatedBytes].
	bodyBytes, reservedBytes int
	response                 *protocol.Frame
}

// call is one call of [Parker.Answer].
type call struct {
	*Parker
	peer guard.Peer
	// limits are the broker's. They are read for the first send that passes the guard, and are zero if unknown.
	limits    *guard.Limits
	limitsErr error
	// offsetID stands for a message's place on a broker, in every answer.
	offsetID string
}

// Answer carries out one connection's requests, and returns a response for each, whose opaque and flag
// the caller must set. Requests about the same id take effect in order. It returns within
// [answerWithin] of when the oldest was taken.
//
// A nil response means that the request must be passed on to the broker after all.
func (p *Parker) Answer(ctx context.Context, peer guard.Peer, requests []*Request) []*protocol.Frame {
	start := time.Now()
	// A parked message has no place on a broker yet. This position is past the end of any commit log,
	// so that a lookup by it finds no other message.
	nowhere := protocol.StoredMessage{StoreHost: peer.Local, Position: math.MaxInt64}
	c := call{Parker: p, peer: peer, offsetID: nowhere.ID()}

	jobs := make([]job, len(requests))
	for i, request := range requests {
		jobs[i].Request = request
	}
	// What has waited too long is refused unstored, since its client may have given up and tried again.
	waiting := jobs
	for len(waiting) > 0 && start.Sub(waiting[0].takenAt) >= answerWithin {
		c.fail(&waiting[0], errOverloaded)
		waiting = waiting[1:]
	}
	if len(waiting) > 0 {
		c.runAll(ctx, waiting)
	}

	responses := make([]*protocol.Frame, len(jobs))
	for i := range jobs {
		responses[i] = jobs[i].response
	}
	if p.options.Observe != nil {
		p.options.Observe(len(requests), time.Since(start))
	}
	return responses
}

// runAll runs the jobs in as few rounds as it can, which is mostly one.
func (c *call) runAll(ctx context.Context, jobs []job) {
	ctx, cancel := context.WithDeadline(ctx, jobs[0].takenAt.Add(answerWithin))
	defer cancel()
	var next round
	for i := range jobs {
		j := &jobs[i]
		if !c.prepare(ctx, j) {
			c.release(j)
			continue
		}
		if !next.admits(j) {
			c.run(ctx, &next)
			next = round{}
		}
		next.add(j)
	}
	c.run(ctx, &next)
}

// release frees the bodies of a job that has its response.
func (c *call) release(j *job) {
	if j.reservedBytes > 0 {
		c.inflated.Release(int64(j.reservedBytes))
	}
	j.members, j.reservedBytes = nil, 0
}

// accept answers a send whose every message is stored. stored is the message that a handle should
// name, if there is one. Like a broker, delayd gives a batch none.
func (c *call) accept(j *job, stored *message.Status) {
	result := protocol.SendResult{IDs: slices.Repeat([]string{c.offsetID}, len(j.members)), QueueID: max(j.send.QueueID, 0)}
	if stored != nil && !j.send.Batch {
		result.RecallHandle = encodeHandle(stored, c.peer.Broker, j.members[0].SourceID)
	}
	j.response = result.Frame()
}
