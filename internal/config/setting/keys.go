package setting

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/pflag"
	"go.yaml.in/yaml/v3"

	"github.com/delayd/delayd/internal/spelling"
)

// Key is a key that a mapping of the YAML file may have. Either Value or Section reads its value.
type Key struct {
	Name    string
	Value   pflag.Value
	Section func(*yaml.Node) error

	Required bool
	// Secret keeps the value from being printed whole, and lets it be file:PATH or env:NAME.
	Secret bool

	// Usage, if set, is the help text of a flag for the key: see [AddFlags].
	Usage string
	// Flag, if set, names that flag, whose value is then the default for the file's entries that leave
	// the key out. An entry that has the key named by Unless gets no such default.
	Flag, Unless string
	// FlagValue is the flag's parser, if it accepts more than Value does.
	FlagValue pflag.Value
}

// AddFlags declares a flag for each key that has a Usage. It is named Flag, or else as the key is.
func AddFlags(flags *pflag.FlagSet, keys ...Key) {
	for _, k := range keys {
		if k.Usage == "" {
			continue
		}
		name := cmp.Or(k.Flag, k.Name)
		flags.Var(cmp.Or(k.FlagValue, k.Value), name, k.Usage)
		if k.Secret {
			MarkSecret(flags, name)
		}
	}
}

// Origin says where a mapping and its keys stand in the file, so that a later check can name the
// line. It is zero for what came from flags.
type Origin struct {
	Line  int
	given map[string]givenKey
}

type givenKey struct {
	text string
	line int
}

// Has reports whether the file gave the key.
func (o Origin) Has(key string) bool { return o.given[key].line > 0 }

// Text is the key's value as the file wrote it.
func (o Origin) Text(key string) string { return o.given[key].text }

// LineOf is the key's line, or the mapping's own if the key was left out.
func (o Origin) LineOf(key string) int { return cmp.Or(o.given[key].line, o.Line) }

// Fill sets target to the entry's values, and to those of the flags for what the entry left out.
// All three are the same keys, of different structs, and have parsers from this package.
func (o Origin) Fill(target, entry, flags []Key) {
	for i, k := range target {
		source := entry[i]
		if k.Flag != "" && !o.Has(k.Name) && !o.Has(k.Unless) {
			source = flags[i]
		}
		k.Value.(interface{ copyFrom(pflag.Value) }).copyFrom(source.Value) //nolint:errcheck // Every parser here has it.
	}
}

// Source names the key's place in the file at path.
func (o Origin) Source(path, key string) string {
	return fmt.Sprintf("%s, line %d", path, o.LineOf(key))
}

// LineError is a mistake in the file, and the line that it is on.
type LineError struct {
	line  int
	cause error
}

func (e LineError) Error() string { return fmt.Sprintf("line %d: %v", e.line, e.cause) }

// ErrorAt returns a [LineError].
func ErrorAt(line int, format string, args ...any) error {
	return LineError{line, fmt.Errorf(format, args...)}
}

// Blame puts a line and its key or name before err, unless err already has a line.
func Blame(line int, name string, err error) error {
	if _, placed := errors.AsType[LineError](err); placed || err == nil {
		return err
	}
	return ErrorAt(line, "%s: %w", name, err)
}

// ReadKeys reads the mapping of the entry that starts on line. It hands each value to its parser as
// the text that was written, so that YAML's types never turn 010 into 8, or "no" into false.
func ReadKeys(mapping *yaml.Node, line int, keys []Key) (Origin, error) {
	origin := Origin{line, map[string]givenKey{}}
	var names []string
	for _, k := range keys {
		names = append(names, k.Name)
	}
	if err := expect(mapping, yaml.MappingNode, "keys of its own, indented below it: "+strings.Join(names, ", ")); err != nil {
		return origin, err
	}
	for pair := range slices.Chunk(mapping.Content, 2) {
		written, node := pair[0], pair[1]
		name := Normalize(written.Value)
		i := slices.Index(names, name)
		if i < 0 {
			return origin, LineError{written.Line, unknownKey(mapping, written, node, names)}
		}
		if origin.Has(name) {
			return origin, repeated(written.Line, name, origin.LineOf(name))
		}
		text, err := keys[i].Read(node)
		if err != nil {
			return origin, Blame(written.Line, name, err)
		}
		origin.given[name] = givenKey{text, written.Line}
	}
	for _, k := range keys {
		if k.Required && !origin.Has(k.Name) {
			return origin, fmt.Errorf("the key %s is missing; add it", k.Name)
		}
	}
	return origin, nil
}

