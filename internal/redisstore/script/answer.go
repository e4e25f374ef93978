package script

import (
	"fmt"
	"time"
)

// Code is how a script answers an op. Each script's header says what its codes mean.
type Code int64

// The values are those of core.lua.
const (
	Done Code = iota
	Changed
	Claimed
	Exists
	CancelledAhead
	Replaced
	Fenced
	Refused
	Limited
	Elsewhere
)

// Answer is a script's reply to one op: a code, and perhaps values. Read those with [Answer.Scan].
type Answer struct {
	Code Code
	// Texts and Numbers are the values of each type, in the script's order.
	Texts   []string
	Numbers []int64
	// Now is Redis's time as the script ran.
	Now time.Time
}

// Scan copies values into named fields, which are given in the order of the script's header. A *string,
// *int64, *int or *bool takes the next value of its type, and stays as it is if there is none. A
// *[]string or *[]int64 takes all that remain. Scan returns the rest, for answers that repeat a group:
//
//	for a.More() {
//		a = a.Scan(&topic, &dueMs)
//	}
func (a Answer) Scan(fields ...any) (rest Answer) {
	for _, field := range fields {
		switch field := field.(type) {
		case *string:
			*field = next(&a.Texts, *field)
		case *int64:
			*field = next(&a.Numbers, *field)
		case *int:
			*field = int(next(&a.Numbers, int64(*field)))
		case *bool:
			if len(a.Numbers) > 0 {
				*field = next(&a.Numbers, 0) != 0
			}
		case *[]string:
			*field, a.Texts = a.Texts, nil
		case *[]int64:
			*field, a.Numbers = a.Numbers, nil
		default:
			panic("script: Scan was given a field of a type that no answer has")
		}
	}
	return a
}

// More reports whether any value is left to scan.
func (a Answer) More() bool { return len(a.Texts)+len(a.Numbers) > 0 }

// next removes the first of the values and returns it, or returns orElse if there is none.
func next[T string | int64](values *[]T, orElse T) T {
	if len(*values) == 0 {
		return orElse
	}
	first := (*values)[0]
	*values = (*values)[1:]
	return first
}

// parseReply reads {now in µs, answer...}, where an answer is a code or {code, value...}.
func parseReply(reply []any, items int) ([]Answer, error) {
	if len(reply) != 1+items {
		return nil, fmt.Errorf("redis: a script gave %d answers to %d items", len(reply)-1, items)
	}
	micros, _ := reply[0].(int64)
	answers := make([]Answer, items)
	for i, item := range reply[1:] {
		a := &answers[i]
		a.Now = time.UnixMicro(micros)
		if values, ok := item.([]any); ok && len(values) > 0 {
			item = values[0]
			a.addValues(values[1:])
		}
		number, ok := item.(int64)
		if !ok {
			return nil, fmt.Errorf("redis: a script gave an answer of type %T", item)
		}
		a.Code = Code(number)
	}
	return answers, nil
}

func (a *Answer) addValues(values []any) {
	for _, value := range values {
		switch value := value.(type) {
		case string:
			a.Texts = append(a.Texts, value)
		case int64:
			a.Numbers = append(a.Numbers, value)
		}
	}
}
