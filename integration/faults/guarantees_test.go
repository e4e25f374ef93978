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

func TestTheGuaranteesNameTestsThatExistAndEveryPlantedBug(t *testing.T) {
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
	doc, err := fs.ReadFile(project, "docs/guarantees.md")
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
	for _, b := range bugs {
		listed := strings.Contains(strings.ToLower(string(doc)), b.name)
		assert.True(t, listed, "the bug %q is not listed", b.name)
	}
}
