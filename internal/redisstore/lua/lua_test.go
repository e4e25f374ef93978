package lua

import (
	"io/fs"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	gopherlua "github.com/yuin/gopher-lua"
)

// undefinedNames returns the globals that a script touches and Redis doesn't provide.
// Redis would object to one only when its line runs.
func undefinedNames(t *testing.T, source string) (names []string) {
	t.Helper()
	provided := []string{"KEYS", "ARGV", "redis", "ipairs", "math", "pairs", "string", "table", "tonumber", "type", "unpack"}
	state := gopherlua.NewState()
	defer state.Close()
	main, err := state.LoadString(source)
	require.NoError(t, err)
	for functions := []*gopherlua.FunctionProto{main.Proto}; len(functions) > 0; {
		function := functions[0]
		functions = append(functions[1:], function.FunctionPrototypes...)
		for _, instruction := range function.Code {
			// An instruction has its operation in the top 6 bits, and a constant's index in the low 18.
			if operation := int(instruction >> 26); operation == gopherlua.OP_GETGLOBAL || operation == gopherlua.OP_SETGLOBAL {
				if name := function.Constants[instruction&(1<<18-1)].String(); !slices.Contains(provided, name) {
					names = append(names, name)
				}
			}
		}
	}
	return names
}

func TestEachScriptHasTheLibrariesThatItNeedsAndNoOther(t *testing.T) {
	t.Parallel()
	top, err := fs.Glob(files, "*.lua")
	require.NoError(t, err)
	below, err := fs.Glob(files, "*/*.lua")
	require.NoError(t, err)
	require.NotEmpty(t, top)
	for _, file := range slices.Concat(top, below) {
		if path.Dir(file) == "lib" {
			continue
		}
		name := strings.TrimSuffix(file, ".lua")
		assert.Empty(t, undefinedNames(t, Source(name, true)), "%s, on Kvrocks", name)
		libraries := librariesOf(name, false)
		assert.Empty(t, undefinedNames(t, join(libraries, name)), name)
		for i := 1; i < len(libraries); i++ {
			without := slices.Delete(slices.Clone(libraries), i, i+1)
			assert.NotEmpty(t, undefinedNames(t, join(without, name)), "%s has no use for %s", name, libraries[i])
		}
	}
}
