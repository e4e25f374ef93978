// Package cli is the delayd command. root.go lists its subcommands, and most are in a file of their name.
// Most call a node's HTTP API, through withRemote. serve, dev and mirror run package daemon, and the
// larger tools have packages below this one.
//
// Results go to standard output. Logs, hints and errors go to standard error.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"

	"github.com/delayd/delayd/internal/config"
	"github.com/delayd/delayd/internal/config/setting"
	"github.com/delayd/delayd/internal/daemon"
)

// The exit statuses.
const (
	exitDone   = 0
	exitFailed = 1
	exitUsage  = 2
)

// Process is all that a command knows of the process that it runs in.
type Process struct {
	// Args starts with the program's name.
	Args           []string
	Environ        []string
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	// SetClientLoggers, if set, receives the command's logger for the libraries that keep theirs in a global.
	SetClientLoggers func(*slog.Logger)
}

// Main runs this process's command, and returns its exit status. The first
// SIGINT or SIGTERM asks the command to stop, and a second ends the process.
func Main() int {
	a := newApp(Process{
		Args:             os.Args,
		Environ:          os.Environ(),
		Stdin:            os.Stdin,
		Stdout:           os.Stdout,
		Stderr:           os.Stderr,
		SetClientLoggers: daemon.SetClientLoggers,
	})
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	go func() {
		<-signals
		stop()
		<-signals
		a.printError("ended by a second signal, without finishing what was in flight")
		os.Exit(exitFailed)
	}()
	return a.run(ctx)
}

// Run runs one command, and returns its exit status.
func Run(ctx context.Context, process Process) int {
	return newApp(process).run(ctx)
}

// app is what the commands share.
type app struct {
	Process
	env setting.Env
	// parsed is set once the flags and variables have been accepted. An error before that is wrong usage.
	parsed bool
	// logsJSON is set if every line of standard error must be JSON.
	logsJSON atomic.Bool
}

func newApp(process Process) *app {
	return &app{Process: process, env: setting.ParseEnv(process.Environ)}
}

func (a *app) run(ctx context.Context) int {
	command, err := a.rootCommand().ExecuteContextC(ctx)
	if err == nil {
		return exitDone
	}
	a.logsJSON.Store(config.WantsJSONLog(command.Flags(), a.Args[1:], a.env))
	a.printError(err.Error())
	if _, isUsage := errors.AsType[usageError](err); isUsage || !a.parsed {
		a.hint("See `%s --help`.", command.CommandPath())
		return exitUsage
	}
	return exitFailed
}

// usageError is a command line or setting that can never work. It makes the exit status 2.
type usageError struct{ error }

func usagef(format string, args ...any) error {
	return usageError{fmt.Errorf(format, args...)}
}
