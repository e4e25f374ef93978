// Package setting reads single settings from flags, DELAYD_* variables and a YAML file, in that
// order of precedence. A setting's parser is a [pflag.Value], whichever of them the text comes from.
// It checks the text at once, while an error can still name the flag, variable or line.
//
// Packages config and destination say which settings there are.
package setting

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/delayd/delayd/internal/spelling"
	"github.com/delayd/delayd/message"
)

// value is a flag's parser and printer. Its errors give the cause and the fix,
// and leave it to the caller to name the flag, variable or line.
type value[T any] struct {
	target   *T
	typeName string
	parse    func(string) (T, error)
	format   func(T) string
}

func (v value[T]) Type() string   { return v.typeName }
func (v value[T]) String() string { return v.format(*v.target) }

func (v value[T]) copyFrom(other pflag.Value) { *v.target = *other.(value[T]).target } //nolint:errcheck // It is the same key.

func (v value[T]) Set(text string) error {
	parsed, err := v.parse(text)
	if err == nil {
		*v.target = parsed
	}
	return err
}

// New is a flag with a parser and a printer of the caller's own.
func New[T any](target *T, typeName string, parse func(string) (T, error), format func(T) string) pflag.Value {
	return value[T]{target, typeName, parse, format}
}

// Text is a flag for a string that passes the check. With a nil check, any string does.
func Text(target *string, check func(string) error) pflag.Value {
	if check == nil {
		check = func(string) error { return nil }
	}
	parse := func(text string) (string, error) { return text, check(text) }
	return value[string]{target, "string", parse, func(text string) string { return text }}
}

// Int is a flag for a whole number in a range. Unlike pflag's own, it doesn't read 010 as 8.
func Int(target *int, least, most int) pflag.Value {
	parse := func(text string) (int, error) {
		n, err := strconv.Atoi(text)
		if err != nil || n < least || n > most {
			return 0, fmt.Errorf("%.40q is not a whole number from %d to %d", text, least, most)
		}
		return n, nil
	}
	return value[int]{target, "int", parse, strconv.Itoa}
}

// Duration is a flag for a duration in any form that the API takes.
func Duration(target *time.Duration, least time.Duration) pflag.Value {
	parse := func(text string) (time.Duration, error) {
		d, err := message.ParseDuration(text)
		if err != nil {
			return 0, err
		}
		if d < least {
			return 0, fmt.Errorf("%s is too short; the least is %s", text, spelling.Duration(least))
		}
		return d, nil
	}
	format := func(d time.Duration) string {
		if d == 0 {
			return "0" // which pflag's help knows for "no default"
		}
		return spelling.Duration(d)
	}
	return value[time.Duration]{target, "duration", parse, format}
}

// Time is a flag for an instant in any form that the API takes.
func Time(target *time.Time) pflag.Value {
	format := func(t time.Time) string {
		if t.IsZero() {
			return ""
		}
		return t.Format(time.RFC3339Nano)
	}
	return value[time.Time]{target, "time", message.ParseTime, format}
}

// ListType is the type name of a flag that the file may give as a YAML list.
const ListType = "list"

// List is a flag for items that pass the check. It can be repeated, and takes
// commas between items, or semicolons as RocketMQ's own NAMESRV_ADDR has them.
func List(target *[]string, check func(string) error) pflag.Value {
	var given []string // apart from *target, which may start out with a default
	parse := func(text string) ([]string, error) {
		items, err := splitList(text, check)
		given = append(given, items...)
		return given, err
	}
	return value[[]string]{target, ListType, parse, joinList}
}

func splitList(text string, check func(string) error) ([]string, error) {
	var items []string
	for item := range strings.SplitSeq(strings.ReplaceAll(text, ";", ","), ",") {
		item = strings.TrimSpace(item)
		if item == "" {
			continue
		}
		if err := check(item); err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	return items, nil
}

func joinList(items []string) string { return strings.Join(items, ",") }

// Distinct is a list within a section, which has at least one item, and none twice.
func Distinct(target *[]string, check func(string) error) pflag.Value {
	parse := func(text string) ([]string, error) { return SplitDistinct(text, check) }
	return value[[]string]{target, ListType, parse, joinList}
}

// SplitDistinct parses a list for [Distinct].
func SplitDistinct(text string, check func(string) error) ([]string, error) {
	seen := map[string]bool{}
	items, err := splitList(text, Both(check, func(item string) error {
		if seen[item] {
			return fmt.Errorf("%.80q is listed twice; keep one", item)
		}
		seen[item] = true
		return nil
	}))
	switch {
	case err != nil:
		return nil, err
	case items == nil:
		return nil, errors.New("the list is empty; give at least one item")
	}
	return items, CheckCount(len(items), MaxItems)
}

// Choice is a flag for one of a few words.
func Choice[T comparable](target *T, meanings map[string]T) pflag.Value {
	words := slices.Sorted(maps.Keys(meanings))
	parse := func(text string) (T, error) {
		meaning, ok := meanings[Normalize(text)]
		if !ok {
			return meaning, fmt.Errorf("%.40q is not a choice; use one of: %s", text, strings.Join(words, ", "))
		}
		return meaning, nil
	}
	format := func(meaning T) string {
		return words[slices.IndexFunc(words, func(word string) bool { return meanings[word] == meaning })]
	}
	return value[T]{target, "choice", parse, format}
}
