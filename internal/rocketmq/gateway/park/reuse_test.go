package park

import (
	"testing"
	"time"

	"github.com/delayd/delayd/internal/redisstore"
	"github.com/delayd/delayd/internal/rocketmq/protocol"
	"github.com/delayd/delayd/message"
)

func TestARetryMakesNoDuplicate(t *testing.T) {
	for name, s := range map[string]send{
		"a level":        with("UNIQ_KEY", "KEY", "DELAY", "3"),
		"an instant":     with("UNIQ_KEY", "KEY", "TIMER_DELIVER_MS", "946684830000"),
		"a past instant": with("UNIQ_KEY", "KEY", "TIMER_DELIVER_MS", "1000"),
		"an own id":      with("UNIQ_KEY", "KEY", "DELAYD_ID", "a", "DELAYD_DELAY", "10s"),
		"a batch":        batchOf(with("UNIQ_KEY", "KEY", "TIMER_DELAY_SEC", "10")),
	} {
		t.Run(name, func(t *testing.T) {
			withRig(t, func(r *rig) {
				handle := r.park(s)
				time.Sleep(3 * time.Second)
				r.peer.Broker, s.queue = "broker-b", 1
				again := r.park(s)
				first, _ := decodeHandle(handle)
				second, _ := decodeHandle(again)
				r.Equal(first, second)
				r.Len(r.deliverAfter(time.Minute), 1)
				r.Equal([]uint64{1, 1}, []uint64{r.Count(Parked), r.Count(Duplicate)})
			})
		})
	}
}

func TestARetryAfterTheDeliveryMakesNoDuplicate(t *testing.T) {
	withRig(t, func(r *rig) {
		s := with("UNIQ_KEY", "KEY", "DELAY", "1")
		r.park(s)
		r.Len(r.deliverAfter(3*time.Second), 1)
		r.park(s)
		r.Empty(r.deliverAfter(time.Minute))
	})
}

func TestAMessageObjectThatIsSentAgainArrivesAgain(t *testing.T) {
	object := func(pairs ...string) send { return with(append(pairs, "UNIQ_KEY", "KEY")...) }
	first := object("TIMER_DELIVER_MS", "946684830000")
	for name, second := range map[string]send{
		"with another body":      first.saying("other"),
		"with another property":  object("TIMER_DELIVER_MS", "946684830000", "n", "2"),
		"with another delay":     object("DELAY", "1"),
		"with a time just after": object("TIMER_DELIVER_MS", "946684830500"),
	} {
		t.Run(name, func(t *testing.T) {
			withRig(t, func(r *rig) {
				r.park(first)
				handle := r.park(second)
				r.Equal(handle, r.park(second), "its own retry must find it")
				r.park(first.on("other"))
				r.Equal(3, r.waiting())
				for _, d := range r.deliverAfter(time.Minute) {
					r.Equal("KEY", seen(d)["UNIQ_KEY"])
				}
				r.Equal(1, r.waiting())
			})
		})
	}
}

func TestTheSameMessageLongAfterIsNoRetry(t *testing.T) {
	for _, delay := range []string{"1", "3600"} { // The earlier ones have been delivered, or are waiting.
		t.Run(delay, func(t *testing.T) {
			withRig(t, func(r *rig) {
				delivered := 0
				for range 5 {
					s := with("UNIQ_KEY", "KEY", "TIMER_DELAY_SEC", delay)
					handle := r.park(s)
					r.Equal(handle, r.park(s), "its own retry must find it")
					delivered += len(r.deliverAfter(time.Minute))
				}
				r.Equal(5, delivered+len(r.deliverAfter(time.Hour)))
			})
		})
	}
}

func TestAMessageCanBeSentAgainAfterItsRecall(t *testing.T) {
	withRig(t, func(r *rig) {
		s := with("UNIQ_KEY", "KEY", "DELAY", "3")
		for range 3 {
			r.Equal(protocol.CodeSuccess, r.recall(r.park(s)).Code)
		}
		r.park(s)
		r.Len(r.deliverAfter(time.Minute), 1)
	})
}

