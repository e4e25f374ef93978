//go:build integration

package faults_test

import (
	"net"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/integration/internal/faults"
	"github.com/delayd/delayd/internal/testing/servers"
)

// webhook is a receiver whose port can be shut and opened again.
type webhook struct {
	faults.Receiver
	addr string
	// shut closes the port and every connection.
	shut func()
}

func newWebhook(t *testing.T) *webhook {
	t.Helper()
	w := &webhook{addr: servers.ReserveAddr(t)}
	w.open(t)
	t.Cleanup(func() { w.shut() })
	return w
}

func (w *webhook) open(t *testing.T) {
	t.Helper()
	listener, err := net.Listen("tcp", w.addr)
	require.NoError(t, err)
	server := &http.Server{Handler: &w.Receiver, ReadHeaderTimeout: time.Minute}
	var serving sync.WaitGroup
	serving.Go(func() { _ = server.Serve(listener) }) // It only ends when it is closed.
	w.shut = func() {
		_ = server.Close()
		serving.Wait()
	}
}
