package gateway

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/delayd/delayd/internal/rocketmq/protocol"
)

var largeBuffers = sync.Pool{New: func() any { return new([largeBufferBytes]byte) }}

// A reader splits a connection's bytes into frames. It hands out at once all the frames that have
// arrived, so that they can be passed on in one write. Most connections are idle most of the time,
// so it holds a large buffer only while it needs one.
type reader struct {
	conn net.Conn
	// idle bounds the wait for a frame to begin. Zero means for ever.
	idle time.Duration

	// buf is small or large, and buf[start:end] has been read but not handed out.
	buf        []byte
	start, end int
	small      [smallBufferBytes]byte
	large      *[largeBufferBytes]byte

	// budget pays for a frame that fits in neither buffer, and borrowed is what the last one took.
	budget   *semaphore.Weighted
	borrowed int64
}

func newReader(conn net.Conn, idle time.Duration, budget *semaphore.Weighted) *reader {
	r := &reader{conn: conn, idle: idle, budget: budget}
	r.buf = r.small[:]
	return r
}

// peek waits for the next frame, and returns its size and its start. The start is the whole frame
// if that fits in a large buffer.
func (r *reader) peek() (start protocol.RawFrame, size int, err error) {
	r.repay()
	if r.start == r.end {
		if err := r.await(); err != nil {
			return nil, 0, err
		}
	}
	if err := r.need(protocol.PrefixBytes); err != nil {
		return nil, 0, err
	}
	if size, err = protocol.FrameSize(r.buf[r.start:]); err != nil {
		return nil, 0, err
	}
	buffered := min(size, largeBufferBytes)
	if err := r.need(buffered); err != nil {
		return nil, 0, err
	}
	return r.buf[r.start : r.start+buffered], size, nil
}

// frames returns one or more whole frames. They are the caller's to change, until its next call.
func (r *reader) frames(ctx context.Context) ([]byte, error) {
	start, size, err := r.peek()
	if err != nil {
		return nil, err
	}
	if len(start) < size {
		return r.largeFrame(ctx, size)
	}
	first := r.start
	for size > 0 {
		r.start += size
		size = wholeFrameSize(r.buf[r.start:r.end])
	}
	return r.buf[first:r.start:r.start], nil
}

// wholeFrameSize returns the size of the frame at the start of data, or zero if it is not all there.
// A bad frame gives zero too. It is reported once the good ones before it have been dealt with.
func wholeFrameSize(data []byte) int {
	if len(data) >= protocol.PrefixBytes {
		if size, err := protocol.FrameSize(data); err == nil && size <= len(data) {
			return size
		}
	}
	return 0
}

// largeFrame reads the frame whose start fills the buffer. Since that much has really arrived, a
// false length alone takes nothing from the budget.
func (r *reader) largeFrame(ctx context.Context, size int) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, transferTimeout)
	defer cancel()
	if err := r.budget.Acquire(ctx, int64(size)); err != nil {
		return nil, err
	}
	r.borrowed = int64(size)
	frame := make([]byte, size)
	copied := copy(frame, r.buf[r.start:r.end])
	r.start = r.end
	_ = r.conn.SetReadDeadline(time.Now().Add(transferTimeout)) // If it fails, so does the read.
	_, err := io.ReadFull(r.conn, frame[copied:])
	return frame, err
}

// stream passes on, piece by piece, the frame whose size peek has returned.
func (r *reader) stream(size int, write func([]byte) error) error {
	for size > 0 {
		if err := r.need(1); err != nil {
			return err
		}
		piece := r.buf[r.start:min(r.end, r.start+size)]
		r.start += len(piece)
		size -= len(piece)
		if err := write(piece); err != nil {
			return err
		}
	}
	return nil
}

// await reads into an empty buffer.
func (r *reader) await() error {
	r.start, r.end = 0, 0
	if r.large != nil {
		if err := r.read(time.Now().Add(bufferLinger)); !errors.Is(err, os.ErrDeadlineExceeded) {
			return err
		}
		r.release()
	}
	var deadline time.Time
	if r.idle > 0 {
		deadline = time.Now().Add(r.idle)
	}
	return r.read(deadline)
}

// need reads until at least size bytes are buffered.
func (r *reader) need(size int) error {
	if r.end-r.start >= size {
		return nil
	}
	unread := r.buf[r.start:r.end]
	if r.large == nil && (size > len(r.buf) || r.end == len(r.buf)) {
		r.large, _ = largeBuffers.Get().(*[largeBufferBytes]byte)
		r.buf = r.large[:]
	}
	r.start, r.end = 0, copy(r.buf, unread)
	for deadline := time.Now().Add(transferTimeout); r.end < size; {
		if err := r.read(deadline); err != nil {
			return err
		}
	}
	return nil
}

func (r *reader) read(deadline time.Time) error {
	_ = r.conn.SetReadDeadline(deadline) // If it fails, so does the read.
	n, err := r.conn.Read(r.buf[r.end:])
	if r.end += n; n > 0 {
		return nil // TLS can give the last bytes together with the end. The next read reports that.
	}
	return err
}

func (r *reader) repay() {
	if r.borrowed > 0 {
		r.budget.Release(r.borrowed)
		r.borrowed = 0
	}
}

// release gives back what the reader has borrowed, and drops what it has buffered.
func (r *reader) release() {
	r.repay()
	if r.large != nil {
		largeBuffers.Put(r.large)
	}
	r.large, r.buf, r.start, r.end = nil, r.small[:], 0, 0
}