func TestALateTryDoesNotUndoAChange(t *testing.T) {
	for name, c := range map[string]struct {
		change  send
		waiting int
	}{
		"a cancel":     {with("DELAYD_CANCEL", "KEY"), 0},
		"a reschedule": {with("DELAYD_RESCHEDULE", "KEY", "DELAY", "5"), 1},
		"a replace":    {with("DELAYD_REPLACE", "KEY", "DELAY", "5"), 1},
	} {
		t.Run(name, func(t *testing.T) {
			withRig(t, func(r *rig) {
				var tries []*frame
				for i := range 3 { // Only the second gets through in time.
					if tries = append(tries, with("UNIQ_KEY", "KEY", "DELAY", "4").frame()); i == 1 {
						r.Equal(protocol.CodeSuccess, r.answerAll(tries[i])[0].Code)
					}
					time.Sleep(3 * time.Second)
				}
				r.park(c.change)
				for _, late := range tries {
					r.refused(r.answerAll(late)[0], protocol.CodeIllegalMessage, "may be a retry")
				}
				r.Equal(c.waiting, r.waiting())
			})
		})
	}
}

func TestAFrameThatIsRepeatedAtOnceDoesNotUndoARecall(t *testing.T) {
	withRig(t, func(r *rig) {
		try := with("UNIQ_KEY", "KEY", "DELAY", "3").frame()
		r.Equal(protocol.CodeSuccess, r.recall(r.answerAll(try)[0].Fields["recallHandle"]).Code)
		r.refused(r.answerAll(try)[0], protocol.CodeIllegalMessage, "may be a retry")
	})
}

func TestAConsumerCanSendADeliveryOnAndOn(t *testing.T) {
	for name, first := range map[string]send{"KEY": with("UNIQ_KEY", "KEY", "DELAY", "1"), "a": with("UNIQ_KEY", "KEY", "DELAYD_ID", "a", "DELAY", "1")} {
		t.Run(name, func(t *testing.T) {
			withRig(t, func(r *rig) {
				r.park(first)
				for range 3 {
					delivered := r.deliverAfter(2 * time.Second)
					r.Len(delivered, 1)
					r.Equal(name, delivered[0].ID)
					r.park(sentOn(delivered[0], "DELAY", "1"))
				}
				last := r.deliverAfter(2 * time.Second)[0]
				r.park(sentOn(last, "DELAY", "1"))
				r.park(sentOn(last, "DELAY", "2"))
				r.Equal(2, r.waiting(), "an inherited id is no cause for a conflict")
			})
		})
	}
}

func TestADeliveryThatIsSentOnBeforeItIsSettled(t *testing.T) {
	for name, settleAfter := range map[string]time.Duration{"keeps its id": 100 * time.Millisecond, "is not held up": time.Minute} {
		t.Run(name, func(t *testing.T) {
			withRig(t, func(r *rig) {
				r.park(with("UNIQ_KEY", "KEY", "DELAYD_ID", "a", "DELAY", "1"))
				time.Sleep(2 * time.Second)
				claimed := r.claim()
				resend, settled := sentOn(claimed.Messages[0], "DELAY", "1"), make(chan error)
				time.AfterFunc(settleAfter, func() { settled <- r.ack(claimed) })
				r.park(resend)
				r.NoError(<-settled)
				r.Equal(settleAfter < time.Second, r.deliverAfter(2 * time.Second)[0].ID == "a")
			})
		})
	}
}

