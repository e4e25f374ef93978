package consumerdelay_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/apache/rocketmq-client-go/v2/consumer"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/consumerdelay"
	"github.com/delayd/delayd/consumerdelay/allocate"
	"github.com/delayd/delayd/internal/rocketmq/devbroker"
	"github.com/delayd/delayd/internal/rocketmq/mqgroup"
	"github.com/delayd/delayd/internal/rocketmq/protocol"
)

// owners names, for each queue of the topic, the members that tell the broker that they read it.
func (w *world) owners() (owners []string) {
	view, err := w.observer.Inspect(w.Context(), topic)
	require.NoError(w, err)
	for _, q := range view.Queues {
		var names []string
		for _, id := range q.Owners {
			names = append(names, id[strings.Index(id, "@")+1:])
		}
		owners = append(owners, strings.Join(names, "+"))
	}
	return owners
}

func TestJoinsAndCleanStopsRepeatNothing(t *testing.T) {
	inBothModes(t, 4, func(w *world, mode consumer.Option) {
		for queue := range 4 {
			w.send(queue, 200)
		}
		start := func(name string) *member {
			return w.start(name, delayed(time.Second), func(ctx context.Context, messages ...*message) (consumer.ConsumeResult, error) {
				return taking(time.Duration(1+messages[0].QueueOffset%7) * 40 * time.Millisecond)(ctx)
			}, mode, consumer.WithConsumeGoroutineNums(6), consumer.WithStrategy(allocate.Circle()))
		}
		a := start("A")
		w.pass(2300 * time.Millisecond)
		b := start("B")
		w.pass(time.Second)
		assert.Equal(w, []string{"A", "B", "A", "B"}, w.owners())
		start("C")
		w.pass(time.Second)
		require.NoError(w, a.Shutdown())
		w.pass(time.Second)
		require.NoError(w, b.Shutdown())
		require.Less(w, len(w.seen()), 800, "the stops came too late to prove anything")
		w.pass(time.Minute)
		w.requireEachOnce(800)
	})
}

func TestAStopEndsTheHandlersContextsAndRepeatsOnlyWhatTheyGaveUp(t *testing.T) {
	inWorld(t, 1, func(w *world) {
		w.send(0, 6)
		a := w.start("A", delayed(0), func(ctx context.Context, messages ...*message) (consumer.ConsumeResult, error) {
			if offset := messages[0].QueueOffset; offset == 1 || offset >= 4 {
				return untilCancelled(ctx)
			}
			return consumer.ConsumeSuccess, nil
		}, consumer.WithMaxReconsumeTimes(0))
		began := time.Now()
		require.NoError(w, a.Shutdown())
		assert.Zero(w, time.Since(began))
		assert.EqualValues(w, 4, w.saved(0))

		w.start("B", delayed(0), nil)
		w.pass(5 * time.Second)
		assert.Equal(w, map[string]int{"0/0": 1, "0/1": 2, "0/2": 1, "0/3": 1, "0/4": 2, "0/5": 2}, w.tries())
		assert.Empty(w, w.deadLetters(), "a stop is not the message's fault")
	})
}

func TestTheLossOfAQueueEndsOnlyItsHandlersContexts(t *testing.T) {
	inBothModes(t, 2, func(w *world, mode consumer.Option) {
		w.send(0, 1)
		w.send(1, 1)
		w.start("A", delayed(0), untilCancelled, mode)
		w.start("B", delayed(0), nil, mode)
		w.pass(time.Second)
		assert.Equal(w, map[string]int{"0/0": 1, "1/0": 2}, w.tries())
	})
}

func TestNoOffsetPassesAHandlerThatNeverReturns(t *testing.T) {
	inWorld(t, 1, func(w *world) {
		w.send(0, 10)
		a := w.start("A", delayed(0), when("0/3", taking(time.Minute)))
		w.pass(5 * time.Second)
		assert.EqualValues(w, 3, w.saved(0))
		assert.ErrorContains(w, a.Shutdown(), "has not returned from offset 3")
		w.pass(time.Minute)
		assert.EqualValues(w, 3, w.saved(0))
		assert.Zero(w, a.Status().Buffered)
	})
}

func TestARestartWhileTheVeryFirstMessageIsHeldLosesNothing(t *testing.T) {
	// So small a broker has dropped the queue's start, and gives a new group no offset.
	inWorldWith(t, devbroker.Options{Queues: 1, MaxBytes: 2000}, func(w *world) {
		w.send(0, 20)
		w.pass(time.Second)
		a := w.start("A", delayed(time.Minute), nil)
		w.send(0, 1)
		w.pass(time.Millisecond)
		a.kill()
		w.start("B", delayed(time.Minute), nil)
		w.pass(time.Minute)
		assert.Equal(w, []string{"0/20"}, w.bodies())
	})
}

