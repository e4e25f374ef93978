package wire

import (
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/delayd/delayd/internal/spelling"
	"github.com/delayd/delayd/message"
)

// setter takes the value of one of an object's fields. Its error need not name the field.
type setter func(field string, value jsontext.Value) error

// decodeObject reads a request that is one object with the given fields.
func decodeObject(data []byte, fields []string, set setter) error {
	s := newScanner(data)
	defer s.release()
	refusal := readObject(s, fields, set)
	if err := s.finish(); err != nil {
		return err
	}
	return refusal
}

// readObject takes an object with the given fields, and returns its first fault.
// It reads to the object's end in any case, so that a batch can go on.
func readObject(s *scanner, fields []string, set setter) (refusal error) {
	if !s.enter('{') {
		return malformed("this must be a JSON object, with fields such as %s and %s", fields[0], fields[1])
	}
	var seen fieldSet
	for s.more() {
		name, value := s.value(), s.value()
		if refusal != nil || s.err != nil {
			continue
		}
		field, err := seen.add(name, fields)
		// Many serializers write null for a field that is not set. A body may be any JSON value.
		if err == nil && (value.Kind() != 'n' || field == "body") {
			err = blame(field, set(field, value))
		}
		refusal = err
	}
	return refusal
}

// readSoleField reads a whole request that is an object with just one field, whose value read takes
// from the scanner. advice completes the error for a request without the field.
func readSoleField(s *scanner, field, advice string, read func() error) (refusal error) {
	found := false
	for inObject := s.enter('{'); inObject && s.more(); found = true {
		switch name, _ := unquote(s.value()); {
		case string(name) != field:
			refusal = Unknown("field", string(name), []string{field})
		case found:
			refusal = Invalid(field, "it is given twice; keep one")
		default:
			refusal = read()
		}
		if refusal != nil && s.err == nil { // Otherwise the syntax error is the cause.
			return refusal
		}
	}
	if err := s.finish(); err != nil || found {
		return err
	}
	return Invalid(field, "it is missing; %s", advice)
}

// fieldSet has a bit for each field that was read, by its index.
type fieldSet uint32

// add returns the field with the name, unless it is unknown or was read before.
func (seen *fieldSet) add(quotedName jsontext.Value, fields []string) (string, error) {
	name, err := unquote(quotedName)
	if err != nil {
		return "", malformed("a field's name is not valid UTF-8; use the names in /openapi.json")
	}
	i := slices.IndexFunc(fields, func(field string) bool { return field == string(name) })
	if i < 0 {
		return "", Unknown("field", string(name), fields)
	}
	if *seen&(1<<i) != 0 {
		return "", Invalid(fields[i], "it is given twice; keep one")
	}
	*seen |= 1 << i
	return fields[i], nil
}

// blame turns err, unless it is nil, into a [*message.InvalidError] that names the field.
func blame(field string, err error) error {
	if err == nil {
		return nil
	}
	if invalid, ok := errors.AsType[*message.InvalidError](err); ok {
		return &message.InvalidError{Field: field, Detail: invalid.Detail, TooLarge: invalid.TooLarge}
	}
	return Invalid(field, "%v", err)
}

// invalidField returns the field that a [*message.InvalidError] names, or "" for any other error.
func invalidField(err error) string {
	if invalid, ok := errors.AsType[*message.InvalidError](err); ok {
		return invalid.Field
	}
	return ""
}

// Unknown refuses a name that is not among the known ones, and suggests the
// nearest. kind says what the name is: a "field", say.
func Unknown(kind, name string, known []string) error {
	// The name is the caller's text, and may end up on a terminal.
	const maxShownBytes = 64
	name = name[:min(len(name), maxShownBytes)]
	shown := strconv.Quote(name)
	if name != "" && shown[1:len(shown)-1] == name {
		shown = name
	}
	if len(known) == 0 {
		return Invalid(shown, "unknown %s; this call takes none", kind)
	}
	if near := nearest(strings.ToLower(name), known); near != "" {
		return Invalid(shown, "unknown %s; did you mean %s?", kind, near)
	}
	return Invalid(shown, "unknown %s; the known ones are %s", kind, strings.Join(known, ", "))
}

// nearest returns the known name that a typo or two would turn into name, if any.
func nearest(name string, known []string) (near string) {
	best := min(len(name)/2, 2) + 1
	for _, candidate := range known {
		if distance := spelling.Distance(name, candidate); distance < best {
			near, best = candidate, distance
		}
	}
	return near
}
