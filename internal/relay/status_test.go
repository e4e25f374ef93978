package relay

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/delayd/delayd/internal/redisstore"
	"github.com/delayd/delayd/internal/rocketmq/protocol"
	"github.com/delayd/delayd/internal/rocketmq/remoting"
)

func TestTheStatusShowsABacklogItsCauseAndTheLastReject(t *testing.T) {
	r := newRigWithRejects(t)
	r.store.fault.Store(&redisstore.ErrFull)
	r.send(0, "x", toOrders)
	r.send(0, "x", "UNIQ_KEY=BAD;DELAYD_TOPIC=orders")
	r.run()
	r.await("the backlog and its cause", func() bool {
		s := r.relay.Status()
		return s.Reading && s.Holding && s.Unread == 2 && s.Lag > 0 && strings.Contains(s.Problem, redisstore.ErrFull.Error())
	})

	r.store.fault.Store(nil)
	r.await("a sound relay", func() bool { s := r.relay.Status(); return s.Unread == 0 && s.Problem == "" && !s.Holding })
	got := r.relay.Status()
	assert.WithinDuration(t, time.Now(), got.LastReject.At, time.Minute)
	assert.Equal(t, Status{
		Inbox: inbox, Rejects: rejects, Group: "relay", Reading: true, Accepted: 1, Rejected: 1,
		LastReject: Reject{At: got.LastReject.At, Outcome: Invalid, Reason: r.reasons()[0], MessageID: "BAD", KeptIn: rejects},
	}, got)
}

func TestTheStatusAndACheckNameAMissingInboxOrRight(t *testing.T) {
	r := newRig(t)
	check := func() error {
		return Check(t.Context(), r.relay.settings, r.relay.options.NameServers, remoting.Dialer{})
	}
	assert.NoError(t, check())

	r.refuse(protocol.RequestHeartbeat, protocol.RequestSavedOffset)
	assert.ErrorContains(t, check(), "needs the right Sub")
	stop := r.run()
	r.await("the refusal", func() bool { return strings.Contains(r.relay.Status().Problem, "needs the right Sub") })
	stop()

	r.renew()
	r.relay.settings.Inbox = "absent"
	assert.ErrorIs(t, check(), remoting.ErrNoTopic)
	r.watch()
	r.await("the missing inbox", func() bool { return r.relay.Status().InboxMissing })
}
