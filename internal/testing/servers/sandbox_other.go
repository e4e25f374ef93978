//go:build !linux

package servers

import (
	"errors"
	"syscall"
)

// No process starts here, and not every system has the signals.
const freezeSignal, thawSignal = syscall.Signal(0), syscall.Signal(0)

var errNotLinux = errors.New("the sandbox needs Linux namespaces: run these tests in a Linux virtual machine")

func rerunInSandbox(string) (int, error) { return 0, errNotLinux }

func setUpSandbox(string) error { return errNotLinux }
