//go:build integration

package integration_test

import (
	"bufio"
	"fmt"
	"os/exec"
	"regexp"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/client"
	"github.com/delayd/delayd/integration/servers"
	"github.com/delayd/delayd/message"
)

// patience is how long a test waits for a condition before it gives up. It says nothing about speed.
const patience = 2 * time.Minute

// node is a running `delayd serve`, and a client of it.
type node struct {
	*client.Client
	t       testing.TB
	url     string
	process *exec.Cmd
	wait    func() error
	log     atomic.Pointer[string]
}

func startNode(tb testing.TB, flags ...string) *node {
	tb.Helper()
	n := &node{t: tb, process: exec.Command(servers.Delayd(tb), append([]string{"serve", "--listen", "127.0.0.1:0"}, flags...)...)}
	logs, err := n.process.StderrPipe()
	require.NoError(tb, err)
	require.NoError(tb, n.process.Start())

	n.log.Store(new(""))
	urls, logsEnded := make(chan string, 1), make(chan struct{})
	go func() {
		defer close(logsEnded)
		defer close(urls)
		listening := regexp.MustCompile(`listening.*?(127\.0\.0\.1:\d+)`)
		for lines := bufio.NewScanner(logs); lines.Scan(); {
			tb.Log(lines.Text())
			n.log.Store(new(*n.log.Load() + lines.Text() + "\n"))
			if match := listening.FindStringSubmatch(lines.Text()); match != nil {
				urls <- "http://" + match[1]
			}
		}
	}()
	n.wait = sync.OnceValue(func() error {
		<-logsEnded
		return n.process.Wait()
	})
	tb.Cleanup(func() { _ = n.signal(syscall.SIGKILL) })

	n.url = <-urls
	n.Client, err = client.New(n.url)
	require.NoError(tb, err, "the node didn'tb start")
	tb.Cleanup(n.CloseIdleConnections)
	return n
}

// signal returns how the process ended.
func (n *node) signal(signal syscall.Signal) error {
	_ = n.process.Process.Signal(signal) // It may have ended already.
	return n.wait()
}

func (n *node) submit(messages ...message.Message) []message.Result {
	n.t.Helper()
	results := n.SubmitBatch(n.t.Context(), messages)
	for _, result := range results {
		require.NoError(n.t, result.Err)
	}
	return results
}

func (n *node) get(id string) message.Status {
	n.t.Helper()
	status, err := n.Get(n.t.Context(), message.ByID(id))
	require.NoError(n.t, err)
	return status
}

func (n *node) cancel(id string) error {
	_, err := n.Cancel(n.t.Context(), message.ByID(id), message.CancelOptions{})
	return err
}

func (n *node) counts() message.Counts {
	n.t.Helper()
	stats, err := n.Stats(n.t.Context())
	require.NoError(n.t, err)
	return stats.Counts
}

// drained waits until the node has nothing left to deliver.
func (n *node) drained() {
	n.t.Helper()
	waitFor(n.t, "the store to drain", func() bool {
		counts := n.counts()
		return counts.Scheduled+counts.Delivering == 0
	})
}

func waitFor(tb testing.TB, what string, condition func() bool) {
	tb.Helper()
	ticker := time.NewTicker(20 * time.Millisecond)
	defer ticker.Stop()
	for giveUp := time.Now().Add(patience); !condition(); <-ticker.C {
		require.True(tb, time.Now().Before(giveUp), "gave up waiting for "+what)
	}
}

// numbered returns messages whose ids count up from zero, after a change by each.
func numbered(topic string, count int, each func(i int, m *message.Message)) []message.Message {
	messages := make([]message.Message, count)
	for i := range messages {
		messages[i] = message.Message{ID: fmt.Sprint(i), Topic: topic, Body: fmt.Append(nil, "body ", i), Due: message.After(0)}
		if each != nil {
			each(i, &messages[i])
		}
	}
	return messages
}
