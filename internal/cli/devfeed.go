package cli

import (
	"fmt"
	"io"
	"sync/atomic"
	"time"

	"github.com/delayd/delayd/internal/spelling"
	"github.com/delayd/delayd/message"
)

const (
	// feedLines bounds the deliveries that wait to be printed.
	feedLines        = 1 << 16
	feedExcerptBytes = 100
)

// feed prints the deliveries of "delayd dev". It drops lines rather than block, so that a slow or
// paused terminal makes no message late.
type feed struct {
	lines   chan string
	dropped atomic.Int64
}

func (f *feed) add(d *message.Delivery) {
	now := time.Now()
	var attempt string
	if d.Attempt > 1 {
		attempt = fmt.Sprintf(" (attempt %d)", d.Attempt)
	}
	line := fmt.Sprintf("%s  delivered %s to %s, %s late%s: %s\n", now.Format(clockLayout),
		safe(d.ID), d.Topic, lateness(now.Sub(d.DueAt)), attempt, excerpt(d.Body, feedExcerptBytes))
	select {
	case f.lines <- line:
	default:
		f.dropped.Add(1)
	}
}

func (f *feed) print(w io.Writer) {
	for line := range f.lines {
		fmt.Fprint(w, line)
		if len(f.lines) == 0 && f.dropped.Load() > 0 {
			fmt.Fprintf(w, "... and %d more, delivered faster than they could be printed\n", f.dropped.Swap(0))
		}
	}
}

func lateness(d time.Duration) string {
	if d < time.Second {
		return fmt.Sprintf("%dms", d.Milliseconds())
	}
	return spelling.Duration(d.Round(100 * time.Millisecond))
}