func TestANewGroupMissesNothingThatIsStoredBeforeItCanTakeOverAQueue(t *testing.T) {
	inWorldWith(t, devbroker.Options{Queues: 1, MaxBytes: 2000}, func(w *world) {
		w.send(0, 20)
		w.pass(time.Second)
		w.intercept(protocol.RequestLock, refusal)
		w.start("A", delayed(0), nil)
		w.send(0, 1)
		w.intercept(protocol.RequestLock, nil)
		w.pass(time.Second)
		assert.Equal(w, []string{"0/20"}, w.bodies())
	})
}

func TestAMemberWhoseLockWasTakenGoesOnFromTheOtherOwnersOffset(t *testing.T) {
	inWorld(t, 1, func(w *world) {
		w.send(0, 5)
		w.start("A", delayed(time.Minute), nil)
		w.pass(time.Millisecond)
		w.lockAs("Z")
		require.NoError(w, w.observer.SaveOffset(w.Context(), w.queue(0), 3))
		w.pass(time.Minute)
		assert.ElementsMatch(w, []string{"0/3", "0/4"}, w.bodies())
	})
}

func TestANewGroupStartsWhereItsOptionsSay(t *testing.T) {
	for want, from := range map[string]consumer.ConsumeFromWhere{
		"0/16 0/17 0/18 0/19": consumer.ConsumeFromFirstOffset, "0/18 0/19": consumer.ConsumeFromTimestamp, "": consumer.ConsumeFromLastOffset,
	} {
		inWorldWith(t, devbroker.Options{Queues: 1, MaxBytes: 1700}, func(w *world) {
			w.send(0, 18)
			w.pass(time.Second)
			timestamp := time.Now().UTC().Format("20060102150405")
			w.send(0, 2)
			w.pass(time.Second)
			w.start("A", delayed(0), nil, consumer.WithConsumerOrder(true), consumer.WithConsumeFromWhere(from), consumer.WithConsumeTimestamp(timestamp))
			assert.Equal(w, want, strings.Join(w.bodies(), " "))
		})
	}
}

func TestAnOffsetQueryThatFailsIsAskedAgain(t *testing.T) {
	inWorld(t, 1, func(w *world) {
		w.send(0, 1003)
		require.NoError(w, w.observer.SaveOffset(w.Context(), w.queue(0), 1000))
		w.intercept(protocol.RequestSavedOffset, refusal)
		m := w.start("A", delayed(0), nil)
		w.pass(30 * time.Second)
		require.Empty(w, w.seen())
		assert.Equal(w, consumerdelay.Unreachable, m.Status().Cause)

		w.intercept(protocol.RequestSavedOffset, nil)
		w.pass(time.Second)
		assert.ElementsMatch(w, []string{"0/1000", "0/1001", "0/1002"}, w.bodies())
	})
}

func TestAMemberListThatFailsForAWhileChangesNothing(t *testing.T) {
	inWorld(t, 1, func(w *world) {
		w.start("A", delayed(time.Second), nil)
		w.intercept(protocol.RequestMembers, refusal)
		w.pass(5 * time.Second)
		w.send(0, 1)
		w.pass(time.Second)
		w.requireEachOnce(1)
	})
}

func TestAMemberThatIsCutOffStopsAndLaterGoesOnFromTheGroupsOffset(t *testing.T) {
	inBothModes(t, 1, func(w *world, mode consumer.Option) {
		w.send(0, 5)
		a := w.start("A", delayed(time.Minute), nil, mode)
		b := w.start("B", delayed(time.Minute), nil, mode)
		a.setCut(true)
		w.pass(2 * time.Minute)
		assert.Equal(w, consumerdelay.Unreachable, a.Status().Cause)
		require.NoError(w, b.Shutdown())

		a.setCut(false)
		w.send(0, 1)
		w.pass(2 * time.Minute)
		w.requireEachOnce(6)
	})
}

func TestAnOrderlyMemberStopsAsSoonAsItsConnectionIsCut(t *testing.T) {
	inWorld(t, 1, func(w *world) {
		w.send(0, 50)
		a := w.start("A", delayed(0), taking(100*time.Millisecond), consumer.WithConsumerOrder(true))
		w.pass(1550 * time.Millisecond)
		a.setCut(true)
		w.pass(time.Minute)
		require.Len(w, w.seen(), 16)

		a.setCut(false)
		w.pass(time.Minute)
		w.requireEachOnce(50) // It remembers what it could not save.
	})
}

