//go:build integration

package faults_test

import (
	"bytes"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/delayd/delayd/integration/internal/faults"
	"github.com/delayd/delayd/internal/rocketmq/mqgroup"
	"github.com/delayd/delayd/internal/rocketmq/protocol"
	"github.com/delayd/delayd/internal/rocketmq/remoting"
	"github.com/delayd/delayd/internal/testing/servers"
	"github.com/delayd/delayd/message"
)

// pollInterval is long, because stats do work for each topic in each shard.
const pollInterval = 500 * time.Millisecond

// pollUntil reports whether the condition came true by the deadline.
func pollUntil(deadline time.Time, condition func() bool) bool {
	for ; !condition(); time.Sleep(pollInterval) {
		if time.Now().After(deadline) {
			return false
		}
	}
	return true
}

// awaitCatchUp waits until nothing that is due by now is left waiting, but on a paused topic.
// Without it, the next episode could end a stall by restarting the node that has it.
// It reports false once so much time has passed that the checker will find a stall.
func (r *rig) awaitCatchUp() bool {
	// New messages would wake a poller that has stalled, and on a slow machine could outrun a correct one.
	r.catchingUp.Store(true)
	defer r.catchingUp.Store(false)
	repaired := now()
	return pollUntil(repaired.Add(faults.CatchUp+time.Second), func() bool {
		stats, err := r.nodes[0].direct.Stats(r.t.Context())
		for topic, oldest := range stats.OldestDue {
			if oldest.Before(repaired) && !stats.Controls[topic].Paused {
				return false
			}
		}
		return err == nil
	})
}

// finish completes the history, once the faults are repaired and the callers are done.
func (r *rig) finish() {
	for i, n := range r.nodes {
		assert.True(r.t, n.Running(), "node %d has ended by itself", i)
	}
	r.deleteSchedules()
	// What is left after this is in the history's ends, for the checker to find.
	pollUntil(now().Add(faults.MaxDelay+faults.CatchUp), func() bool {
		stats, err := r.nodes[0].direct.Stats(r.t.Context())
		return err == nil && stats.Scheduled+stats.Delivering == 0
	})
	r.readLive()
	var err error
	r.history.Arrivals, err = r.webhook.Take()
	require.NoError(r.t, err)
	r.readBrokers()
	r.resolveDoubts()
}

func (r *rig) readBrokers() {
	// A broker acknowledges a message before it has put it in its queue.
	for _, broker := range r.rocketMQ.Brokers {
		servers.WaitFor(r.t, broker.Name+" to fill its queues", func() bool {
			const runtimeInfo = 28
			info := broker.Call(r.t, &protocol.Frame{Code: runtimeInfo})
			return bytes.Contains(info.Body, []byte(`"dispatchBehindBytes":"0"`))
		})
	}
	reader, err := mqgroup.New(mqgroup.ToolsGroup, "", []string{r.rocketMQ.NameServer}, remoting.Dialer{Credentials: r.rocketMQ.admin})
	require.NoError(r.t, err)
	defer reader.Close()
	for _, topic := range slices.Concat(r.topics.Broker, r.topics.Gateway) {
		// A restarted broker takes sends before it has registered with the name server.
		r.rocketMQ.AwaitRoute(r.t, topic, queueCount)
		require.NoError(r.t, reader.Route(r.t.Context(), topic))
		for _, queue := range reader.Queues(topic) {
			r.readQueue(reader, *queue)
		}
	}
}

func (r *rig) readQueue(reader *mqgroup.Client, queue mqgroup.Queue) {
	pull := mqgroup.Pull{Queue: queue, Filter: mqgroup.NewSubscription(queue.Topic, "", ""), Count: 256, Timeout: time.Minute}
	for {
		pull.Offset = r.readTo[queue]
		pulled, err := reader.Pull(r.t.Context(), pull)
		require.NoError(r.t, err)
		for _, record := range pulled.Records {
			r.history.Arrivals = append(r.history.Arrivals, r.arrivalOf(record, queue))
		}
		if r.readTo[queue] = pulled.Next; pulled.Next >= pulled.End {
			return
		}
	}
}

func (r *rig) arrivalOf(record mqgroup.Record, queue mqgroup.Queue) faults.Arrival {
	m, err := record.Decode(queue)
	require.NoError(r.t, err)
	dueMs, err := strconv.ParseInt(m.GetProperty(message.PropertyDueMs), 10, 64)
	require.NoError(r.t, err)
	properties := m.GetProperties()
	maps.DeleteFunc(properties, func(name, _ string) bool { return !strings.HasPrefix(name, faults.PropertyPrefix) })
	return faults.Arrival{
		Content: faults.Content{
			Topic: m.Topic, ID: m.GetProperty(message.PropertyID), Body: string(m.Body),
			Tag: m.GetTags(), Keys: strings.Fields(m.GetKeys()), Properties: properties, Flag: m.Flag,
		},
		DeliveryID: m.GetProperty("UNIQ_KEY"), Due: time.UnixMilli(dueMs),
		StoredAt: record.StoredAt(), Queue: faults.Queue{Broker: queue.BrokerName, ID: queue.QueueId}, Offset: record.Offset(),
	}
}

func nameOf(status message.Status) faults.Name {
	return faults.Content{Topic: status.Topic, ID: status.ID, Body: string(status.Body)}.Name()
}

// readLive notes the dead letters, and whatever else the store has not finished with.
func (r *rig) readLive() {
	r.history.Ends = map[faults.Name]message.State{}
	for status, err := range r.nodes[0].direct.All(r.t.Context(), message.Query{Limit: message.MaxPageSize}) {
		require.NoError(r.t, err)
		r.history.Ends[nameOf(status)] = status.State
	}
}

func (r *rig) resolveDoubts() {
	var asking errgroup.Group
	asking.SetLimit(64)
	for name, ref := range r.history.InDoubt() {
		asking.Go(func() error {
			status, err := r.nodes[0].direct.Get(r.t.Context(), ref)
			if errors.Is(err, message.ErrNotFound) {
				status.State, err = faults.NotStored, nil
			}
			r.record(func(h *faults.History) { h.Ends[name] = status.State })
			return err
		})
	}
	require.NoError(r.t, asking.Wait())
}
