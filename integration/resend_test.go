//go:build integration

package integration_test

import (
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/testing/servers"
	"github.com/delayd/delayd/message"
)

func TestRelayDropsNoUseOfAnID(t *testing.T) {
	in := newInbox(t, servers.V5)
	rejects, rejected := newReadTopic(t, in.cluster, "")
	n := startNode(t, append(in.flags("delayed-*"), "--relay-rejects", rejects, "--redis", servers.Redis(t).URL, "--rocketmq", in.cluster.NameServer)...)
	send := func(topic, id, delay string, more ...string) {
		in.send(in.message("x", append(more, "DELAYD_TOPIC", topic, "DELAYD_ID", id, "DELAYD_DELAY", delay)...))
	}

	t.Run("on two topics, after a cancel, and with another time", func(t *testing.T) {
		remind, reminded := newReadTopic(t, in.cluster, "")
		closing, closed := newReadTopic(t, in.cluster, "")
		// Each goes to another queue.
		send(remind, "4711", "1h")
		send(closing, "4711", "1h")
		send(closing, "4711", "72h")
		in.send(in.message("x", "DELAYD_CANCEL", "4711"))
		for _, topic := range []string{remind, closing} {
			in.send(in.message("x", "DELAYD_CANCEL", "4711", "DELAYD_TOPIC", topic))
			send(topic, "4711", "1s")
		}
		assert.Len(t, reminded(1), 1)
		assert.Len(t, closed(1), 1)
		var reasons strings.Builder
		for _, reject := range rejected(2) {
			reasons.WriteString(reject.GetProperty("DELAYD_REJECTED"))
		}
		assert.Contains(t, reasons.String(), "another time")
		assert.Contains(t, reasons.String(), "ambiguous id")
	})

	t.Run("sent back by its consumer", func(t *testing.T) {
		const rounds = 5
		topic, arrived := newReadTopic(t, in.cluster, "")
		send(topic, "back", "100ms")
		for round := 1; round < rounds; round++ {
			m := &arrived(round)[round-1].Message
			m.Topic, m.Queue = in.name, nil
			m.WithProperty("DELAYD_TOPIC", topic)
			m.WithProperty("DELAYD_DELAY", "100ms")
			in.send(m)
			in.send(m) // its producer's retry
		}
		arrived(rounds)
		n.drained()
		all := arrived(rounds)
		require.Len(t, all, rounds)
		last := all[rounds-1]
		assert.Equal(t, []string{"back", strconv.Itoa(rounds - 1)}, []string{last.GetProperty(message.PropertyID), last.GetProperty("DELAY_RESENDS")})
	})

	t.Run("with a delay level or a timer too", func(t *testing.T) {
		topic, _ := newReadTopic(t, in.cluster, "")
		for id, properties := range map[string][]string{"level": {"DELAY", "1"}, "timer": {"TIMER_DELAY_SEC", "2"}} {
			before := time.Now()
			send(topic, id, "1h", properties...)
			var status message.Status
			waitFor(t, id, func() bool {
				var err error
				status, err = n.Get(t.Context(), message.ByID(id))
				return err == nil
			})
			storedMs, err := strconv.ParseInt(status.Properties["RELAY_STORED_MS"], 10, 64)
			require.NoError(t, err)
			began := status.DueAt.Add(-time.Hour)
			assert.WithinRange(t, began, before, time.UnixMilli(storedMs).Add(-900*time.Millisecond), id)
		}
	})
	assert.Len(t, rejected(2), 2)
}
