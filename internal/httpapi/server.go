package httpapi

import (
	"container/list"
	"log"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"strings"
	"time"

	"golang.org/x/time/rate"
)

// The limits on a client.
const (
	// A request or an answer must move by stepBytes in each stepTimeout.
	stepBytes   = 256 << 10
	stepTimeout = 10 * time.Second
	// transferTimeout carries the largest batch over a link of 5 Mbit/s.
	transferTimeout = time.Minute
	idleTimeout     = 2 * time.Minute
	maxHeaderBytes  = 16 << 10
)

// NewServer returns a server that bounds its connections, and drops slow clients.
func NewServer(handler http.Handler, logger *slog.Logger) *http.Server {
	return newServer(handler, logger, maxConnections)
}

func newServer(handler http.Handler, logger *slog.Logger, connectionLimit int) *http.Server {
	open := &connections{limit: connectionLimit, elements: map[net.Conn]*list.Element{}}
	return &http.Server{
		Handler:        handler,
		ReadTimeout:    stepTimeout,         // heldBody extends it, step by step.
		WriteTimeout:   2 * transferTimeout, // pacedWriter shortens it.
		IdleTimeout:    idleTimeout,
		MaxHeaderBytes: maxHeaderBytes,
		ConnContext:    open.add,
		ConnState:      open.changed,
		ErrorLog:       log.New(&serverLog{logger: logger, handshakes: rate.Sometimes{Interval: time.Minute}}, "", 0),
	}
}

// serverLog takes net/http's error log. Any stranger can cause a failed handshake, so few of those are logged.
type serverLog struct {
	logger     *slog.Logger
	handshakes rate.Sometimes
}

func (l *serverLog) Write(line []byte) (int, error) {
	if text := strings.TrimSpace(string(line)); strings.Contains(text, "TLS handshake error") {
		l.handshakes.Do(func() { l.logger.Warn("a TLS handshake failed; at most one a minute is logged", "error", text) })
	} else {
		l.logger.Warn("the HTTP server met an error", "error", text)
	}
	return len(line), nil
}

// transferDeadline is when a whole request or answer must have been transferred.
type transferDeadline time.Time

func newTransferDeadline() transferDeadline { return transferDeadline(time.Now().Add(transferTimeout)) }

// nextStep returns the deadline for the next stepBytes.
func (d transferDeadline) nextStep() time.Time {
	return time.Now().Add(min(stepTimeout, time.Until(time.Time(d))))
}

// pacedWriter gives up on a client that reads too slowly, whose answer would stay in memory.
type pacedWriter struct {
	http.ResponseWriter
	deadline transferDeadline
	// leftBytes is what remains of the current step.
	leftBytes int
}

func (w *pacedWriter) Write(data []byte) (written int, err error) {
	for piece := range slices.Chunk(data, stepBytes) {
		if len(piece) > w.leftBytes {
			if w.deadline == (transferDeadline{}) {
				w.deadline = newTransferDeadline()
			}
			w.leftBytes = stepBytes
			_ = http.NewResponseController(w.ResponseWriter).SetWriteDeadline(w.deadline.nextStep()) // It fails only without a real connection.
		}
		n, err := w.ResponseWriter.Write(piece)
		written, w.leftBytes = written+n, w.leftBytes-n
		if err != nil {
			return written, err
		}
	}
	return written, nil
}

// Unwrap is for [http.ResponseController].
func (w *pacedWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }
