package park

import (
	"context"
	"testing"
	"time"

	"github.com/delayd/delayd/internal/intake"
	"github.com/delayd/delayd/internal/intake/topicset"
	"github.com/delayd/delayd/internal/redisstore"
	"github.com/delayd/delayd/internal/rocketmq/protocol"
)

// about is a request about the id k.
func about(action, uniqueKey string, pairs ...string) send {
	return with(append(pairs, "DELAYD_"+action, "k", "UNIQ_KEY", uniqueKey)...).saying(uniqueKey)
}

// frameBehind is a try from a producer whose clock is behind.
func (s send) frameBehind(by time.Duration) *frame {
	try := protocol.DecodeSend(s.frame())
	try.BornAtMs -= by.Milliseconds()
	return try.Frame()
}

func TestAReplaceKeepsTheOrderKey(t *testing.T) {
	for _, property := range []string{"DELAYD_ORDER_KEY", "__SHARDINGKEY"} {
		t.Run(property, func(t *testing.T) {
			withRig(t, func(r *rig) {
				r.park(about("ID", "old", "DELAY", "1", property, "u1"))
				before := r.get("k")
				r.peer.Broker = "broker-b"
				r.park(about("REPLACE", "new", "DELAY", "1"))
				r.Equal(1, r.waiting())
				r.Equal("u1", r.get("k").OrderKey)
				r.Equal(before.Queue, r.get("k").Queue)
				r.Equal([]string{"new"}, bodies(r.deliverAfter(time.Minute)))
			})
		})
	}
}

func TestTheRetryOfAReplaceMakesNoDuplicate(t *testing.T) {
	for _, id := range []string{"k", "another"} { // It has a message to replace, or none.
		t.Run(id, func(t *testing.T) {
			withRig(t, func(r *rig) {
				r.park(with("DELAYD_ID", id, "DELAYD_DELAY", "1h"))
				replace := about("REPLACE", "new", "DELAY", "1")
				handle := r.park(replace)
				time.Sleep(2 * time.Second)
				claimed := r.claim()
				r.Equal(handle, r.park(replace))
				r.NoError(r.ack(claimed))
				r.Equal(handle, r.park(replace))
				r.Empty(r.deliverAfter(time.Minute))

				r.park(replace)
				r.Len(r.deliverAfter(time.Minute), 1, "so long after, it is no retry")
			})
		})
	}
}

func TestNoTryOfAChangeUndoesALaterRequest(t *testing.T) {
	cancel, submit := about("CANCEL", "later"), about("ID", "later", "DELAYD_DELAY", "1h")
	replace, reschedule := about("REPLACE", "later", "DELAYD_DELAY", "1h"), about("RESCHEDULE", "later", "DELAYD_DELAY", "1h")
	earlyReplace, earlyReschedule := about("REPLACE", "early", "DELAYD_DELAY", "1m"), about("RESCHEDULE", "early", "DELAYD_DELAY", "1m")
	for name, c := range map[string]struct {
		early, later send
		code         int
	}{
		"replace, cancel":        {earlyReplace, cancel, protocol.CodeIllegalMessage},
		"replace, replace":       {earlyReplace, replace, protocol.CodeIllegalMessage},
		"replace, reschedule":    {earlyReplace, reschedule, protocol.CodeIllegalMessage},
		"reschedule, cancel":     {earlyReschedule, cancel, protocol.CodeIllegalOperation},
		"reschedule, replace":    {earlyReschedule, replace, protocol.CodeIllegalMessage},
		"reschedule, reschedule": {earlyReschedule, reschedule, protocol.CodeIllegalMessage},
		"cancel, submit":         {about("CANCEL", "early"), submit, protocol.CodeIllegalMessage},
		"cancel, replace":        {about("CANCEL", "early"), replace, protocol.CodeIllegalMessage},
	} {
		t.Run(name, func(t *testing.T) {
			withRig(t, func(r *rig) {
				r.park(about("ID", "first", "DELAYD_DELAY", "2h"))
				held := c.early.frame()
				time.Sleep(time.Millisecond)
				r.park(c.early)
				r.park(c.later)
				want := r.get("k")
				for _, try := range []*frame{held, c.early.frame()} {
					r.Equal(c.code, r.answerAll(try)[0].Code)
					r.Equal(want, r.get("k"))
				}
			})
		})
	}
}

