package gateway

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/semaphore"

	"github.com/delayd/delayd/internal/rocketmq/protocol"
)

// feed returns a reader of a connection that gets the data, and then stays open and silent.
func feed(t *testing.T, budget *semaphore.Weighted, data []byte) *reader {
	near, far := net.Pipe()
	t.Cleanup(func() { _ = far.Close() })
	go func() { _, _ = far.Write(data) }()
	return newReader(near, idleTimeout, budget)
}

func TestASilentClientGivesUpItsMemoryAndThenItsConnection(t *testing.T) {
	large := plainSend(1, strings.Repeat("m", 1<<20))
	for name, c := range map[string]struct {
		data  []byte
		after time.Duration
	}{
		"between frames":    {response(1), idleTimeout},
		"in a prefix":       {large[:3], transferTimeout},
		"after a prefix":    {large[:protocol.PrefixBytes], transferTimeout},
		"in a large frame":  {large[:len(large)-1], transferTimeout},
		"after a large one": {large, bufferLinger + idleTimeout},
	} {
		synctest.Test(t, func(t *testing.T) {
			budget, began := semaphore.NewWeighted(protocol.MaxFrameBytes), time.Now()
			r := feed(t, budget, c.data)
			var err error
			for err == nil {
				_, err = r.frames(t.Context())
			}
			assert.ErrorIs(t, err, os.ErrDeadlineExceeded, name)
			assert.Equal(t, c.after, time.Since(began), name)
			assert.True(t, r.large == nil || c.after == transferTimeout, "%s: an idle connection keeps no large buffer", name)
			r.release()
			assert.True(t, budget.TryAcquire(protocol.MaxFrameBytes), name)
		})
	}
}

func TestLargeFramesWaitForTheNodesBudget(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		large := plainSend(1, strings.Repeat("m", 1<<20))
		budget := semaphore.NewWeighted(int64(len(large)))
		first, second := feed(t, budget, large), feed(t, budget, large)
		_, err := first.frames(t.Context())
		require.NoError(t, err)

		_, err = feed(t, budget, plainSend(2, "small")).frames(t.Context())
		require.NoError(t, err)
		_, err = second.frames(t.Context())
		require.ErrorIs(t, err, context.DeadlineExceeded)
		first.release()
		_, err = second.frames(t.Context())
		require.NoError(t, err)
	})
}

func TestAPeerThatDoesNotReadIsDisconnected(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		near, far := net.Pipe()
		require.ErrorIs(t, (&writer{conn: near}).write(response(1)), os.ErrDeadlineExceeded)
		_, err := far.Read(make([]byte, 1))
		assert.ErrorIs(t, err, io.EOF)
	})
}

// A choppedConn gives its data in pieces of one size.
type choppedConn struct {
	net.Conn
	data  io.Reader
	piece int
}

func (c choppedConn) Read(p []byte) (int, error)    { return c.data.Read(p[:min(len(p), c.piece)]) }
func (choppedConn) SetReadDeadline(time.Time) error { return nil }

// FuzzReader holds the reader to the frames that protocol reads from the same bytes. A frame of
// any size up to twice the large buffer comes first, so that the fuzzed ones meet every edge.
func FuzzReader(f *testing.F) {
	f.Add([]byte(slices.Concat(plainSend(1, "a"), response(2))), uint32(0), uint16(0))
	f.Add([]byte(append(plainSend(1, "a"), "PROXY TCP4 "...)), uint32(smallBufferBytes-12), uint16(65535))
	f.Add([]byte("\x00\xff\xff\x00\x00\x00\x00\x02{}"), uint32(largeBufferBytes), uint16(999))
	f.Fuzz(func(t *testing.T, data []byte, padding uint32, piece uint16) {
		data = append(rawFrame(0, "{}", strings.Repeat("m", int(padding%(2*largeBufferBytes)))), data...)
		var want []byte
		var wantErr error
		for in := bytes.NewReader(data); wantErr == nil; {
			var frame protocol.RawFrame
			frame, wantErr = protocol.ReadRawFrame(in)
			want = append(want, frame...)
		}

		r := newReader(choppedConn{data: bytes.NewReader(data), piece: int(piece) + 1}, 0, semaphore.NewWeighted(protocol.MaxFrameBytes))
		defer r.release()
		var got []byte
		frames, err := r.frames(t.Context())
		for ; err == nil; frames, err = r.frames(t.Context()) {
			for len(frames) > 0 {
				var frame protocol.RawFrame
				frame, frames = protocol.CutFrame(frames)
				frame.Envelope()
				got = append(got, frame...)
			}
		}
		require.True(t, bytes.Equal(want, got))
		require.Equal(t, errors.Is(wantErr, protocol.ErrBadFrame), errors.Is(err, protocol.ErrBadFrame), err)
	})
}
