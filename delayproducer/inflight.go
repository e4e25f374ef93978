package delayproducer

import (
	"fmt"
	"sync"
	"time"

	mqerrors "github.com/apache/rocketmq-client-go/v2/errors"
)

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
