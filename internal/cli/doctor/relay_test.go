package doctor

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/delayd/delayd/internal/observe/health"
	"github.com/delayd/delayd/internal/observe/overview"
	"github.com/delayd/delayd/internal/rocketmq/devbroker"
	"github.com/delayd/delayd/internal/rocketmq/protocol"
)

func TestTheInboxIsCheckedWithNoNodeRunning(t *testing.T) {
	t.Parallel()
	examine := func(broker string) []health.Finding {
		return of("relay", Examine(t.Context(), deployment(t, "", "--rocketmq", broker, "--relay-inbox=in", "--relay-topics=orders")))
	}
	refusing := func(request, code int) string {
		return startBroker(t, devbroker.Options{Intercept: func(f *protocol.Frame) *protocol.Frame {
			if f.Code != request {
				return nil
			}
			return &protocol.Frame{Code: code}
		}}, "in")
	}
	expect(t, examine(startBroker(t, devbroker.Options{}, "in")), said{health.OK, "", "could read the inbox in"})
	expect(t, examine(refusing(protocol.RequestRoute, protocol.CodeNoTopic)), said{health.Warning, "", "-t in`"})
	expect(t, examine(refusing(protocol.RequestRoute, protocol.CodeNoPermission)), said{health.Problem, "", "the inbox can't be read"})
}

func TestWhatTheRelayReportsIsExplained(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		change func(*overview.Relay)
		want   said
	}{
		"busy":          {func(r *overview.Relay) { r.Unread, r.LagMs = 500, 400 }, said{health.OK, "", "without delay"}},
		"an old reject": {func(r *overview.Relay) { r.LastReject = refusalAgo(25*time.Hour, "kept") }, said{health.OK, "", "lately"}},
		"a recent one": {
			func(r *overview.Relay) { r.Rejected, r.LastReject = 3, refusalAgo(time.Hour, "kept") },
			said{health.Warning, "", "1h ago: it has no due time; give it one | read them with `delayd tail kept --from-start`"},
		},
		"behind":        {func(r *overview.Relay) { r.Unread, r.LagMs = 7, 5000 }, said{health.Warning, "", "5s behind, with 7 messages unread"}},
		"holding":       {func(r *overview.Relay) { r.Holding = true }, said{health.Warning, "", "are held meanwhile"}},
		"stuck":         {func(r *overview.Relay) { r.LagMs = 60_000 }, said{health.Problem, "", "1m behind"}},
		"no inbox":      {func(r *overview.Relay) { r.InboxMissing = true }, said{health.Warning, "", "doesn't exist yet"}},
		"no group":      {func(r *overview.Relay) { r.Problem = "no group; create it" }, said{health.Problem, "", "can't relay: no group | create it"}},
		"another group": {func(r *overview.Relay) { r.Group = "other" }, said{health.Warning, "", "not every node does (b on"}},
	} {
		t.Run(name, func(t *testing.T) {
			sound := overview.Relay{Inbox: "in", Group: "in-relay"}
			changed := sound
			c.change(&changed)
			expect(t, reporting(overview.Intakes{Relay: &sound}, overview.Intakes{Relay: &changed}).judgeRelay(), c.want)
		})
	}

	without := reporting(overview.Intakes{})
	assert.Empty(t, without.judgeRelay())
	without.inbox = &inboxFacts{topic: "in"}
	expect(t, without.judgeRelay(), said{health.Problem, "", "no running node reads the inbox in"})
	expect(t, reporting(overview.Intakes{Relay: &overview.Relay{}}, overview.Intakes{}).judgeRelay(), said{health.Warning, "", "not every node does"})
}
