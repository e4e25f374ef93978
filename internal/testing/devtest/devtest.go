// Package devtest runs one `delayd dev` for all the tests and examples of a package.
package devtest

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"testing"

	"github.com/delayd/delayd/internal/config"
	"github.com/delayd/delayd/internal/daemon"
)

// Addresses are where it listens, on loopback.
type Addresses struct {
	URL        string // of the HTTP API
	NameServer string // host:port
}

// Main starts it, fills in its addresses, runs the tests and returns the exit status. TestMain calls it.
func Main(m *testing.M, addresses *Addresses) int {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	ready, ended := make(chan Addresses, 1), make(chan error, 1)
	dev := daemon.Dev{
		Settings: config.Defaults(), BrokerListen: "127.0.0.1:0", MaxHeapBytes: 1 << 30, Logger: slog.New(slog.DiscardHandler),
		Ready: func(api, broker string) { ready <- Addresses{URL: "http://" + api, NameServer: broker} },
	}
	dev.Settings.Listen = "127.0.0.1:0"
	go func() { ended <- dev.Run(ctx) }()
	select {
	case *addresses = <-ready:
		return m.Run()
	case err := <-ended:
		fmt.Fprintln(os.Stderr, "delayd dev:", err)
		return 1
	}
}
