package config

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/pflag"
	"go.yaml.in/yaml/v3"
)

// key is one that a mapping of the file may have. It has a value or a section.
type key struct {
	name    string
	value   pflag.Value
	section func(*yaml.Node) error

	required, secret bool
	// flat is the setting that gives its default, if one does.
	flat string
}

// setting is a key as the file gave it.
type setting struct {
	text string
	line int
}

// lineError is a fault and the line that it is on.
type lineError struct {
	line  int
	cause error
}

func (e lineError) Error() string { return fmt.Sprintf("line %d: %v", e.line, e.cause) }

func errorAt(line int, format string, args ...any) error {
	return lineError{line, fmt.Errorf(format, args...)}
}

// under blames a key or a name for err, unless a line within it has been blamed.
func under(line int, name string, err error) error {
	if _, placed := errors.AsType[lineError](err); placed || err == nil {
		return err
	}
	return errorAt(line, "%s: %w", name, err)
}

// readKeys hands each value of a mapping to its key's parser as the text that was written,
// so that YAML's own types never turn the namespace 010 into 8, or "no" into false.
func readKeys(mapping *yaml.Node, keys []key) (map[string]setting, error) {
	if err := expect(mapping, yaml.MappingNode, "keys of its own, indented below it: "+strings.Join(keyNames(keys), ", ")); err != nil {
		return nil, err
	}
	given := map[string]setting{}
	for pair := range slices.Chunk(mapping.Content, 2) {
		written, node := pair[0], pair[1]
		i := slices.Index(keyNames(keys), plain(written.Value))
		if i < 0 {
			return nil, lineError{written.Line, unknownKey(mapping, written, node, keys)}
		}
		if first, ok := given[keys[i].name]; ok {
			return nil, repeated(written.Line, keys[i].name, first.line)
		}
		text, err := keys[i].read(node)
		if err != nil {
			return nil, under(written.Line, keys[i].name, err)
		}
		given[keys[i].name] = setting{text, written.Line}
	}
	for _, k := range keys {
		if _, ok := given[k.name]; k.required && !ok {
			return nil, fmt.Errorf("the key %s is missing; add it", k.name)
		}
	}
	return given, nil
}

// plain is the one spelling of a key or of a fixed word, which may be in any case and have _ for -.
func plain(word string) string { return strings.ReplaceAll(strings.ToLower(word), "_", "-") }

func (k key) read(node *yaml.Node) (text string, err error) {
	if k.section != nil {
		return "", k.section(node)
	}
	if text, err = valueText(node, k.value.Type() == listKind); err != nil {
		return "", err
	}
	if k.secret && isReference(text) {
		return text, nil // It is followed once the whole file has been read.
	}
	return text, valueError(k.value, k.value.Set(text))
}

// readNamed reads a mapping whose keys are names that the user chose, and so keep their case.
func readNamed(mapping *yaml.Node, limit int, check func(string) error, read func(name string, line int, node *yaml.Node) error) error {
	if err := expect(mapping, yaml.MappingNode, "entries of the form `NAME: ...`, indented below it, with no dash"); err != nil {
		return err
	}
	if err := checkCount(len(mapping.Content)/2, limit); err != nil {
		return err
	}
	lines := map[string]int{}
	for pair := range slices.Chunk(mapping.Content, 2) {
		name, line := pair[0].Value, pair[0].Line
		if err := check(name); err != nil {
			return lineError{line, err}
		}
		if first, ok := lines[name]; ok {
			return repeated(line, name, first)
		}
		lines[name] = line
		if err := read(name, line, pair[1]); err != nil {
			return under(line, name, err)
		}
	}
	return nil
}

// readList reads a list of entries of one kind.
func readList(list *yaml.Node, limit int, kind, firstKey string, read func(*yaml.Node) error) error {
	if err := expect(list, yaml.SequenceNode, fmt.Sprintf("a list; start each %s with `- %s: ...`", kind, firstKey)); err != nil {
		return err
	}
	if err := checkCount(len(list.Content), limit); err != nil {
		return err
	}
	for i, node := range list.Content {
		if err := read(node); err != nil {
			return under(node.Line, fmt.Sprint(kind, " ", i+1), err)
		}
	}
	return nil
}

func expect(node *yaml.Node, kind yaml.Kind, what string) error {
	switch {
	case node.Kind == yaml.AliasNode || node.Anchor != "":
		return errors.New("YAML's anchors and aliases are not read; write it out in full")
	case node.Kind != kind:
		return errors.New("it takes " + what)
	}
	return nil
}

func repeated(line int, name string, first int) error {
	return errorAt(line, "%s is already set on line %d; keep one of them", name, first)
}

func keyNames(keys []key) []string {
	names := make([]string, len(keys))
	for i, k := range keys {
		names[i] = k.name
	}
	return names
}

var keyShape = regexp.MustCompile(`^[\w .-]{1,40}$`)

// unknownKey doesn't quote what may be a mistyped line with a secret in it.
func unknownKey(mapping, written, value *yaml.Node, keys []key) error {
	names := keyNames(keys)
	switch {
	case mapping.Style == yaml.FlowStyle && value.ShortTag() == "!!null":
		return errors.New("something within { } is not `key: value`; put a space after each colon, " +
			"a list in [ ], and a value that has a comma in quotes")
	case !keyShape.MatchString(written.Value):
		return errors.New("this is no key; write each setting as `key: value`, with a space after the colon")
	}
	if meant := closest(strings.TrimPrefix(written.Value, envPrefix), names); meant != "" {
		return fmt.Errorf("unknown key %q; did you mean %s?", written.Value, meant)
	}
	return fmt.Errorf("unknown key %q; check its indent, or use one of: %s", written.Value, strings.Join(names, ", "))
}
