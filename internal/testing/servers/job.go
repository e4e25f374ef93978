package servers

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// A Job is a command that runs while its test goes on.
type Job struct {
	output string
	ended  chan struct{}
}

// Watch starts a command, which must end with the test's context. A test that fails shows what it printed.
func Watch(tb testing.TB, cmd *exec.Cmd) *Job {
	tb.Helper()
	j := &Job{output: filepath.Join(tb.TempDir(), "output"), ended: make(chan struct{})}
	output, err := os.Create(j.output)
	require.NoError(tb, err)
	defer output.Close()
	cmd.Stdout, cmd.Stderr = output, output
	require.NoError(tb, cmd.Start())
	go func() {
		defer close(j.ended)
		_ = cmd.Wait() // Its ProcessState says it all.
	}()
	tb.Cleanup(func() {
		j.Wait()
		if tb.Failed() {
			tb.Logf("%q ended with %s, and printed:\n%s", cmd.Args, cmd.ProcessState, j.Printed())
		}
	})
	return j
}

// Wait returns once the command has ended.
func (j *Job) Wait() { <-j.ended }

// Prints waits until the command has printed the text or has ended, and reports whether it printed it.
func (j *Job) Prints(tb testing.TB, text string) bool {
	tb.Helper()
	WaitFor(tb, text, func() bool {
		select {
		case <-j.ended:
			return true
		default:
			return strings.Contains(j.Printed(), text)
		}
	})
	return strings.Contains(j.Printed(), text)
}

// Await fails the test unless it prints the text.
func (j *Job) Await(tb testing.TB, text string) {
	tb.Helper()
	require.True(tb, j.Prints(tb, text), "no %q in: %s", text, j.Printed())
}

// Printed returns its output so far.
func (j *Job) Printed() string {
	text, _ := os.ReadFile(j.output) // Watch has made it.
	return string(text)
}
