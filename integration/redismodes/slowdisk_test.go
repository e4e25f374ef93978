//go:build integration

package redismodes_test

import (
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/testing/servers"
	"github.com/delayd/delayd/message"
)

// With "appendfsync everysec", Redis answers without writing its file while an fsync is under way.
func TestAKillDuringASlowFsyncLosesNothing(t *testing.T) {
	library := filepath.Join(t.TempDir(), "slowsync.so")
	output, err := exec.CommandContext(t.Context(), "cc", "-shared", "-fPIC", "-o", library, "testdata/slowsync.c").CombinedOutput()
	require.NoError(t, err, "this test needs a C compiler (on Debian: apt-get install gcc libc6-dev): %s", output)

	for _, l := range []level{memory, auto} {
		t.Run(l.flag, func(t *testing.T) {
			t.Setenv("LD_PRELOAD", library)
			server := syncing(servers.SystemRedis, "everysec").Start(t)
			t.Setenv("LD_PRELOAD", "")
			st := openStore(t, server.URL, "slow", l)
			var last message.Message
			submit := func() {
				last = later(message.NewID())
				require.NoError(t, st.Submit(t.Context(), last)[0].Err)
			}
			servers.WaitFor(t, "an fsync to begin", func() bool {
				submit()
				return server.Info(t, "aof_pending_bio_fsync") == "1"
			})
			submit()

			server.Kill()
			server.Start(t)

			_, err := openStore(t, server.URL, "slow", l).Get(t.Context(), last.Ref())
			if l == memory {
				require.ErrorIs(t, err, message.ErrNotFound, "Redis no longer holds writes back, so auto need not ask")
			} else {
				require.NoError(t, err)
			}
		})
	}
}
