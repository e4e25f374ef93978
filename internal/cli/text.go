package cli

import (
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"
	"unicode/utf8"

	"github.com/delayd/delayd/internal/spelling"
)

const (
	// timeLayout is a form that --at accepts, so a printed time can be pasted.
	timeLayout  = "2006-01-02 15:04:05.000Z07:00"
	clockLayout = "15:04:05.000"
)

// These are short names for what nearly every command uses.

func safe(text string) string          { return spelling.Safe(text) }
func shellWord(text string) string     { return spelling.ShellWord(text) }
func roughly(d time.Duration) string   { return spelling.Roughly(d) }
func plural(n int, noun string) string { return spelling.Plural(n, noun) }

// safeLines is [spelling.Safe] for text that keeps its line breaks.
func safeLines(text string) string {
	lines := strings.Split(strings.TrimSpace(text), "\n")
	for i, line := range lines {
		lines[i] = safe(strings.ReplaceAll(line, "\t", "  "))
	}
	return strings.Join(lines, "\n")
}

// excerpt returns the start of a body, of about maxBytes, escaped for a terminal.
func excerpt(body []byte, maxBytes int) string {
	switch {
	case len(body) == 0:
		return "(empty)"
	case len(body) <= maxBytes:
		return safe(string(body))
	}
	end := maxBytes
	for end > maxBytes-utf8.UTFMax && !utf8.RuneStart(body[end]) {
		end--
	}
	return fmt.Sprintf("%s... (%d bytes)", safe(string(body[:end])), len(body))
}

// relative returns "in 5m" or "5m ago", by this machine's clock, which need not agree with Redis's.
func relative(t, now time.Time) string {
	if t.After(now) {
		return "in " + roughly(t.Sub(now))
	}
	return roughly(now.Sub(t)) + " ago"
}

func formatTime(t, now time.Time) string {
	return fmt.Sprintf("%s (%s)", t.Local().Format(timeLayout), relative(t, now))
}

// table lines up columns of text, each escaped for a terminal.
type table struct{ *tabwriter.Writer }

func newTable(w io.Writer) table {
	return table{tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)}
}

func (t table) row(cells ...string) {
	safeCells := make([]string, len(cells))
	for i, cell := range cells {
		safeCells[i] = safe(cell)
	}
	fmt.Fprintln(t, strings.Join(safeCells, "\t"))
}

// field adds a name and its value, unless that is empty.
func (t table) field(name, value string) {
	if value != "" {
		t.row(name, value)
	}
}
