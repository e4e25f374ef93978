//go:build integration

package redismodes_test

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/redisstore"
	"github.com/delayd/delayd/internal/testing/servers"
	"github.com/delayd/delayd/message"
)

// byQueue returns the messages as a RocketMQ producer sends them by one of a broker's queues.
func byQueue(messages []message.Message, broker string) []message.Message {
	messages = slices.Clone(messages)
	for i := range messages {
		messages[i].SourceID, messages[i].Queue = messages[i].ID, message.Queue{Broker: broker, ID: i % 8}
	}
	return messages
}

func TestAFullRedisStillKnowsARetryByAnotherQueueAndGivesGatewaySlots(t *testing.T) {
	t.Parallel()
	for _, f := range []form{standalone, cluster} {
		parallel(t, f.name, func(t *testing.T) {
			ctx, d := t.Context(), f.start(t, forgetful, 0)
			st, messages := openStore(t, d.url, "full", memory), spread(time.Hour)
			for _, result := range st.Submit(ctx, byQueue(messages, "broker-a")...) {
				require.NoError(t, result.Err)
			}
			for _, master := range d.masters {
				require.NoError(t, master.Admin.ConfigSet(ctx, "maxmemory", "1").Err())
			}

			for _, result := range st.Submit(ctx, byQueue(messages, "broker-b")...) {
				require.NoError(t, result.Err)
				assert.True(t, result.Duplicate)
			}
			for _, result := range st.Submit(ctx, byQueue(spread(time.Hour), "broker-b")...) {
				require.ErrorIs(t, result.Err, redisstore.ErrFull)
			}
			_, err := st.Cancel(ctx, messages[0].Ref(), message.CancelOptions{})
			require.NoError(t, err)
			_, err = st.GatewaySlots().Slot(ctx, "broker-a/0")
			require.NoError(t, err)
		})
	}
}

// The first tries meet a master whose replica lacks its last writes. Whatever each was told, its
// retry must leave one message, and that must be the first try's if it was acknowledged.
func TestARetryByAnotherQueueAcrossAFailoverMakesNoSecondMessage(t *testing.T) {
	t.Parallel()
	for _, f := range []form{sentinel, cluster} {
		parallel(t, f.name, func(t *testing.T) {
			ctx, d := t.Context(), f.start(t, servers.RedisSetup{}, 1)
			st, before, during := openStore(t, d.url, "failover", auto), spread(time.Hour), spread(time.Hour)
			first := st.Submit(ctx, byQueue(before, "broker-a")...)

			d.replicas[0].Freeze(t)
			require.NoError(t, d.masters[0].Admin.ClientKillByFilter(ctx, "type", "replica").Err())
			first = append(first, st.Submit(ctx, byQueue(during, "broker-a")...)...)
			d.masters[0].Kill()
			d.replicas[0].Thaw(t)
			require.NoError(t, first[0].Err)
			require.True(t, slices.ContainsFunc(first, func(r message.Result) bool { return r.Err != nil }), "the cut went unnoticed")
			servers.WaitFor(t, "the replica to be promoted", func() bool { return d.replicas[0].Info(t, "role") == "master" })

			var retries []message.Result
			eventually(t, "the retries to be answered", func() bool {
				retries = st.Submit(ctx, byQueue(slices.Concat(before, during), "broker-b")...)
				return !slices.ContainsFunc(retries, func(r message.Result) bool { return r.Err != nil })
			})
			for i, retry := range retries {
				if first[i].Err == nil {
					assert.Equal(t, message.Result{Status: first[i].Status, Duplicate: true}, retry)
				}
			}
			stats, err := st.Stats(ctx)
			require.NoError(t, err)
			assert.Equal(t, len(retries), stats.Scheduled)
		})
	}
}