// Normalize spells a key or a fixed word as the code does. Users may write any case, and _ for -.
func Normalize(word string) string { return strings.ReplaceAll(strings.ToLower(word), "_", "-") }

// Read hands the node to the key's parser, and returns the value as it was written.
func (k Key) Read(node *yaml.Node) (text string, err error) {
	if k.Section != nil {
		return "", k.Section(node)
	}
	if text, err = valueText(node, k.Value.Type() == ListType); err != nil {
		return "", err
	}
	if k.Secret && isReference(text) {
		return text, nil // Env.ResolveKeys follows it, once the whole file has been read.
	}
	return text, ValueError(&pflag.Flag{Value: k.Value}, k.Value.Set(text))
}

// ReadNamed reads a mapping whose keys are names that the user chose, and so keep their case.
func ReadNamed(mapping *yaml.Node, limit int, check func(string) error, read func(name string, line int, node *yaml.Node) error) error {
	if err := expect(mapping, yaml.MappingNode, "entries of the form `NAME: ...`, indented below it, with no dash"); err != nil {
		return err
	}
	if err := CheckCount(len(mapping.Content)/2, limit); err != nil {
		return err
	}
	lines := map[string]int{}
	for pair := range slices.Chunk(mapping.Content, 2) {
		name, line := pair[0].Value, pair[0].Line
		if err := check(name); err != nil {
			return LineError{line, err}
		}
		if first, ok := lines[name]; ok {
			return repeated(line, name, first)
		}
		lines[name] = line
		if err := read(name, line, pair[1]); err != nil {
			return Blame(line, name, err)
		}
	}
	return nil
}

// ReadList reads a list of entries. noun and firstKey are for errors: "route", "topics".
func ReadList(list *yaml.Node, limit int, noun, firstKey string, read func(*yaml.Node) error) error {
	if err := expect(list, yaml.SequenceNode, fmt.Sprintf("a list; start each %s with `- %s: ...`", noun, firstKey)); err != nil {
		return err
	}
	if err := CheckCount(len(list.Content), limit); err != nil {
		return err
	}
	for i, node := range list.Content {
		if err := read(node); err != nil {
			return Blame(node.Line, fmt.Sprint(noun, " ", i+1), err)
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
	return ErrorAt(line, "%s is already set on line %d; keep one of them", name, first)
}

// FlagKeys returns a key for each flag, so that the file can set it.
func FlagKeys(flags *pflag.FlagSet) (keys []Key) {
	flags.VisitAll(func(flag *pflag.Flag) {
		_, secret := flag.Value.(*secretValue)
		keys = append(keys, Key{Name: flag.Name, Value: flag.Value, Secret: secret})
	})
	return keys
}

var keyShape = regexp.MustCompile(`^[\w .-]{1,40}$`)

// unknownKey suggests the key that was meant. It quotes only what looks like a key, since a
// mistyped line may hold a secret.
func unknownKey(mapping, written, value *yaml.Node, names []string) error {
	switch {
	case mapping.Style == yaml.FlowStyle && value.ShortTag() == "!!null":
		return errors.New("something within { } is not `key: value`; put a space after each colon, " +
			"a list in [ ], and a value that has a comma in quotes")
	case !keyShape.MatchString(written.Value):
		return errors.New("this is no key; write each setting as `key: value`, with a space after the colon")
	}
	if meant := ClosestName(strings.TrimPrefix(written.Value, envPrefix), names); meant != "" {
		return fmt.Errorf("unknown key %q; did you mean %s?", written.Value, meant)
	}
	return fmt.Errorf("unknown key %q; check its indent, or use one of: %s", written.Value, strings.Join(names, ", "))
}

// Closest returns the flag that a misspelt name most likely meant, or "".
func Closest(name string, flags *pflag.FlagSet) string {
	var names []string
	flags.VisitAll(func(flag *pflag.Flag) { names = append(names, flag.Name) })
	return ClosestName(name, names)
}

// ClosestName returns the known name that a misspelt one most likely meant, or "".
func ClosestName(name string, known []string) string {
	squash := strings.NewReplacer("-", "", "_", "", ".", "", " ", "").Replace
	name = squash(strings.ToLower(name))
	best, bestDistance := "", min(2, len(name)/3)+1
	for _, original := range known {
		candidate := squash(strings.ToLower(original))
		distance := spelling.Distance(name, candidate)
		if name == candidate+"url" || name == candidate+"addr" {
			distance = 1
		}
		if distance < bestDistance {
			best, bestDistance = original, distance
		}
	}
	return best
}
