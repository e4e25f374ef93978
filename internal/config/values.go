package config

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
	target *T
	kind   string
	parse  func(string) (T, error)
	format func(T) string
}

func (v value[T]) Type() string   { return v.kind }
func (v value[T]) String() string { return v.format(*v.target) }

func (v value[T]) Set(text string) error {
	parsed, err := v.parse(text)
	if err == nil {
		*v.target = parsed
	}
	return err
}

// Text is a flag for a string that passes the check.
func Text(target *string, check func(string) error) pflag.Value {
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

// concurrency is a flag for a webhook's hard cap, or for "auto", which is stored as zero.
func concurrency(target *int) pflag.Value {
	parse := func(text string) (n int, err error) {
		if plain(text) != "auto" && Int(&n, 1, maxConcurrency).Set(text) != nil {
			err = fmt.Errorf("%.40q is neither auto nor a whole number from 1 to %d", text, maxConcurrency)
		}
		return n, err
	}
	format := func(n int) string {
		if n == 0 {
			return "auto"
		}
		return strconv.Itoa(n)
	}
	return value[int]{target, "int", parse, format}
}

// secrets is a flag for a list that is kept as one text, with commas. It can be repeated.
func secrets(target *string, check func(string) error) pflag.Value {
	var given []string
	parse := func(text string) (string, error) {
		given = append(given, text)
		joined := strings.Join(given, ",")
		return joined, check(joined)
	}
	return value[string]{target, listKind, parse, func(text string) string { return text }}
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

const listKind = "list"

// List is a flag for items that pass the check. It can be repeated, and takes
// commas between items, or semicolons as RocketMQ's own NAMESRV_ADDR has them.
func List(target *[]string, check func(string) error) pflag.Value {
	var given []string // apart from *target, which may start out with a default
	parse := func(text string) ([]string, error) {
		items, err := splitList(text, check)
		given = append(given, items...)
		return given, err
	}
	return value[[]string]{target, listKind, parse, joinList}
}

func splitList(text string, check func(string) error) ([]string, error) {
	var items []string
	for item := range strings.SplitSeq(strings.ReplaceAll(text, ";", ","), ",") {
		if item = strings.TrimSpace(item); item == "" {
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

// distinct is a list within a section, which has at least one item, and none twice.
func distinct(target *[]string, check func(string) error) pflag.Value {
	parse := func(text string) ([]string, error) { return splitDistinct(text, check) }
	return value[[]string]{target, listKind, parse, joinList}
}

func splitDistinct(text string, check func(string) error) ([]string, error) {
	seen := map[string]bool{}
	items, err := splitList(text, both(check, func(item string) error {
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
	return items, checkCount(len(items), maxItems)
}

// choice is one of a few words.
func choice[T comparable](target *T, meanings map[string]T) pflag.Value {
	words := slices.Sorted(maps.Keys(meanings))
	parse := func(text string) (T, error) {
		meaning, ok := meanings[plain(text)]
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

// selectors is a list of selectors' names.
func selectors(target *Selectors) pflag.Value {
	parse := func(text string) (Selectors, error) {
		names, err := splitDistinct(text, notEmpty)
		if err != nil {
			return Selectors{}, err
		}
		return ParseSelectors(names)
	}
	format := func(s Selectors) string {
		names := []string{s.KeyedName, s.UnkeyedName}
		if s.MachineRoom {
			names = append(names, machineRoomSelector)
		}
		return joinList(names)
	}
	return value[Selectors]{target, listKind, parse, format}
}
