package destination_test

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/destination"
)

func TestEveryKindRunsTheConformanceSuite(t *testing.T) {
	for _, kind := range destination.Kinds() {
		files, err := filepath.Glob(filepath.Join("..", "..", "dispatch", kind.Name, "*_test.go"))
		require.NoError(t, err)
		assert.True(t, slices.ContainsFunc(files, func(file string) bool {
			source, err := os.ReadFile(file)
			require.NoError(t, err)
			return bytes.Contains(source, []byte("destinationtest.Run"))
		}), "no test in dispatch/%s calls destinationtest.Run", kind.Name)
	}
}

func TestEveryKindIsComplete(t *testing.T) {
	var routeKeys []string
	for _, kind := range destination.Kinds() {
		assert.NotContains(t, []string{kind.Name, kind.Section, kind.Title, kind.Noun, kind.Example}, "", kind.Name)
		assert.False(t, kind.IsSet(), "%s is set with no flag given", kind.Name)
		assert.NotEmpty(t, kind.Survey(t.Context(), nil).Judge(nil), "%s has no check for doctor", kind.Name)

		flags := pflag.NewFlagSet("", pflag.ContinueOnError)
		kind.AddFlags(flags)
		assert.NotNil(t, flags.Lookup(kind.Name), "there is no flag --%s", kind.Name)
		assert.Equal(t, kind.Topics != nil, flags.Lookup(kind.Name+"-topics") != nil, "--%s-topics", kind.Name)
		address := kind.New().Keys()[0]
		assert.True(t, address.Required && address.Flag == kind.Name, "the first key of %s must be required, and be its main flag", kind.Name)
		assert.NotPanics(t, func() {
			new(destination.Flags).Entries([]destination.Entry{{Kind: kind, Settings: kind.New()}})
		}, "each key of %s needs a parser from package setting", kind.Name)
		for _, key := range kind.New().Keys() {
			assert.True(t, key.Flag == "" || flags.Lookup(key.Flag) != nil, "the key %s names --%s, which is no flag", key.Name, key.Flag)
		}
		if kind.RouteKeys != nil {
			for _, key := range kind.RouteKeys(new(destination.Route)) {
				assert.NotContains(t, routeKeys, key.Name, "two kinds have this key for routes")
				routeKeys = append(routeKeys, key.Name)
			}
		}
	}
}
