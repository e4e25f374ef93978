package script

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/delayd/delayd/internal/redisstore/connect"
)

const (
	// maxPipelineSections keeps work on thousands of topics within a pipeline's timeout.
	maxPipelineSections = 1024
	// maxOpsAtOnce bounds the memory of [RunEach].
	maxOpsAtOnce = 2048
)

// target is what ops must share to go into one section.
type target struct {
	script *Script
	shard  *Shard
	topic  string
}

// RunOne sends an op by itself, at once. Its script must be one that doesn't keep its reply.
func (r *Runner) RunOne(ctx context.Context, o *Op) (Answer, error) {
	inv := &invocation{}
	inv.add([]*Op{o})
	if r.MustWait(o) {
		r.pipeline(ctx, [][]*Op{inv.ops})
		return o.Answer, o.Err
	}
	sent := time.Now()
	inv.reply, inv.err = o.Script.Run(ctx, r.config.Client, inv.keys(), inv.arguments()...).Slice()
	r.config.RoundTrip(time.Since(sent))
	r.setResults(inv, sent)
	return o.Answer, o.Err
}

// Run sends ops at once, in as few invocations and round trips as the bounds allow, and returns the
// first error. Ops with the same script, shard and topic take effect in their order.
func (r *Runner) Run(ctx context.Context, ops []*Op) error {
	var queues [][]*Op
	places := map[target]int{}
	for _, o := range ops {
		key := target{o.Script, o.Shard, o.Topic}
		place, ok := places[key]
		if !ok {
			place, places[key] = len(queues), len(queues)
			queues = append(queues, nil)
		}
		queues[place] = append(queues[place], o)
	}
	// A pipeline holds one section of each target. With two, a retry of the first
	// alone would put its messages behind those of the second.
	for len(queues) > 0 {
		sections := make([][]*Op, min(len(queues), maxPipelineSections))
		for i, queue := range queues[:len(sections)] {
			sections[i] = queue[:sectionLength(queue)]
		}
		r.pipeline(ctx, sections)
		queues = remaining(queues, sections)
	}
	return firstError(ops)
}

// RunAndCount is [Runner.Run], and also returns how many ops were done, even with an error.
func (r *Runner) RunAndCount(ctx context.Context, ops []*Op) (done int, err error) {
	err = r.Run(ctx, ops)
	for _, o := range ops {
		if o.Err == nil && o.Answer.Code == Done {
			done++
		}
	}
	return done, err
}

// RunEach runs an op for each item, a bounded number at a time, and passes on the answers.
func RunEach[T any](ctx context.Context, r *Runner, items []T, ask func(T) *Op, receive func(T, Answer)) error {
	for chunk := range slices.Chunk(items, maxOpsAtOnce) {
		ops := make([]*Op, len(chunk))
		for i, item := range chunk {
			ops[i] = ask(item)
		}
		if err := r.Run(ctx, ops); err != nil {
			return err
		}
		for i, item := range chunk {
			receive(item, ops[i].Answer)
		}
	}
	return nil
}

// sectionLength returns how many of the queue's first ops fit one invocation: always at least one.
func sectionLength(queue []*Op) int {
	size := 0
	for i, o := range queue {
		size += o.SizeBytes
		if i == o.Script.MaxItems || i > 0 && size > MaxBytes {
			return i
		}
	}
	return len(queue)
}

// remaining returns what is left of the queues, once a section of each of the first ones was sent. The
// ops behind a failed section fail with it, to keep the order. So do all others on a shard that didn't
// answer, which could take as long again.
func remaining(queues, sections [][]*Op) [][]*Op {
	silent := map[*Shard]error{}
	for i, section := range sections {
		queues[i] = queues[i][len(section):]
		if err := section[0].Err; errors.Is(err, connect.ErrUnavailable) {
			silent[section[0].Shard] = err
		} else if err != nil {
			fail(queues[i], err)
			queues[i] = nil
		}
	}
	return slices.DeleteFunc(queues, func(queue []*Op) bool {
		if len(queue) == 0 {
			return true
		}
		err := silent[queue[0].Shard]
		if err != nil {
			fail(queue, err)
		}
		return err != nil
	})
}
