// Report writes the benchmark's results into the docs, and draws their chart.
package main

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/delayd/delayd/bench/internal/results"
)

// The files that the report writes, below docs. In the pages it replaces only the marked blocks.
var (
	pages = []string{"concepts/performance.md", "contributing/benchmarks.md"}
	chart = "concepts/performance.svg"
)

func main() {
	resultsPath := flag.String("results", "results.json", "the `file` to read")
	docs := flag.String("docs", "../docs", "the `folder` of the manual")
	flag.Parse()
	if err := run(*resultsPath, *docs); err != nil {
		fmt.Fprintln(os.Stderr, "report:", err)
		os.Exit(1)
	}
}

func run(resultsPath, docs string) error {
	file, err := results.Load(resultsPath)
	if err != nil {
		return err
	}
	if len(file.Series) == 0 {
		return nil
	}
	for _, name := range pages {
		path := filepath.Join(docs, name)
		page, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		filled, err := report{file}.fill(string(page))
		if err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
		if err := os.WriteFile(path, []byte(filled), 0o600); err != nil { //nolint:gosec // The user names the folder.
			return err
		}
	}
	return os.WriteFile(filepath.Join(docs, chart), []byte(report{file}.chart()), 0o600)
}

type report struct{ *results.File }

func (r report) series(part, subject string, metric results.Metric) results.Series {
	return r.Series[results.Key(part, subject, metric)]
}

// blocks returns the text for each marker's name.
func (r report) blocks() map[string]string {
	blocks := map[string]string{
		"targets": r.targetTable(), "cluster": r.cluster(), "sizing": r.sizing(), "settings": r.settings(), "machine": r.machine(),
	}
	for name, t := range tables {
		blocks[name] = r.table(t)
	}
	return blocks
}

const blockStart, blockEnd = "<!-- bench:", "<!-- /bench -->"

var block = regexp.MustCompile(`(?s)` + blockStart + `(\S*) -->(.*?)(` + blockEnd + `|$)`)

// fill replaces what stands between each pair of markers.
func (r report) fill(page string) (filled string, err error) {
	blocks := r.blocks()
	filled = block.ReplaceAllStringFunc(page, func(old string) string {
		match := block.FindStringSubmatch(old)
		name, text := match[1], blocks[match[1]]
		if text == "" {
			err = fmt.Errorf("no block is named %q: use one of %s", name, strings.Join(slices.Sorted(maps.Keys(blocks)), ", "))
		} else if match[3] == "" || strings.Contains(match[2], blockStart) {
			err = fmt.Errorf("the block %q has no end: put %s after it", name, blockEnd)
		}
		return blockStart + name + " -->\n\n" + text + "\n" + blockEnd
	})
	return filled, err
}

// markdown writes a table, whose first row is its heading.
func markdown(rows [][]string) string {
	var text strings.Builder
	for i, row := range rows {
		text.WriteString("| " + strings.Join(row, " | ") + " |\n")
		if i == 0 {
			text.WriteString(strings.Repeat("|---", len(row)) + "|\n")
		}
	}
	return text.String()
}
