package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"
	"unicode/utf8"

	"github.com/delayd/delayd/internal/spelling"
)

// printJSON writes one value that package wire has encoded.
func (a *app) printJSON(value []byte) error {
	_, err := a.Stdout.Write(append(value, '\n'))
	return err
}

// encodeJSON writes a value that has no form in the API, on one line.
func (a *app) encodeJSON(value any) error {
	encoder := json.NewEncoder(a.Stdout)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

func (a *app) printf(format string, args ...any) error {
	_, err := fmt.Fprintf(a.Stdout, format, args...)
	return err
}

// printAnswer ends a command that called a node. It returns the call's error, or else prints the
// answer: as the API's JSON with --json, and otherwise as text.
func printAnswer[T any](a *app, node *remote, answer *T, err error, asJSON func([]byte, *T) []byte, asText func(*T) error) error {
	switch {
	case err != nil:
		return err
	case node.json:
		return a.printJSON(asJSON(nil, answer))
	}
	return asText(answer)
}

// tabular is a result that can be shown as a table, and also marshals as JSON.
type tabular interface{ writeTo(table) }

func (a *app) printTabular(result tabular, asJSON bool) error {
	if asJSON {
		return a.encodeJSON(result)
	}
	t := newTable(a.Stdout)
	result.writeTo(t)
	return t.Flush()
}

// nextCursor follows the list in the JSON of a listing.
type nextCursor struct {
	Cursor string `json:"next_cursor,omitempty"`
}

// jsonList writes an object whose first member is a list too long to hold in memory. It writes
// nothing before the first item, so a failure before that leaves no unfinished JSON.
type jsonList struct {
	out     io.Writer
	name    string
	started bool
}

func (l *jsonList) add(item []byte) error {
	before := ","
	if !l.started {
		before, l.started = `{"`+l.name+`":[`, true
	}
	_, err := fmt.Fprintf(l.out, "%s%s", before, item)
	return err
}

// finish ends the list, and adds the fields of a struct as the object's other members.
func (l *jsonList) finish(rest any) error {
	members, err := json.Marshal(rest)
	if err == nil && !l.started {
		err = l.add(nil)
	}
	if err != nil {
		return err
	}
	end := "]"
	if len(members) > len("{}") {
		end = "],"
	}
	_, err = fmt.Fprintf(l.out, "%s%s\n", end, members[1:])
	return err
}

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
