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
	all := &connections{limit: connectionLimit, places: map[net.Conn]*list.Element{}}
	return &http.Server{
		Handler:        handler,
		ReadTimeout:    stepTimeout,         // heldBody extends it, step by step.
		WriteTimeout:   2 * transferTimeout, // pacedWriter shortens it.
		IdleTimeout:    idleTimeout,
		MaxHeaderBytes: maxHeaderBytes,
		ConnContext:    all.add,
		ConnState:      all.changed,
		ErrorLog:       log.New(&serverLog{logger: logger, handshakes: rate.Sometimes{Interval: time.Minute}}, "", 0),
	}
}

// serverLog takes net/http's complaints. Any stranger can cause a failed handshake, so few of those are logged.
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

// pace gives the deadlines of a transfer that ends by this time.
type pace time.Time

func newPace() pace { return pace(time.Now().Add(transferTimeout)) }

func (p pace) nextStep() time.Time {
	return time.Now().Add(min(stepTimeout, time.Until(time.Time(p))))
}

// pacedWriter gives up on a client that reads too slowly, whose answer would stay in memory.
type pacedWriter struct {
	http.ResponseWriter
	pace pace
	// leftBytes is what remains of the current step.
	leftBytes int
}

func (w *pacedWriter) Write(data []byte) (written int, err error) {
	for piece := range slices.Chunk(data, stepBytes) {
		if len(piece) > w.leftBytes {
			if w.pace == (pace{}) {
				w.pace = newPace()
			}
			w.leftBytes = stepBytes
			_ = http.NewResponseController(w.ResponseWriter).SetWriteDeadline(w.pace.nextStep()) // Without a connection, nothing blocks.
		}
		n, err := w.ResponseWriter.Write(piece)
		if written, w.leftBytes = written+n, w.leftBytes-n; err != nil {
			return written, err
		}
	}
	return written, nil
}

// Unwrap is for [http.ResponseController].
func (w *pacedWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }
