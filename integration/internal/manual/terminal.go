//go:build integration

package manual

import (
	"context"
	"os/exec"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/testing/servers"
)

// scriptTimeout allows for a build with an empty cache, on a machine under load.
const scriptTimeout = 10 * time.Minute

// A Terminal is where a reader types a page's commands.
type Terminal struct {
	Dir string
	Env []string // added to this process's variables
}

func (t Terminal) command(ctx context.Context, script string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "bash", "-eo", "pipefail", "-c", script)
	cmd.Dir = t.Dir
	cmd.Env = append(cmd.Environ(), t.Env...)
	// A program may be a child of `go run`, so it takes the whole group to end it.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	return cmd
}

func (t Terminal) output(ctx context.Context, script string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, scriptTimeout)
	defer cancel()
	output, err := t.command(ctx, script).CombinedOutput()
	return string(output), err
}

// Run runs a script that must succeed, and returns what it printed.
func (t Terminal) Run(tb testing.TB, script string) string {
	tb.Helper()
	output, err := t.output(tb.Context(), script)
	require.NoError(tb, err, "%s\nprinted:\n%s", script, output)
	return output
}

// Start leaves a script running until the test ends.
func (t Terminal) Start(tb testing.TB, script string) *servers.Job {
	tb.Helper()
	return servers.Watch(tb, t.command(tb.Context(), script))
}
