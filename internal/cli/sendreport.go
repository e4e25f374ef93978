package cli

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/delayd/delayd/internal/httpapi/wire"
	"github.com/delayd/delayd/message"
)

// lineResult is what became of a line of "send --file". The values are those of the JSON output.
type lineResult string

const (
	accepted  lineResult = "accepted"
	duplicate lineResult = "duplicate"
	refused   lineResult = "refused"  // by the line's own fault
	unknown   lineResult = "unknown"  // it may have been stored
	notSent   lineResult = "not_sent" // it was not stored, but may be sent again as it is
)

func lineResultOf(result *message.Result) lineResult {
	_, invalid := errors.AsType[*message.InvalidError](result.Err)
	switch {
	case result.Err == nil && result.Duplicate:
		return duplicate
	case result.Err == nil:
		return accepted
	case maybeApplied(result.Err):
		return unknown
	case invalid || errors.Is(result.Err, message.ErrConflict) || isMalformed(result.Err):
		return refused
	}
	return notSent
}

// fileReport tells what became of a file's lines. It keeps the numbers only of lines that are
// unknown or not sent. Those end the run, so they all come from one batch.
type fileReport struct {
	app      *app
	out      *bufio.Writer
	results  *jsonList // nil without --json
	lastLine int
	// conflicts counts the refused lines whose ids belong to other messages.
	conflicts    int
	anyMalformed bool
	summary      fileSummary
}

type fileSummary struct {
	Accepted   int   `json:"accepted"`
	Duplicates int   `json:"duplicates"`
	Refused    int   `json:"refused"`
	Unknown    []int `json:"unknown_lines,omitempty"`
	NotSent    []int `json:"not_sent_lines,omitempty"`
	// UnreadFrom, unless zero, is the first line of the rest, of which nothing was sent.
	UnreadFrom int `json:"not_sent_from_line,omitempty"`
}

func newFileReport(a *app, asJSON bool) *fileReport {
	r := &fileReport{app: a, out: bufio.NewWriter(a.Stdout)}
	if asJSON {
		r.results = &jsonList{out: r.out, name: "results"}
	}
	return r
}

// add counts a batch, and returns the first failure that is no line's fault.
func (r *fileReport) add(batch []entry, results []message.Result) (failure error) {
	for i := range results {
		result, line := &results[i], batch[i].line
		r.lastLine = line
		kind := lineResultOf(result)
		switch kind {
		case accepted:
			r.summary.Accepted++
		case duplicate:
			r.summary.Duplicates++
		case refused:
			r.summary.Refused++
			if errors.Is(result.Err, message.ErrConflict) {
				r.conflicts++
			}
			r.anyMalformed = r.anyMalformed || isMalformed(result.Err)
			r.app.hint("line %d: %s", line, safe(result.Err.Error()))
		case unknown:
			r.summary.Unknown, failure = append(r.summary.Unknown, line), cmp.Or(failure, result.Err)
		case notSent:
			r.summary.NotSent, failure = append(r.summary.NotSent, line), cmp.Or(failure, result.Err)
		}
		if r.results != nil {
			_ = r.results.add(resultJSON(line, kind, result)) // out keeps its error for Flush
		}
	}
	return cmp.Or(failure, r.out.Flush())
}

// resultJSON is the API's result, with the line and its lineResult in front.
func resultJSON(line int, kind lineResult, result *message.Result) []byte {
	start := fmt.Appendf(nil, `{"line":%d,"outcome":%q,`, line, kind)
	if kind == unknown || kind == notSent {
		// The line has no final result. The id is what finds the message, or repeats it safely.
		id, _ := json.Marshal(result.ID) // a string always marshals
		return fmt.Appendf(start, `"id":%s}`, id)
	}
	return append(start, wire.AppendResult(nil, result)[1:]...)
}

// finish prints the summary, and returns the command's error.
func (r *fileReport) finish(readAll bool, failure error) error {
	if !readAll {
		r.summary.UnreadFrom = r.lastLine + 1
	}
	var err error
	if r.results != nil {
		err = r.results.finish(r.summary)
	} else {
		_, err = r.out.WriteString(r.summary.String())
	}
	if err := cmp.Or(failure, err, r.out.Flush()); err != nil {
		return err
	}
	if r.summary.Refused == 0 {
		return nil
	}
	err = fmt.Errorf("%s refused; correct and send only those, since a line with no id would be sent twice", plural(r.summary.Refused, "line"))
	if r.anyMalformed {
		err = fmt.Errorf("%w\n%s", err, jsonLinesAdvice)
	}
	if r.conflicts > 0 {
		err = fmt.Errorf("%w\n%s in conflict: a waiting message has the id with another time or content, and stays as it was\n%s",
			err, plural(r.conflicts, "line"), conflictAdvice)
	}
	return err
}

func (s fileSummary) String() string {
	text := fmt.Sprintf("%d accepted, %s, %d refused\n", s.Accepted, plural(s.Duplicates, "duplicate"), s.Refused)
	if len(s.Unknown) > 0 {
		text += fmt.Sprintf("unknown: %s (they may be scheduled; sending one again is safe if it has an id)\n", lineRanges(s.Unknown, 0))
	}
	if len(s.NotSent) > 0 || s.UnreadFrom > 0 {
		text += fmt.Sprintf("not sent: %s\n", lineRanges(s.NotSent, s.UnreadFrom))
	}
	return text
}

// lineRanges writes ascending numbers as "lines 3, 5-9, 12 to the end", where 12 is restFrom, if set.
func lineRanges(lines []int, restFrom int) string {
	if len(lines) == 1 && restFrom == 0 {
		return "line " + strconv.Itoa(lines[0])
	}
	for len(lines) > 0 && lines[len(lines)-1] == restFrom-1 {
		lines, restFrom = lines[:len(lines)-1], restFrom-1
	}
	var ranges []string
	for len(lines) > 0 {
		n := 1
		for n < len(lines) && lines[n] == lines[0]+n {
			n++
		}
		text := strconv.Itoa(lines[0])
		if n > 1 {
			text += "-" + strconv.Itoa(lines[n-1])
		}
		ranges, lines = append(ranges, text), lines[n:]
	}
	if restFrom > 0 {
		ranges = append(ranges, fmt.Sprintf("%d to the end", restFrom))
	}
	return "lines " + strings.Join(ranges, ", ")
}
