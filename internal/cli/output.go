package cli

import (
	"encoding/json"
	"fmt"
	"io"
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