func TestAChangeIsAppliedWhateverItsProducersClock(t *testing.T) {
	withRig(t, func(r *rig) {
		r.park(about("ID", "first", "DELAYD_DELAY", "1h"))
		for _, s := range []send{about("RESCHEDULE", "K1", "DELAY", "3"), about("REPLACE", "K2", "DELAY", "4"), about("CANCEL", "K3")} {
			before, try := r.get("k"), s.frameBehind(time.Hour)
			r.Zero(r.answerAll(try)[0].Code)
			after := r.get("k")
			r.NotEqual(before, after)
			r.Zero(r.answerAll(try)[0].Code)
			r.Equal(after, r.get("k"))
		}
		r.Zero(r.waiting())
	})
}

func TestAChangeThatIsSentOverAndOverKeepsPostponing(t *testing.T) {
	for _, action := range []string{"REPLACE", "RESCHEDULE"} {
		t.Run(action, func(t *testing.T) {
			withRig(t, func(r *rig) {
				r.park(about("ID", "first", "DELAYD_DELAY", "10s"))
				for range 10 {
					r.park(about(action, "KEY", "DELAYD_DELAY", "10s"))
					r.Empty(r.deliverAfter(8 * time.Second))
				}
				r.Len(r.deliverAfter(time.Minute), 1)
			})
		})
	}
}

// interruptedStore runs a function after a change has left its first note, and before it is applied.
type interruptedStore struct {
	redisstore.View
	interrupt func() error
}

func (s *interruptedStore) Within(topicset.Set) *interruptedStore { return s }

func (s *interruptedStore) SwapNote(ctx context.Context, name, old, next string) (string, error) {
	found, err := s.View.SwapNote(ctx, name, old, next)
	if interrupt := s.interrupt; interrupt != nil {
		s.interrupt, err = nil, interrupt()
	}
	return found, err
}

// answerInterrupted answers on another node, which is interrupted once.
func (r *rig) answerInterrupted(s send, interrupt func() error) *frame {
	other, options := *r, r.options
	options.Intake = intake.New(&interruptedStore{r.store.Within(topicset.All()), interrupt}, intake.Options{}).Within(topicset.All())
	other.Parker = New(options)
	return other.answer(s)
}

func TestACancelThatIsInterrupted(t *testing.T) {
	cancel, replace := about("CANCEL", "KEY"), about("REPLACE", "new", "DELAY", "3")
	for name, c := range map[string]struct {
		meanwhile     []send
		err           error
		code, waiting int
	}{
		"by another's change":            {meanwhile: []send{replace}},
		"by a full Redis":                {err: redisstore.ErrFull},
		"by its retry and a new message": {meanwhile: []send{cancel, replace}, code: protocol.CodeIllegalMessage, waiting: 1},
		"by a failure":                   {err: redisstore.ErrUnavailable, code: protocol.CodeNotAvailable},
	} {
		t.Run(name, func(t *testing.T) {
			withRig(t, func(r *rig) {
				r.park(about("ID", "first", "DELAY", "3"))
				response := r.answerInterrupted(cancel, func() error {
					for _, s := range c.meanwhile {
						r.park(s)
					}
					return c.err
				})
				r.Equal(c.code, response.Code, response.Remark)
				if response.Code == protocol.CodeNotAvailable {
					r.park(cancel)
				}
				r.Equal(c.waiting, r.waiting())
			})
		})
	}
}

func TestAFullRedisTakesNoRescheduleSinceALateTryCouldUndoTheNext(t *testing.T) {
	withRig(t, func(r *rig) {
		r.park(about("ID", "first", "DELAY", "3"))
		response := r.answerInterrupted(about("RESCHEDULE", "KEY", "DELAY", "1"), func() error { return redisstore.ErrFull })
		r.Equal(protocol.CodeNotAvailable, response.Code, response.Remark)
	})
}

func TestATraceContextThatIsNewInEachTryHidesNoRetry(t *testing.T) {
	withRig(t, func(r *rig) {
		r.park(with("UNIQ_KEY", "KEY", "DELAY", "1").saying("first"))
		for _, span := range []string{"00f067aa0ba902b7", "00f067aa0ba902b8"} {
			parent := "00-4bf92f3577b34da6a3ce929d0e0e4736-" + span + "-01"
			r.park(with("UNIQ_KEY", "KEY", "DELAY", "3", "traceparent", parent).saying("renamed"))
		}
		r.Equal(2, r.waiting())
	})
}
