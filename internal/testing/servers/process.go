package servers

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"
)

const (
	// readyTimeout is how long a server may take to be ready on a machine under load.
	readyTimeout = 2 * time.Minute
	pollInterval = 10 * time.Millisecond

	outputFile = "output"
)

// A tool is a program that the tests need, and how to get it.
type tool struct{ program, debianPackage string }

func (t tool) command(args ...string) (*exec.Cmd, error) {
	path, err := exec.LookPath(t.program)
	if err != nil {
		return nil, fmt.Errorf("%w; install it (on Debian: apt-get install %s)", err, t.debianPackage)
	}
	return exec.Command(path, args...), nil
}

// Process is a running server.
type Process struct {
	process *os.Process
	exited  chan struct{}
	exit    error // set before exited is closed
}

// Kill ends the process with SIGKILL, and returns once it has gone.
func (p *Process) Kill() {
	_ = p.process.Kill() // It may have ended already.
	<-p.exited
}

// Stop sends SIGTERM and waits. It returns an error unless the process ended cleanly.
func (p *Process) Stop() error {
	_ = p.process.Signal(syscall.SIGTERM) // It may have ended already.
	<-p.exited
	return p.exit
}

// Running reports whether it has yet to end. A frozen process is running.
func (p *Process) Running() bool {
	select {
	case <-p.exited:
		return false
	default:
		return true
	}
}

// Signal sends the process a signal.
func (p *Process) Signal(signal os.Signal) error { return p.process.Signal(signal) }

// CPU returns the processor time that its present threads have used.
func (p *Process) CPU(tb testing.TB) (used time.Duration) {
	tb.Helper()
	threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", p.process.Pid))
	for _, thread := range threads {
		var ran time.Duration
		stat, _ := os.ReadFile(thread) // The thread may have ended.
		_, _ = fmt.Sscan(string(stat), &ran)
		used += ran
	}
	if used == 0 {
		tb.Fatal("/proc has no processor times: the process has ended, or the kernel lacks CONFIG_SCHED_INFO")
	}
	return used
}

// Freeze halts it until [Process.Thaw]. Its sockets stay open and still take
// connections, but nothing answers.
func (p *Process) Freeze(tb testing.TB) {
	tb.Helper()
	if err := p.Signal(freezeSignal); err != nil {
		tb.Fatalf("freeze: %v", err)
	}
	WaitFor(tb, "a process to halt", func() bool {
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.process.Pid))
		return bytes.Contains(status, []byte("(stopped)"))
	})
}

// Thaw lets a frozen process go on.
func (p *Process) Thaw(tb testing.TB) {
	tb.Helper()
	if err := p.Signal(thawSignal); err != nil {
		tb.Fatalf("thaw: %v", err)
	}
}

// start runs the tool as a server in the folder, and waits until it prints the text that says it is ready.
// Its output goes after that of earlier runs in the folder.
func (t tool) start(dir, ready string, args ...string) (*Process, error) {
	cmd, err := t.command(args...)
	if err != nil {
		return nil, err
	}
	earlier := len(outputIn(dir))
	output, err := os.OpenFile(filepath.Join(dir, outputFile), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer output.Close()
	cmd.Dir, cmd.Stdout, cmd.Stderr = dir, output, output
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	p := &Process{process: cmd.Process, exited: make(chan struct{})}
	go func() {
		defer close(p.exited)
		p.exit = cmd.Wait()
	}()

	printed := func() []byte { return outputIn(dir)[earlier:] }
	for timeout := time.After(readyTimeout); !bytes.Contains(printed(), []byte(ready)); {
		select {
		case <-p.exited:
			return nil, fmt.Errorf("%s ended before it was ready (%s):\n%s", t.program, cmd.ProcessState, printed())
		case <-timeout:
			p.Kill()
			return nil, fmt.Errorf("%s was not ready after %s:\n%s", t.program, readyTimeout, printed())
		case <-time.After(pollInterval):
		}
	}
	return p, nil
}

func outputIn(dir string) []byte {
	text, _ := os.ReadFile(filepath.Join(dir, outputFile)) // There is none before the first run.
	return text
}

// WaitFor waits until the condition holds, for as long as a machine under load may need.
func WaitFor(tb testing.TB, what string, condition func() bool) {
	tb.Helper()
	for giveUp := time.Now().Add(readyTimeout); !condition(); time.Sleep(2 * pollInterval) {
		if time.Now().After(giveUp) {
			tb.Fatalf("gave up waiting for %s after %s", what, readyTimeout)
		}
	}
}

func loopback(port int) string {
	return fmt.Sprintf("127.0.0.1:%d", port)
}
