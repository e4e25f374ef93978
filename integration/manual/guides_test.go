package manual_test

import (
	"maps"
	"os"
	"path"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/integration/internal/manual"
)

// guides returns the pages of docs/guides, by their paths from the project's root.
func guides(t *testing.T) map[string]manual.Page {
	t.Helper()
	all := pages(t)
	maps.DeleteFunc(all, func(name string, _ manual.Page) bool { return path.Dir(name) != "docs/guides" })
	return all
}

// A misspelt language or mark would leave a block unchecked.
func TestEveryBlockOfAGuideIsOneThatIsChecked(t *testing.T) {
	allowedMarks := map[string][]string{
		"sh":   {"fails", "retry", "repo", "serves", "stops", "background", "skip"},
		"text": {"from"},
		"yaml": {"file"},
		"conf": {"file"},
		"go":   {"source"},
		"java": {"source"},
		"sql":  {"source"},
	}
	// The blocks that the runner skips need what the sandbox lacks, or another test covers them.
	skipReasons := []string{
		"docker",     // CI has no Docker engine.
		"packaging",  // integration/packaging runs these in a fresh clone.
		"redismodes", // integration/redismodes gives these rules to real sentinels.
		"kvrocks",    // integration/kvrocks_test.go starts Kvrocks with the page's settings.
		"maven",      // integration/relay_test.go runs the Java program against real brokers.
	}
	for name, page := range guides(t) {
		for _, block := range page.Blocks() {
			assert.Contains(t, allowedMarks, block.Language, "%s:%d", name, block.Line)
			for mark := range block.Marks {
				assert.Contains(t, allowedMarks[block.Language], mark, "%s:%d", name, block.Line)
			}
			if block.Has("skip") {
				assert.Contains(t, skipReasons, block.Marks["skip"], "%s:%d", name, block.Line)
			}
		}
	}
}

func TestTheGuidesCodeIsTakenFromExamples(t *testing.T) {
	for name, page := range guides(t) {
		for _, block := range page.Blocks() {
			if block.Language != "go" && block.Language != "java" && block.Language != "sql" {
				continue
			}
			file := block.Marks["source"]
			require.True(t, strings.HasPrefix(file, "examples/") || path.Base(file) == "example_test.go",
				"%s:%d needs source=FILE, with a file in examples/ or an example_test.go", name, block.Line)
			source, err := os.ReadFile(path.Join(root, file))
			require.NoError(t, err, "%s:%d", name, block.Line)
			assert.True(t, manual.IsExcerpt(block.Text, string(source)), "%s:%d is no longer an excerpt of %s", name, block.Line, file)
		}
	}
}
