package park

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/alicebob/miniredis/v2/server"

	"github.com/delayd/delayd/internal/rocketmq/protocol"
	"github.com/delayd/delayd/message"
)

func TestAConsumerSeesWhatTheProducerSent(t *testing.T) {
	withRig(t, func(r *rig) {
		s := compressed(with("UNIQ_KEY", "KEY", "TAGS", "paid|late", "KEYS", "k1 k2", "shop", "杭州", "__SHARDINGKEY", "user-7",
			"WAIT", "true", "PGROUP", "shop", "TIMER_DELAY_MS", "1500").saying(largeBody))
		s.flag, s.queue = 7, 3
		response := r.answer(s)
		r.Equal(protocol.Fields{
			"msgId": "7F000001000026AC7FFFFFFFFFFFFFFF", "queueId": "3", "queueOffset": "0",
			"MSG_REGION": "DefaultRegion", "TRACE_ON": "true", "recallHandle": response.Fields["recallHandle"],
		}, response.Fields)

		r.Empty(r.deliverAfter(1499 * time.Millisecond))
		d := r.deliverAfter(2 * time.Millisecond)[0]
		r.Equal(map[string]string{
			"UNIQ_KEY": "KEY", "TAGS": "paid|late", "KEYS": "k1 k2", "shop": "杭州", "__SHARDINGKEY": "user-7",
			"DELAYD_ID": "KEY", "DELAYD_DUE_MS": protocol.Decimal(d.DueAt.UnixMilli()),
		}, seen(d))
		r.Equal(largeBody, string(d.Body))
		r.EqualValues(7, d.Flag)
		r.Equal(message.Queue{Cluster: "main", Broker: "broker-a", ID: 3}, d.Queue)
	})
}

func TestEachWayToGiveADelay(t *testing.T) {
	withRig(t, func(r *rig) {
		r.guard.limits.DelayLevels = []time.Duration{time.Minute, 48 * time.Hour}
		for id, c := range map[string]struct {
			with []string
			want time.Duration
		}{
			"the broker's level":     {[]string{"DELAY", "1"}, time.Minute},
			"a level past its last":  {[]string{"DELAY", "18"}, 48 * time.Hour},
			"a level before a timer": {[]string{"DELAY", "1", "TIMER_DELAY_SEC", "5"}, time.Minute},
			"seconds":                {[]string{"TIMER_DELAY_SEC", "2592000"}, 30 * 24 * time.Hour},
			"delayd's":               {[]string{"DELAYD_DELAY", "90m"}, 90 * time.Minute},
			"delayd's and a level":   {[]string{"DELAYD_DELAY_MS", "250", "DELAY", "2"}, 250 * time.Millisecond},
		} {
			r.park(with(append(c.with, "DELAYD_ID", id)...))
			stored := r.get(id)
			r.Equal(c.want, stored.DueAt.Sub(stored.CreatedAt), id)
		}
		r.park(with("UNIQ_KEY", "instant", "TIMER_DELIVER_MS", "1900000000123", "DELAYD_TTL", "1h"))
		r.EqualValues(1900000000123, r.get("instant").DueAt.UnixMilli())
		r.Equal(time.Hour, r.get("instant").TTL)
	})
}

func TestWhereAMessageIsPinned(t *testing.T) {
	withRig(t, func(r *rig) {
		chosen := message.Queue{Cluster: "main", Broker: "broker-a", ID: 2}
		for id, c := range map[string]struct {
			send     send
			queue    message.Queue
			orderKey string
		}{
			"by its queue":          {send{queue: 2}, chosen, chosen.OrderKey()},
			"a sharding key":        {send{queue: 2, with: []string{"SHARDING_KEY", "k"}}, chosen, "k"},
			"an odd sharding key":   {send{queue: 2, with: []string{"SHARDING_KEY", "a\tb"}}, chosen, chosen.OrderKey()},
			"delayd's order key":    {send{queue: 2, with: []string{"DELAYD_ORDER_KEY", "k"}}, message.Queue{}, "k"},
			"any queue":             {send{queue: -1}, message.Queue{}, ""},
			"a topic for a webhook": {send{queue: 2, topic: "hooks"}, message.Queue{}, ""},
		} {
			c.send.with = append(c.send.with, "UNIQ_KEY", id, "DELAY", "1")
			r.park(c.send)
			r.Equal(c.queue, r.get(id).Queue, id)
			r.Equal(c.orderKey, r.get(id).OrderKey, id)
		}
	})
}

func TestWhatCanNeverBeDeliveredIsRefusedWithTheReason(t *testing.T) {
	withRig(t, func(r *rig) {
		r.guard.limits.MaxBodyBytes = 64 << 10
		timed := with("DELAY", "1")
		for words, s := range map[string]send{
			`"DELAYD_DEALY" is no property`: with("DELAYD_DEALY", "1h"),
			`"delayd_delay" is no property`: with("delayd_delay", "1h", "DELAY", "1"),
			"DELAYD_DELAY: ":                with("DELAYD_DELAY", "soon"),
			"give exactly one of":           with("DELAYD_ORDER_KEY", "k"),
			`TIMER_DELAY_SEC is "5s"`:       with("TIMER_DELAY_SEC", "5s"),
			"100 years":                     with("TIMER_DELAY_SEC", "9223372036854775807"),
			"DELAYD_TOPIC: ":                with("DELAYD_TOPIC", "payroll", "DELAYD_DELAY", "1h"),
			"DELAYD_ID: ":                   with("DELAYD_ID", strings.Repeat("x", 200), "DELAY", "1"),
			"the inbox of delayd's relay":   with("TRAN_MSG", "true", "TIMER_DELAY_SEC", "5"),
			"maxMessageSize is 65536":       timed.saying(strings.Repeat("x", 64<<10+1)),
			"inflates to more than":         compressed(timed.saying(strings.Repeat("x", message.MaxBodyBytes+1))),
			"can't be inflated":             {with: timed.with, sysFlag: protocol.SysFlagCompressed},
			"1h":                            with("DELAYD_DELAY", "2h").on(smallTopic),
		} {
			r.refused(r.answer(s), protocol.CodeIllegalMessage, words)
			r.Contains(r.LastRefusal().Reason, words)
		}
		r.Zero(r.waiting())
		r.EqualValues(13, r.Count(Invalid))
		r.True(r.inflated.TryAcquire(maxInflatedBytes), "a reservation has leaked")
	})
}

