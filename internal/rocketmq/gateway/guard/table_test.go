package guard

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAFullTableMakesRoomOnlyByForgettingWhatIsIdle(t *testing.T) {
	var forgotten []string
	rows, start := newTable[string](2, func(value string) { forgotten = append(forgotten, value) }), time.Now()
	use := func(key string, after time.Duration) error {
		_, err := rows.use(key, start.Add(after), func() string { return key })
		return err
	}
	require.NoError(t, use("idle", 0))
	require.NoError(t, use("busy", 0))
	require.ErrorIs(t, use("new", idleAfter/2), errFull)
	require.NoError(t, use("busy", idleAfter/2))

	require.NoError(t, use("new", idleAfter))
	assert.Equal(t, []string{"idle"}, forgotten)
	assert.ElementsMatch(t, []string{"busy", "new"}, rows.values())
}