func TestNewMessagesThatInheritADeliverysPropertiesAllArrive(t *testing.T) {
	withRig(t, func(r *rig) {
		for _, id := range []string{newUniqueKey(), newUniqueKey() + "-0123456789ABCDEF", message.NewID()} {
			for _, uniqueKey := range []string{"K1", "K2", "K3", "K2"} { // The last is a retry.
				r.park(with("UNIQ_KEY", id[:8]+uniqueKey, "DELAYD_ID", id, "DELAYD_DUE_MS", "1", "DELAY", "1").saying(id))
			}
		}
		r.Equal(9, r.waiting())
	})
}

func TestAnIDThatAConsumerChoseIsNeverChanged(t *testing.T) {
	withRig(t, func(r *rig) {
		passOn := func(key string) send {
			return with("UNIQ_KEY", key, "DELAYD_ID", "step2", "DELAYD_DUE_MS", "1", "DELAY", "1")
		}
		r.park(passOn("K1"))
		r.park(passOn("K1"))
		r.refused(r.answer(passOn("K2")), protocol.CodeIllegalMessage, "in use")
		r.refused(r.answer(passOn("K2").saying("other")), protocol.CodeIllegalMessage, "in use")
		r.park(with("DELAYD_CANCEL", "step2"))
		r.Zero(r.waiting())
	})
}

func TestAnIDOfTheProducersOwn(t *testing.T) {
	withRig(t, func(r *rig) {
		order := func(uniqueKey string, queue int) send {
			return send{queue: queue, with: []string{"UNIQ_KEY", uniqueKey, "DELAYD_ID", "order-1", "DELAYD_DELAY", "1h"}}
		}
		r.park(order("K1", 0))
		time.Sleep(30 * time.Minute)
		r.park(order("K2", 1))
		r.refused(r.answer(order("K3", 2).saying("other")), protocol.CodeIllegalMessage, "DELAYD_REPLACE")
		r.Equal(1, r.waiting())

		r.park(with("DELAYD_CANCEL", "order-1"))
		r.park(order("K4", 3))
		r.Equal(message.Scheduled, r.get("order-1").State, "a new message after a cancel is to be delivered")

		r.park(with("DELAYD_CANCEL", "order-1"))
		r.refused(r.answer(order("K4", 0)), protocol.CodeIllegalMessage, "may be a retry")
		r.Zero(r.waiting())
	})
}

func TestASendThatRepeatsADeadLetterIsRefused(t *testing.T) {
	withRig(t, func(r *rig) {
		r.park(with("DELAYD_ID", "a", "DELAY", "1"))
		time.Sleep(2 * time.Second)
		_, err := r.claim().Settle(r.ctx, redisstore.Settlement{Action: redisstore.Bury, Reason: message.ReasonRefused})
		r.NoError(err)
		r.refused(r.answer(with("DELAYD_ID", "a", "DELAY", "1")), protocol.CodeIllegalMessage, "dead letter")
	})
}

func TestASendThatMeetsARememberedCancelIsRefused(t *testing.T) {
	withRig(t, func(r *rig) {
		_, err := r.intake.Cancel(r.ctx, message.Ref{ID: "a", Topic: topic, AnyKey: true}, message.CancelOptions{Remember: time.Hour})
		r.NoError(err)
		r.refused(r.answer(with("DELAYD_ID", "a", "DELAY", "1")), protocol.CodeIllegalMessage, "came first")
	})
}

func TestTheRetryOfARenamedMessageAfterTheFirstHasEnded(t *testing.T) {
	for _, end := range []string{"delivered", "recalled"} {
		t.Run(end, func(t *testing.T) {
			withRig(t, func(r *rig) {
				first := r.park(with("UNIQ_KEY", "KEY", "DELAY", "1"))
				second := with("UNIQ_KEY", "KEY", "DELAY", "3").saying("second")
				handle := r.park(second)
				if end == "recalled" {
					r.recall(first)
				}
				r.deliverAfter(2 * time.Second)
				r.Equal(handle, r.park(second))
				r.Equal([]string{"second"}, bodies(r.deliverAfter(time.Minute)))
			})
		})
	}
}
