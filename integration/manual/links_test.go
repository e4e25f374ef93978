package manual_test

import (
	"fmt"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/integration/internal/manual"
)

const root = "../.."

// pages returns the project's Markdown files, by their paths from its root.
func pages(t *testing.T) map[string]manual.Page {
	t.Helper()
	all := map[string]manual.Page{}
	for _, folder := range []string{".", "docs", "docs/*", "bench", "deploy", "examples/*"} {
		files, err := filepath.Glob(path.Join(root, folder, "*.md"))
		require.NoError(t, err)
		for _, file := range files {
			all[strings.TrimPrefix(filepath.ToSlash(file), root+"/")] = manual.Read(t, file)
		}
	}
	require.Contains(t, all, "docs/guides/timeouts.md")
	return all
}

var (
	codeSpan    = regexp.MustCompile("`([^`]+)`")
	link        = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	heading     = regexp.MustCompile(`(?m)^#+ (.+)$`)
	punctuation = regexp.MustCompile(`[^\pL\pN _-]`)
)

// anchors returns the names that GitHub gives a page's headings.
func anchors(page manual.Page) (names []string) {
	seen := map[string]int{}
	for _, match := range heading.FindAllStringSubmatch(page.Prose(), -1) {
		name := strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-")
		if seen[name]++; seen[name] > 1 {
			name = fmt.Sprint(name, "-", seen[name]-1)
		}
		names = append(names, name)
	}
	return names
}

func TestEveryRelativeLinkLeadsSomewhere(t *testing.T) {
	all := pages(t)
	for name, page := range all {
		for _, match := range link.FindAllStringSubmatch(codeSpan.ReplaceAllString(page.Prose(), ""), -1) {
			if strings.Contains(match[1], "://") {
				continue
			}
			file, anchor, hasAnchor := strings.Cut(match[1], "#")
			target := name
			if file != "" {
				target = path.Join(path.Dir(name), file)
			}
			if _, err := os.Stat(path.Join(root, target)); assert.NoError(t, err, "%s links to %s", name, match[1]) && hasAnchor {
				assert.Contains(t, anchors(all[target]), anchor, "%s links to %s", name, match[1])
			}
		}
	}
}
