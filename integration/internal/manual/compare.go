package manual

import (
	"regexp"
	"strings"
)

// varying matches what differs from one run to the next: a time of day with milliseconds, a time
// that counts from now, lateness, and a delivery id.
var varying = regexp.MustCompile(`(\d{4}-\d\d-\d\d[ T])?\d\d:\d\d:\d\d\.\d{3}Z?` +
	`|\bin (\d[\d.]*[a-z]+)+|\b(\d[\d.]*[a-z]+)+ (ago|late)|\b[0-9A-F]{32}\b`)

// Shows reports whether the output that a page shows is the whole of what was printed. Spacing,
// blank lines, the time of the run and delivery ids may differ. In what is shown, "..." stands for
// any text within a line, and on a line of its own for any number of lines.
func Shows(shown, printed string) bool {
	var pattern strings.Builder
	for line := range strings.Lines(normalize(varying.ReplaceAllString(shown, "<varies>"))) {
		if line == "...\n" {
			pattern.WriteString(`(.*\n)*`)
		} else {
			pattern.WriteString(strings.ReplaceAll(regexp.QuoteMeta(line), `\.\.\.`, `.*`))
		}
	}
	return regexp.MustCompile(`^` + pattern.String() + `$`).MatchString(normalize(varying.ReplaceAllString(printed, "<varies>")))
}

// IsExcerpt reports whether a snippet's lines are consecutive lines of the source, apart from
// spacing and blank lines. A line "// ..." in the snippet stands for lines that are left out.
func IsExcerpt(snippet, source string) bool {
	rest := normalize(source)
	for part := range strings.SplitSeq(normalize(snippet), "// ...\n") {
		_, after, found := strings.Cut("\n"+rest, "\n"+part)
		if !found {
			return false
		}
		rest = after
	}
	return true
}

// normalize drops blank lines, and leaves one space between words and a newline after each line.
func normalize(text string) string {
	var lines strings.Builder
	for line := range strings.Lines(text) {
		if words := strings.Fields(line); len(words) > 0 {
			lines.WriteString(strings.Join(words, " ") + "\n")
		}
	}
	return lines.String()
}
