package gateway

import (
	"net"
	"sync"
	"time"
)

// A writer lets several goroutines write frames to one connection. A write that fails closes the
// connection, since part of a frame may have gone. Its reader then ends all that belongs to it.
type writer struct {
	conn net.Conn

	mu    sync.Mutex
	ended bool
}

// write writes whole frames.
func (w *writer) write(frames []byte) error {
	if len(frames) == 0 {
		return nil
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.writeLocked(frames)
}

// copyFrame passes on one frame of the given size from r, without holding all of it.
func (w *writer) copyFrame(r *reader, size int) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return r.stream(size, w.writeLocked)
}

func (w *writer) writeLocked(data []byte) error {
	if w.ended {
		return nil
	}
	_ = w.conn.SetWriteDeadline(time.Now().Add(transferTimeout)) // If it fails, so does the write.
	_, err := w.conn.Write(data)
	if err != nil {
		abort(w.conn)
	}
	return err
}

// end waits for the frame that is being written, and drops whatever is written later.
func (w *writer) end() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.ended = true
}

// abort closes a connection at once. Closing a TLS connection would first try to write to it.
func abort(conn net.Conn) {
	if secured, ok := conn.(interface{ NetConn() net.Conn }); ok {
		conn = secured.NetConn()
	}
	_ = conn.Close()
}
