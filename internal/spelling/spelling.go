// Package spelling formats text for people: durations, plurals, and users' text made safe for a
// terminal. It also has the edit distance behind "did you mean".
package spelling

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"
)

// Distance counts the insertions, deletions, replacements and swaps of
// neighbours that turn a into b.
func Distance(a, b string) int {
	// row[j] is the distance from a[:i] to b[:j]. Only the two rows before it are needed.
	var beforeLast, last []int
	for i := range len(a) + 1 {
		row := make([]int, len(b)+1)
		for j := range row {
			switch {
			case i == 0 || j == 0:
				row[j] = i + j
			case a[i-1] == b[j-1]:
				row[j] = last[j-1]
			case i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1]:
				row[j] = 1 + min(last[j], row[j-1], beforeLast[j-2])
			default:
				row[j] = 1 + min(last[j], row[j-1], last[j-1])
			}
		}
		beforeLast, last = last, row
	}
	return last[len(b)]
}

// Safe makes users' text fit for one line of a terminal. Any character that could move the cursor,
// reverse the text or be invisible is written as a Go escape.
func Safe(text string) string {
	var out strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		if strconv.IsGraphic(r) && (r != utf8.RuneError || size > 1) {
			out.WriteString(text[:size])
		} else {
			quoted := strconv.Quote(text[:size])
			out.WriteString(quoted[1 : len(quoted)-1])
		}
		text = text[size:]
	}
	return out.String()
}

var plainWord = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

// ShellWord quotes text for a command that is printed to be pasted.
func ShellWord(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(Safe(text), "'", `'\''`) + "'"
}

// Plural returns "1 line" or "2 lines". The noun must be one that takes an s.
func Plural(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// Duration writes a duration as people do, and as [message.ParseDuration]
// reads it: 10m and 7d, not 10m0s and 168h0m0s.
func Duration(d time.Duration) string {
	const day = 24 * time.Hour
	var text strings.Builder
	for _, unit := range []struct {
		size time.Duration
		name string
	}{{day, "d"}, {time.Hour, "h"}, {time.Minute, "m"}} {
		if d >= unit.size {
			fmt.Fprintf(&text, "%d%s", int64(d/unit.size), unit.name)
			d %= unit.size
		}
	}
	if d != 0 || text.Len() == 0 {
		text.WriteString(d.String())
	}
	return text.String()
}

// Roughly is [Duration], rounded to the precision that a person cares about.
func Roughly(d time.Duration) string {
	switch {
	case d >= time.Hour:
		d = d.Round(time.Minute)
	case d >= time.Second:
		d = d.Round(time.Second)
	default:
		d = d.Round(time.Millisecond)
	}
	return Duration(d)
}
