//go:build integration

package integration_test

import (
	"context"
	"fmt"
	"log/slog"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/apache/rocketmq-client-go/v2/primitive"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/rocketmq/protocol"
	"github.com/delayd/delayd/internal/rocketmq/tail"
	"github.com/delayd/delayd/internal/testing/servers"
	"github.com/delayd/delayd/message"
)

// follow tails a topic from its start. The function that it returns gives the messages so far.
func follow(t *testing.T, cluster *servers.Cluster, topic string) func() []*primitive.MessageExt {
	var mu sync.Mutex
	var messages []*primitive.MessageExt
	reader := tail.Reader{
		NameServers: []string{cluster.NameServer}, Topic: topic, FromStart: true,
		Logger: slog.New(slog.NewTextHandler(t.Output(), nil)), Listening: func(bool) {},
	}
	ctx, stop := context.WithCancel(t.Context())
	var reading sync.WaitGroup
	reading.Go(func() {
		assert.NoError(t, reader.Run(ctx, func(m *primitive.MessageExt) error {
			mu.Lock()
			defer mu.Unlock()
			messages = append(messages, m)
			return nil
		}))
	})
	t.Cleanup(func() {
		stop()
		reading.Wait()
	})
	return func() []*primitive.MessageExt {
		mu.Lock()
		defer mu.Unlock()
		return slices.Clone(messages)
	}
}

// The two parts each need a broker with settings of its own, and share one.
func TestRelayWaitsForItsGroupAndThenSchedulesWhatTransactionsCommit(t *testing.T) {
	t.Parallel()
	const inbox, group, topic = "inbox", "inbox-relay", "orders"
	const delay, checkBackAfter = 500 * time.Millisecond, 1500 * time.Millisecond
	cluster := servers.NewBriefCluster(t, servers.V5)
	broker := cluster.AddBroker(t, "broker-a", "autoCreateSubscriptionGroup=false", "timerWheelEnable=false",
		"transactionCheckInterval=250", fmt.Sprint("transactionTimeOut=", checkBackAfter.Milliseconds()))
	for _, name := range []string{inbox, inbox + "-rejects", topic} {
		cluster.CreateTopic(t, name, 2)
	}
	flags := []string{"--redis", servers.Redis(t).URL, "--rocketmq", cluster.NameServer, "--relay-inbox", inbox, "--relay-topics", topic}
	server := servers.StartGateway(t, flags...)
	n := &node{Node: server, Client: server.NewClient(t), t: t}

	const missing = "the consumer group inbox-relay doesn't exist on the broker broker-a"
	waitFor(t, "the log to name the group", func() bool { return strings.Contains(n.Log(), missing) })
	assert.Contains(t, n.Log(), "mqadmin updateSubGroup -n NAMESERVER -c CLUSTER -g inbox-relay")
	for _, args := range [][]string{append([]string{"doctor"}, flags...), {"group", group, "--topic", inbox, "--rocketmq", cluster.NameServer}} {
		shown, err := exec.CommandContext(t.Context(), servers.Delayd(t), args...).CombinedOutput()
		assert.Error(t, err, args[0])
		assert.Contains(t, strings.Join(strings.Fields(string(shown)), " "), missing, args[0])
	}
	broker.Call(t, &protocol.Frame{Code: protocol.RequestSetGroup, Body: fmt.Appendf(nil, `{"groupName":%q}`, group)})

	committed, delivered := follow(t, cluster, inbox), follow(t, cluster, topic)
	cluster.RunJava(t, "../examples/relay-java/TransactionalOrders.java", server.Gateway, inbox, topic, delay.String())
	waitFor(t, "the committed orders", func() bool { return len(delivered()) >= 2 })
	n.drained()

	var ids []string
	for _, m := range delivered() {
		id := m.GetProperty(message.PropertyID)
		ids = append(ids, id)
		i := slices.IndexFunc(committed(), func(c *primitive.MessageExt) bool { return c.GetProperty(message.PropertyID) == id })
		require.NotEqual(t, -1, i)
		commit := committed()[i]
		dueMs := commit.StoreTimestamp + 1 + delay.Milliseconds()
		assert.Equal(t, strconv.FormatInt(dueMs, 10), m.GetProperty(message.PropertyDueMs), "the delay counts from the commit")
		assert.GreaterOrEqual(t, m.StoreTimestamp, dueMs, "it is early")
		assert.Empty(t, m.GetProperty(protocol.PropertyTransaction))
		if id == "close-3" {
			assert.GreaterOrEqual(t, commit.StoreTimestamp-commit.BornTimestamp, checkBackAfter.Milliseconds(), "it was committed by a check-back")
		}
	}
	assert.ElementsMatch(t, []string{"close-1", "close-3"}, ids)
	_, err := n.Get(t.Context(), message.ByID("close-2"))
	assert.ErrorIs(t, err, message.ErrNotFound, "it was rolled back")
}
