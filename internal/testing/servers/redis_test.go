//go:build integration

package servers

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestARedisComesBackWithItsDataOrWithout(t *testing.T) {
	r := Redis(t, "--appendonly", "yes")
	require.NoError(t, r.Admin.Set(t.Context(), "key", "value", 0).Err())

	r.Kill()
	r.Start(t)
	assert.Equal(t, "value", r.Admin.Get(t.Context(), "key").Val())

	r.Kill()
	r.StartEmpty(t)
	keys, err := r.Admin.DBSize(t.Context()).Result()
	require.NoError(t, err)
	assert.Zero(t, keys)
}

func TestAMissingReleaseIsNamedWithItsCommand(t *testing.T) {
	t.Setenv("XDG_CACHE_HOME", t.TempDir())

	_, err := Valkey.tool()

	require.ErrorContains(t, err, "--channel conda-forge valkey-server==")
}
