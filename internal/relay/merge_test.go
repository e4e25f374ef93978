package relay

import (
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/redisstore"
	"github.com/delayd/delayd/internal/rocketmq/instruction"
	"github.com/delayd/delayd/message"
)

// moveTwice sends each id for one hour, two and three, with cancels between, over all the queues in turn.
func (r *rig) moveTwice(ids, queues int) {
	sends := 0
	for id := range ids {
		for hours := 1; hours <= 3; hours++ {
			r.send(sends%queues, "x", fmt.Sprintf("DELAYD_TOPIC=orders;DELAYD_ID=%d;DELAYD_DELAY=%dh", id, hours))
			if sends++; hours < 3 {
				r.send(sends%queues, "x", fmt.Sprint("DELAYD_CANCEL=", id))
				sends++
			}
		}
	}
}

func (r *rig) requireMovedTwice(ids int) {
	assert.Empty(r, r.reasons())
	require.Equal(r, ids, r.waiting())
	for id := range ids {
		require.WithinDuration(r, time.Now().Add(3*time.Hour), r.get(strconv.Itoa(id)).DueAt, 30*time.Minute)
	}
}

func TestRequestsTakeEffectInTheOrderOfTheirStoringWhateverTheirQueues(t *testing.T) {
	const ids, queues = 60, 4
	for _, when := range []string{"in a backlog", "as they come, with two nodes", "through an outage"} {
		t.Run(when, func(t *testing.T) {
			r := newRigWithRejects(t)
			require.NoError(t, r.broker.CreateTopic(inbox, queues))
			relays := []*Relay{r.relay}
			switch when {
			case "in a backlog":
				r.moveTwice(ids, queues)
				r.run()
			case "through an outage":
				r.store.fault.Store(&redisstore.ErrUnavailable)
				r.moveTwice(ids, queues)
				r.run()
				r.await("some tries", func() bool { return r.store.refusals.Load() >= 2 })
				r.store.fault.Store(nil)
			default:
				r.run()
				r.renew()
				r.run()
				relays = append(relays, r.relay)
				r.await("one node to have every queue", func() bool {
					a, b := len(relays[0].member.Status().Queues), len(relays[1].member.Status().Queues)
					return min(a, b) == 0 && max(a, b) >= queues
				})
				r.moveTwice(ids, queues)
			}
			r.await("every request", func() bool {
				var count uint64
				for _, relay := range relays {
					for _, outcome := range Outcomes() {
						count += relay.Count(outcome)
					}
				}
				return count >= 5*ids
			})
			r.requireMovedTwice(ids)
		})
	}
}

func TestAPlanHasFewStepsUnlessOneIDNeedsMore(t *testing.T) {
	of := func(action instruction.Action) func(string) *request {
		return func(id string) *request { return &request{action: action, ref: message.Ref{ID: id}} }
	}
	submit, cancel, replace := of(instruction.Submit), of(instruction.Cancel), of(instruction.Replace)
	assert.Len(t, plan([]*request{submit("a"), cancel("a"), submit("b"), replace("b"), submit("c")}), 1)
	assert.Len(t, plan([]*request{cancel("a"), submit("a"), cancel("b"), submit("b")}), 2)
	assert.Len(t, plan([]*request{replace("a"), cancel("a"), replace("b"), cancel("b")}), 3)
	assert.Len(t, plan([]*request{cancel("a"), submit("a"), cancel("a"), submit("a")}), 3)
}