// route lists brokers with one queue each, at the one address that there is.
func route(brokers ...string) func(*frame) *frame {
	var queues, addrs []string
	for _, name := range brokers {
		queues = append(queues, fmt.Sprintf(`{"brokerName":%q,"readQueueNums":1,"perm":6}`, name))
		addrs = append(addrs, fmt.Sprintf(`{"brokerName":%q,"brokerAddrs":{0:%q}}`, name, address))
	}
	return func(*frame) *frame {
		return &frame{Body: fmt.Appendf(nil, `{"queueDatas":[%s],"brokerDatas":[%s]}`, strings.Join(queues, ","), strings.Join(addrs, ","))}
	}
}

func TestABrokerThatKnowsOnlySomeMembersTakesNoQueueFromTheRest(t *testing.T) {
	inWorld(t, 1, func(w *world) {
		w.intercept(protocol.RequestRoute, route("a", "b"))
		a := w.start("A", delayed(0), nil)
		w.start("B", delayed(0), nil)
		w.pass(time.Minute)
		onlyA := fmt.Appendf(nil, `{"consumerIdList":[%q]}`, a.Status().ClientID)
		w.intercept(protocol.RequestMembers, func(request *frame) *frame {
			if request.Fields["bname"] == "b" {
				return nil
			}
			return &frame{Body: onlyA}
		})
		w.intercept(protocol.RequestLock, func(request *frame) *frame {
			assert.NotRegexp(w, `@A".*"brokerName":"b"`, string(request.Body))
			return nil
		})
		w.pass(20 * time.Second)
		w.intercept(protocol.RequestLock, nil)
	})
}

func TestABrokerThatLeavesTheRouteIsAWarningUntilItIsBack(t *testing.T) {
	inWorld(t, 1, func(w *world) {
		w.intercept(protocol.RequestRoute, route("a", "b"))
		m := w.start("A", delayed(0), nil)
		w.intercept(protocol.RequestRoute, route("a"))
		w.pass(time.Minute)
		assert.Equal(w, []string{"the broker b has left the route of orders; its messages are not read until it is back"}, m.Status().Warnings)
		w.intercept(protocol.RequestRoute, route("a", "b"))
		w.pass(time.Minute)
		assert.Empty(w, m.Status().Warnings)
	})
}

// lockAs makes the topic's first queue look locked by a member, until that member's lock is freed.
func (w *world) lockAs(holder string) {
	w.intercept(protocol.RequestLock, func(*frame) *frame { return &frame{Body: []byte(`{"lockOKMQSet":[]}`)} })
	w.intercept(protocol.RequestUnlock, func(request *frame) *frame {
		if strings.Contains(string(request.Body), fmt.Sprintf("@%s\"", holder)) {
			w.intercepts[protocol.RequestLock] = nil
		}
		return nil
	})
}

func TestADeadMembersLockDelaysATakeoverByLessThanTwentySeconds(t *testing.T) {
	for name, test := range map[string]struct {
		holder      string
		bystander   bool
		least, most time.Duration
	}{
		"it was seen to leave":    {"A", true, 0, time.Second},
		"unknown":                 {"Z", true, 10 * time.Second, 16 * time.Second},
		"unknown, and none other": {"Z", false, time.Second, 2 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, 1, func(w *world) {
				a := w.start("A", delayed(0), nil)
				w.start("B", delayed(0), nil)
				if test.bystander {
					w.start("C", delayed(0), nil)
				}
				w.lockAs(test.holder)
				a.kill()
				w.send(0, 1)
				w.pass(test.most)
				w.requireEachOnce(1)
				assert.GreaterOrEqual(w, w.seen()[0].waited(), test.least)
			})
		})
	}
}

func TestQueuesThatAreAddedAreRead(t *testing.T) {
	inWorld(t, 1, func(w *world) {
		w.start("A", delayed(0), nil)
		w.pass(time.Minute)
		require.NoError(w, w.broker.CreateTopic(topic, 2))
		w.send(1, 1)
		w.pass(6 * time.Second)
		w.requireEachOnce(1)
	})
}

func TestAStrategyThatPanicsIsReported(t *testing.T) {
	inWorld(t, 1, func(w *world) {
		m := w.start("A", delayed(0), nil, consumer.WithStrategy(func(string, string, []*mqgroup.Queue, []string) []*mqgroup.Queue { panic("no room") }))
		assert.Contains(w, m.Status().Detail, "strategy panicked: no room")
	})
}
