package faults_test

import (
	"io/fs"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheTestingPageNamesTestsThatExist(t *testing.T) {
	project := os.DirFS("../..")
	var code strings.Builder
	require.NoError(t, fs.WalkDir(project, ".", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".go") {
			return err
		}
		source, err := fs.ReadFile(project, path)
		code.Write(source)
		return err
	}))
	doc, err := fs.ReadFile(project, "docs/contributing/testing.md")
	require.NoError(t, err)

	for pattern, declaration := range map[string]string{
		"`((?:Test|Benchmark)\\w+)`": "func $1(",
		`\*(\w+ [^*\n]+)\*`:          `{"$1", `,
	} {
		name := regexp.MustCompile(pattern)
		mentions := name.FindAllString(string(doc), -1)
		require.NotEmpty(t, mentions)
		for _, mention := range mentions {
			declared := strings.Contains(code.String(), name.ReplaceAllString(mention, declaration))
			assert.True(t, declared, "there is no test %s", mention)
		}
	}
}

func TestTheTestingPageListsEveryPlantedBugUnderItsRule(t *testing.T) {
	doc, err := os.ReadFile("../../docs/contributing/testing.md")
	require.NoError(t, err)
	for _, b := range bugs {
		row := regexp.MustCompile(`(?im)^\| ` + regexp.QuoteMeta(string(b.breaks)) + ` \|.*` + regexp.QuoteMeta(b.name))
		assert.True(t, row.Match(doc), "the bug %q is not listed under the rule that %s", b.name, b.breaks)
	}
}
