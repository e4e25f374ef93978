package cli

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/delayd/delayd/internal/cli/loadtest"
	"github.com/delayd/delayd/internal/spelling"
)

func (a *app) printBenchReport(r *loadtest.Report, asJSON bool) error {
	if r.AcceptedLate > 0 {
		defer a.hint("%d of the messages were accepted after their due time, so their lateness includes the wait to be submitted.\n"+
			"To measure delivery alone, raise --delay, --batch or --callers.", r.AcceptedLate)
	}
	if asJSON {
		return a.encodeJSON(r)
	}
	t := newTable(a.Stdout)
	t.row("accepted", fmt.Sprintf("%d of %d, at %.0f a second", r.Accepted, r.Messages, r.AcceptedPerSecond))
	t.row("arrived", fmt.Sprintf("%d, at %.0f a second", r.Arrived, r.ArrivedPerSecond))
	t.row("early", strconv.Itoa(r.Early))
	if r.Complete {
		t.row("missing", strconv.Itoa(r.Missing))
	}
	t.row("repeated", strconv.Itoa(r.Repeated))
	if r.Cancelled > 0 {
		t.row("cancelled", strconv.Itoa(r.Cancelled))
	}
	if l := r.Lateness; l != nil {
		t.row("lateness", fmt.Sprintf("min %s, p50 %s, p90 %s, p99 %s, p99.9 %s, max %s",
			milliseconds(l.Min), milliseconds(l.P50), milliseconds(l.P90), milliseconds(l.P99), milliseconds(l.P999), milliseconds(l.Max)))
		t.row("", fmt.Sprintf("from the due time by Redis's clock to the arrival here, give or take %s", milliseconds(max(r.ClockErrorMs, 0.1))))
		t.row()
		t.row("LATE BY", "MESSAGES", "SO FAR")
		addHistogram(t, r.Histogram, r.Arrived)
	}
	return t.Flush()
}

func addHistogram(t table, buckets []loadtest.Bucket, total int) {
	const width = 40
	sum := 0
	for _, b := range buckets {
		sum += b.Count
		// The percentage is rounded down and the bar up, so that neither hides a few stragglers.
		t.row("<= "+spelling.Duration(time.Duration(b.UpToMs)*time.Millisecond), strconv.Itoa(b.Count),
			fmt.Sprintf("%6.2f%%", float64(int64(sum)*10_000/int64(total))/100), strings.Repeat("#", (b.Count*width+total-1)/total))
	}
}

func milliseconds(ms float64) string {
	if ms >= 1000 {
		return fmt.Sprintf("%.2fs", ms/1000)
	}
	return fmt.Sprintf("%.1fms", ms)
}
