package spill

import (
	"errors"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestValuesComeBackByKeyAndOnceWhateverTheMemory(t *testing.T) {
	for _, maxBytes := range []int{1, 1000, 1 << 30} {
		dir := t.TempDir()
		t.Setenv("TMPDIR", dir)
		random, sorter, want := rand.New(rand.NewPCG(1, 2)), New(maxBytes), map[string]string{}
		// With a file for each item, this makes runs of three levels.
		for range fanIn*fanIn + fanIn + 5 {
			n := random.IntN(800)
			key := strings.Repeat("\x00", n%3) + strconv.Itoa(n)
			want[key] = strings.Repeat(key, n%200)
			require.NoError(t, sorter.Add(key, want[key]))
			require.Less(t, sorter.heldBytes, maxBytes)
			require.Less(t, len(sorter.runs), 2*fanIn)
		}
		var keys []string
		require.NoError(t, sorter.Drain(func(key, value string) error {
			keys = append(keys, key)
			assert.Equal(t, want[key], value)
			return nil
		}))
		assert.Equal(t, slices.Sorted(maps.Keys(want)), keys)

		sorter.Close()
		left, err := os.ReadDir(dir)
		require.NoError(t, err)
		assert.Empty(t, left)
	}
}

func TestDrainStopsAtAFailure(t *testing.T) {
	for _, maxBytes := range []int{1, 1000} {
		sorter, failure, visits := New(maxBytes), errors.New("no more"), 0
		require.NoError(t, errors.Join(sorter.Add("a", ""), sorter.Add("b", "")))
		assert.Equal(t, failure, sorter.Drain(func(string, string) error { visits++; return failure }))
		assert.Equal(t, 1, visits)
		sorter.Close()
	}
}

func TestWithNoTemporaryFolderTheErrorSaysTheFix(t *testing.T) {
	t.Setenv("TMPDIR", filepath.Join(t.TempDir(), "missing"))
	assert.ErrorContains(t, New(1).Add("a", "b"), "set TMPDIR")
}
