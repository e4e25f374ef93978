// Package manual reads the project's Markdown pages and runs their commands, for the tests that
// hold them to what they say.
//
// # Writing a guide
//
// The tests in integration/manual follow each page of docs/guides as a reader would. They run its
// sh blocks in order, in an empty folder, with delayd on the PATH and the default ports free. Each
// block has a shell of its own, and must succeed. A text block after it is what it must print:
// see [Shows]. A yaml block must be a whole config file that delayd accepts.
//
// Words after a block's language, which Markdown doesn't display, say more:
//
//	sh fails          The commands must end with an error.
//	sh retry          Run them again until they print what the page shows.
//	sh repo           Run them in the root of the repository.
//	sh serves=7480    Leave them running, and go on once the port is open. This first stops
//	                  an earlier block that serves the same port.
//	sh stops=7480     First stop the block that serves the port.
//	sh background     Leave them running, and go on once they have printed what the page shows.
//	sh skip=docker    Don't run them. The value names what they need, or the test that runs them.
//	text from=7480    The block that serves the port must print this, and nothing else, from
//	                  when the last sh block began.
//	yaml file=a.yaml  Save the block under this name. Any language can have this.
//	go source=a/b.go  The block is an excerpt of this file: see [IsExcerpt]. Code in any
//	                  programming language must have this.
package manual

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// A Page is the text of a Markdown file, or of a part of one.
type Page string

// A Block is a fenced code block.
type Block struct {
	Line     int // of its opening fence
	Language string
	// Marks are the words after the language. One with no "=" has an empty value.
	Marks map[string]string
	Text  string
}

// Has reports whether the block has the mark.
func (b Block) Has(mark string) bool {
	_, found := b.Marks[mark]
	return found
}

var codeBlock = regexp.MustCompile("(?ms)^ *```(?P<language>\\w*)(?P<marks>[^\n]*)\n(?P<text>.*?)^ *```$")

// Read returns the page in a file.
func Read(tb testing.TB, path string) Page {
	tb.Helper()
	text, err := os.ReadFile(path)
	require.NoError(tb, err)
	return Page(text)
}

// Section returns what lies between a heading, such as "## Build archives", and the next one of
// the second level.
func (p Page) Section(tb testing.TB, title string) Page {
	tb.Helper()
	_, rest, found := strings.Cut("\n"+string(p), "\n"+title+"\n")
	require.True(tb, found, "the page has no heading %q", title)
	section, _, _ := strings.Cut(rest, "\n## ")
	return Page(section)
}

// Blocks returns the page's code blocks in order.
func (p Page) Blocks() (blocks []Block) {
	page := string(p)
	for _, match := range codeBlock.FindAllStringSubmatchIndex(page, -1) {
		part := func(name string) string { return string(codeBlock.ExpandString(nil, "$"+name, page, match)) }
		marks := map[string]string{}
		for word := range strings.FieldsSeq(part("marks")) {
			name, value, _ := strings.Cut(word, "=")
			marks[name] = value
		}
		line := 1 + strings.Count(page[:match[0]], "\n")
		blocks = append(blocks, Block{Line: line, Language: part("language"), Marks: marks, Text: part("text")})
	}
	return blocks
}

// Scripts returns the text of the sh blocks.
func (p Page) Scripts() (scripts []string) {
	for _, block := range p.Blocks() {
		if block.Language == "sh" {
			scripts = append(scripts, block.Text)
		}
	}
	return scripts
}

// Prose returns the page without its code blocks.
func (p Page) Prose() string { return codeBlock.ReplaceAllString(string(p), "") }
