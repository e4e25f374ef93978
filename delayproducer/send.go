package delayproducer

import (
	"context"
	"fmt"
	"sync"
	"time"

	mqerrors "github.com/apache/rocketmq-client-go/v2/errors"
	"github.com/apache/rocketmq-client-go/v2/primitive"
)

// SendSync returns once delayd has the delayed messages, and the broker the rest.
//
// Each member of a batch gets its own delay, which a broker would ignore. Such a
// batch is not atomic: the delayed members go first, and the rest only if all of
// those were accepted. Send it again whole if it fails.
//
// A result with delayed messages has their ids, even beside an error: see [ID].
// Its MessageQueue is queue -1 of the broker "delayd".
func (p *Producer) SendSync(ctx context.Context, messages ...*primitive.Message) (*primitive.SendResult, error) {
	b, err := p.begin(messages)
	if err != nil {
		return nil, err
	}
	defer p.sends.end()
	if b == nil {
		return p.broker.SendSync(ctx, messages...)
	}
	return p.send(ctx, b)
}

// SendOneWay waits for delayd's answer if any message is delayed, so that none is lost unseen.
func (p *Producer) SendOneWay(ctx context.Context, messages ...*primitive.Message) error {
	b, err := p.begin(messages)
	if err != nil {
		return err
	}
	defer p.sends.end()
	if b == nil {
		return p.broker.SendOneWay(ctx, messages...)
	}
	_, err = p.send(ctx, b)
	return err
}

// SendAsync is [Producer.SendSync] in the background. Unless it returns an
// error, it calls done once.
//
// With a delayed message it waits while [Options.MaxInFlight] such sends are
// under way, or until ctx ends. Once it has returned, ctx no longer stops the
// send, and the messages may be reused.
func (p *Producer) SendAsync(ctx context.Context, done func(context.Context, *primitive.SendResult, error), messages ...*primitive.Message) error {
	b, err := p.begin(messages)
	if err != nil {
		return err
	}
	end := sync.OnceFunc(p.sends.end) // An interceptor can fail a send that it has started.
	finish := func(ctx context.Context, result *primitive.SendResult, err error) {
		defer end()
		done(ctx, result, err)
	}
	if b == nil {
		err = p.broker.SendAsync(ctx, finish, messages...)
	} else {
		err = p.sendInBackground(ctx, b, finish)
	}
	if err != nil {
		end()
	}
	return err
}

func (p *Producer) sendInBackground(ctx context.Context, b *batch, done func(context.Context, *primitive.SendResult, error)) error {
	if err := p.slots.Acquire(ctx, 1); err != nil {
		b.noteIDs()
		return fmt.Errorf("not sent, while waiting for room among the sends in flight: %w", err)
	}
	ctx = context.WithoutCancel(ctx)
	// The library survives a callback's panic, so code that was written for it may count on that.
	go primitive.WithRecover(func() {
		result, err := p.send(ctx, b)
		p.slots.Release(1) // First, so that done can send again.
		done(ctx, result, err)
	})
	return nil
}

// begin counts a send as under way, unless it fails. The batch is nil if no message is delayed.
func (p *Producer) begin(messages []*primitive.Message) (*batch, error) {
	b, err := p.split(messages)
	if err != nil {
		return nil, err
	}
	if err := p.sends.begin(); err != nil {
		return nil, err
	}
	if b != nil {
		b.assignIDs()
	}
	return b, nil
}

// inFlight is a WaitGroup of the sends under way, which can refuse new ones and give up waiting.
type inFlight struct {
	mu     sync.Mutex
	closed bool
	sends  sync.WaitGroup
}

func (f *inFlight) begin() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.closed {
		return mqerrors.ErrNotRunning
	}
	f.sends.Add(1)
	return nil
}

func (f *inFlight) end() { f.sends.Done() }

func (f *inFlight) close(timeout time.Duration) error {
	f.mu.Lock()
	f.closed = true
	f.mu.Unlock()

	idle := make(chan struct{})
	go func() {
		f.sends.Wait()
		close(idle)
	}()
	select {
	case <-idle:
		return nil
	case <-time.After(timeout):
		return fmt.Errorf("gave up after %s on sends or callbacks that are still under way", timeout)
	}
}
