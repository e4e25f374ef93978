//go:build integration

package integration_test

import (
	"crypto/rand"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/redisstore"
	"github.com/delayd/delayd/internal/testing/servers"
	"github.com/delayd/delayd/internal/testing/whole"
	"github.com/delayd/delayd/message"
)

func TestAKvrocksWithAFullDiskIsUnavailableUntilThereIsRoom(t *testing.T) {
	t.Parallel()
	ctx, disk := t.Context(), t.TempDir()
	require.NoError(t, syscall.Mount("tmpfs", disk, "tmpfs", 0, "size=256m")) // Only the sandbox sees it.
	t.Cleanup(func() { require.NoError(t, syscall.Unmount(disk, syscall.MNT_DETACH)) })
	// RocksDB resumes only once a whole write buffer would fit.
	server := servers.Kvrocks(t, "--dir", disk, "--rocksdb.write_buffer_size", "8")
	st, err := whole.Open(ctx, connect(t, server.URL), redisstore.Options{Shards: 1})
	require.NoError(t, err)

	filler := filepath.Join(disk, "filler")
	require.ErrorIs(t, os.WriteFile(filler, make([]byte, 256<<20), 0o600), syscall.ENOSPC)
	// The log has some room set aside, so it takes megabytes that don't compress to reach the end.
	body := make([]byte, 512<<10)
	_, _ = rand.Read(body) // It never fails.
	accepted, messages := 0, numbered("orders", 200, func(_ int, m *message.Message) { m.Body = body })
	for _, m := range messages {
		if err = st.Submit(ctx, m)[0].Err; err != nil {
			break
		}
		accepted++
	}
	require.ErrorIs(t, err, redisstore.ErrUnavailable)
	require.ErrorContains(t, err, "No space left")
	require.Error(t, st.Ping(ctx))

	require.NoError(t, os.Remove(filler))
	waitFor(t, "Kvrocks to write again", func() bool { return st.Submit(ctx, messages[accepted])[0].Err == nil })
	stats, err := st.Stats(ctx)
	require.NoError(t, err)
	require.Equal(t, accepted+1, stats.Scheduled)
}