func TestTheGuardsRefusalStopsEveryKindOfRequest(t *testing.T) {
	withRig(t, func(r *rig) {
		handle := r.park(with("DELAYD_ID", "a", "DELAY", "1"))
		before := r.get("a")
		r.guard.refusals = map[string]*frame{topic: {Code: protocol.CodeNoPermission, Remark: "wrong key"}}
		for _, response := range r.answerAll(
			with("DELAY", "1").frame(), batchOf(with("DELAY", "1")).frame(), with("DELAYD_CANCEL", "a").frame(),
			with("DELAYD_REPLACE", "a", "DELAY", "2").frame(), with("DELAYD_RESCHEDULE", "a", "DELAY", "2").frame(),
			protocol.Recall{Topic: topic, Handle: handle}.Frame(),
		) {
			r.Equal(&frame{Code: protocol.CodeNoPermission, Remark: "wrong key"}, response)
		}
		r.Equal(before, r.get("a"))
		r.Equal(1, r.waiting())
		r.EqualValues(6, r.Count(Denied))
	})
}

func TestAReadOnlyTopicTakesCancelsButNoMessages(t *testing.T) {
	withRig(t, func(r *rig) {
		handle := r.park(with("DELAYD_ID", "a", "DELAY", "1"))
		r.guard.isReadOnly = true
		for _, s := range []send{with("DELAY", "1"), with("DELAYD_REPLACE", "a", "DELAY", "1"), with("DELAYD_CANCEL", "false", "DELAY", "1")} {
			r.refused(r.answer(s), protocol.CodeNoPermission, "read-only")
		}
		r.park(with("DELAYD_RESCHEDULE", "a", "DELAY", "2"))
		r.park(with("DELAYD_CANCEL", "a"))
		r.Equal(protocol.CodeSuccess, r.recall(handle).Code)
		r.Zero(r.waiting())
	})
}

func TestALevelIsNeverGuessed(t *testing.T) {
	for words, fail := range map[string]func(*fakeGuard){
		"no connection":    func(g *fakeGuard) { g.limitsErr = errors.New("no connection") },
		"use DELAYD_DELAY": func(g *fakeGuard) { g.limits.Assumed = true },
	} {
		t.Run(words, func(t *testing.T) {
			withRig(t, func(r *rig) {
				fail(r.guard)
				r.Nil(r.answer(with("DELAY", "3")), "the broker should get it")
				for _, s := range []send{with("DELAY", "3", "DELAYD_ID", "a"), with("DELAY", "3", "DELAYD_TTL", "1h"), batchOf(with("DELAY", "3"))} {
					r.refused(r.answer(s), protocol.CodeNotAvailable, words)
				}
				r.Zero(r.waiting())
				r.park(with("TIMER_DELAY_SEC", "5"))
			})
		})
	}
}

func TestAClientIsToldToTryAgain(t *testing.T) {
	timed := with("DELAY", "1")
	t.Run("at a quota", func(t *testing.T) {
		withRig(t, func(r *rig) {
			r.park(timed.on(smallTopic))
			r.park(timed.on(smallTopic))
			r.refused(r.answer(timed.on(smallTopic)), protocol.CodeNotAvailable, "quota")
			r.EqualValues(1, r.Count(Quota))
		})
	})
	t.Run("while Redis is full", func(t *testing.T) {
		withRig(t, func(r *rig) {
			r.redis.SetError("OOM command not allowed when used memory > 'maxmemory'.")
			r.refused(r.answer(timed), protocol.CodeNotAvailable, "maxmemory")
		})
	})
	t.Run("in time, while Redis is frozen", func(t *testing.T) {
		withRig(t, func(r *rig) {
			thaw := make(chan struct{})
			defer close(thaw)
			r.redis.Server().SetPreHook(func(*server.Peer, string, ...string) bool { <-thaw; return false })
			start := time.Now()
			r.refused(r.answer(timed), protocol.CodeNotAvailable, "may or may not")
			r.Less(time.Since(start), 3*time.Second)
		})
	})
	t.Run("after too long in a queue", func(t *testing.T) {
		withRig(t, func(r *rig) {
			stale := r.Take(timed.frame())
			time.Sleep(answerWithin)
			responses := r.Answer(r.ctx, r.peer, []*Request{stale, r.Take(timed.frame())})
			r.refused(responses[0], protocol.CodeNotAvailable, "overloaded")
			r.Equal(protocol.CodeSuccess, responses[1].Code)
			r.Equal(1, r.waiting())
		})
	})
	t.Run("with no room to inflate", func(t *testing.T) {
		withRig(t, func(r *rig) {
			r.True(r.inflated.TryAcquire(maxInflatedBytes - protocol.MaxBodyBytes))
			r.park(compressed(timed.saying(largeBody)))
			r.True(r.inflated.TryAcquire(1))
			r.refused(r.answer(compressed(timed.saying(largeBody))), protocol.CodeNotAvailable, "overloaded")
		})
	})
}
