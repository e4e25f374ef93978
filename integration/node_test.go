//go:build integration

package integration_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/client"
	"github.com/delayd/delayd/internal/testing/servers"
	"github.com/delayd/delayd/message"
)

// patience is how long a test waits for a condition before it gives up. It says nothing about speed.
const patience = 2 * time.Minute

// node is a running `delayd serve`, and a client of it.
type node struct {
	*servers.Node
	*client.Client
	t testing.TB
}

func startNode(tb testing.TB, flags ...string) *node {
	tb.Helper()
	server := servers.StartNode(tb, flags...)
	return &node{Node: server, Client: server.NewClient(tb), t: tb}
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
	servers.WaitFor(tb, what, condition)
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
