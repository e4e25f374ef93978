package servers

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"
)

const (
	// patience is how long a server may take to be ready on a machine under load.
	patience     = 2 * time.Minute
	pollInterval = 10 * time.Millisecond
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
}

// Kill ends it without warning, and returns once it has gone.
func (p *Process) Kill() {
	_ = p.process.Kill() // It may have ended already.
	<-p.exited
}

// Signal sends it a signal, such as SIGSTOP to freeze it.
func (p *Process) Signal(signal os.Signal) error { return p.process.Signal(signal) }

// start runs the tool as a server in the folder, and waits until it prints the text that says it is ready.
func (t tool) start(dir, ready string, args ...string) (*Process, error) {
	cmd, err := t.command(args...)
	if err != nil {
		return nil, err
	}
	output, err := os.Create(filepath.Join(dir, "output"))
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
		_ = cmd.Wait()
	}()

	printed := func() []byte {
		text, _ := os.ReadFile(output.Name())
		return text
	}
	for timeout := time.After(patience); !bytes.Contains(printed(), []byte(ready)); {
		select {
		case <-p.exited:
			return nil, fmt.Errorf("%s ended before it was ready (%s):\n%s", t.program, cmd.ProcessState, printed())
		case <-timeout:
			p.Kill()
			return nil, fmt.Errorf("%s was not ready after %s:\n%s", t.program, patience, printed())
		case <-time.After(pollInterval):
		}
	}
	return p, nil
}

func loopback(port int) string {
	return fmt.Sprintf("127.0.0.1:%d", port)
}
