package doctor

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/delayd/delayd/internal/observe/health"
	"github.com/delayd/delayd/internal/observe/overview"
	"github.com/delayd/delayd/internal/redisstore/keys"
	"github.com/delayd/delayd/message"
)

// scene is one topic, t, in two snapshots 2 s apart. It starts with 100 untried messages, 10 s late, that don't move.
type scene struct {
	facts
	t *testing.T
}

func newScene(t *testing.T) *scene {
	t.Helper()
	newSnapshot := func(now time.Time) *snapshot {
		return &snapshot{now: now, at: now, cluster: overview.Cluster{Shards: 16, Nodes: []overview.Node{{ID: "n"}}}, stats: message.Stats{
			Topics: map[string]message.Counts{"t": {Due: 100}}, Controls: map[string]message.Control{}, OldestDue: map[string]time.Time{},
		}}
	}
	start := time.UnixMilli(1798761600000)
	s := &scene{t: t, facts: facts{backlog: backlogFacts{first: newSnapshot(start), last: newSnapshot(start.Add(2 * time.Second))}}}
	return s.sampled(10*time.Second, untried)
}

var untried = message.Status{Message: message.Message{ID: "u"}, State: message.Scheduled}

func failed(id, key, lastError string) message.Status {
	return message.Status{Message: message.Message{ID: id, OrderKey: key}, State: message.Scheduled, Attempts: 3, LastError: lastError}
}

func keyed(id, key string, state message.State) message.Status {
	return message.Status{Message: message.Message{ID: id, OrderKey: key}, State: state}
}

func (s *scene) sampled(late time.Duration, messages ...message.Status) *scene {
	b := &s.backlog
	due := b.first.now.Add(-late)
	b.first.stats.OldestDue["t"], b.last.stats.OldestDue["t"] = due, due
	for i := range messages {
		messages[i].DueAt, messages[i].CreatedAt = due, due.Add(-time.Hour)
	}
	b.samples = map[string][]message.Status{"t": messages}
	return s
}

func (s *scene) then(counts message.Counts) *scene {
	s.backlog.last.stats.Topics["t"] = counts
	return s
}

func (s *scene) under(control message.Control) *scene {
	s.backlog.last.stats.Controls["t"] = control
	return s
}

// withWebhookDown has the topic go to a webhook that this machine can't reach.
func (s *scene) withWebhookDown() *scene {
	surveyed := gather(s.t.Context(), deployment(s.t, "", "--webhook=http://"+refusing(s.t)+"/hunter2"))
	s.config, s.surveys = surveyed.config, surveyed.surveys
	return s
}

func (s *scene) says(want ...said) {
	s.t.Helper()
	findings := s.judgeOverdue()
	expect(s.t, findings, want...)
	assert.NotContains(s.t, fmt.Sprint(findings), "hunter2")
}

var nothing = said{health.OK, "", "nothing is held up"}

func TestALittleLatenessIsNoFinding(t *testing.T) {
	newScene(t).sampled(900*time.Millisecond, failed("a", "", "500")).says(nothing)
	newScene(t).sampled(900*time.Millisecond, untried).withWebhookDown().says(nothing)
	newScene(t).sampled(2*time.Second, untried).says(nothing)
	newScene(t).then(message.Counts{}).says(nothing)

	justSubmitted := newScene(t).sampled(time.Hour, untried)
	justSubmitted.backlog.samples["t"][0].CreatedAt = justSubmitted.backlog.first.now
	justSubmitted.says(nothing)
	justSubmitted.withWebhookDown().says(nothing)
}

func TestATopicThatIsHeldBackSaysSo(t *testing.T) {
	newScene(t).sampled(time.Millisecond).under(message.Control{Paused: true}).says(said{health.Warning, health.Paused, "delayd topic resume t"})
	newScene(t).under(message.Control{PerSecond: 0.5}).says(said{health.Warning, health.RateLimited, "t (100 overdue, by up to 10s): the topic is limited to 0.5 a second, at which these take 3m20s"})
}

func TestALimitThatIsNotReachedIsNotBlamed(t *testing.T) {
	newScene(t).under(message.Control{PerSecond: 1000}).says(said{health.Warning, health.Backlog, "not moving"})
}

func TestOnlyAShardThatStaysFreeIsBlamedAndOnlyForItsOwnMessages(t *testing.T) {
	own := keys.ShardOf(untried.ID, "", 16)
	freeing := func(first, last int) *scene {
		s := newScene(t)
		s.backlog.first.cluster.UnownedShards, s.backlog.last.cluster.UnownedShards = []int{first}, []int{last}
		return s
	}
	freeing(own, own).says(said{health.Problem, health.NoOwner, "no owner"})
	expect(t, freeing(own, own).judgeShards(), said{health.Problem, "", "1 of 16 shards"})
	freeing(own^1, own^1).says(said{health.Warning, health.Backlog, "not moving"})
	expect(t, freeing(own^1, own).judgeShards(), said{health.OK, "", ""})

	s := newScene(t)
	s.backlog.last.cluster.Nodes = nil
	s.says(said{health.Problem, health.NoOwner, "no node is running"})
}

func TestWhatThisMachineCantReachIsBlamedOnlyIfTheNodesCantEither(t *testing.T) {
	newScene(t).withWebhookDown().says(said{health.Problem, health.DestinationDown, "start the receiver"})
	newScene(t).withWebhookDown().then(message.Counts{Due: 50}).says(said{health.Warning, health.Backlog, "draining"})
	newScene(t).withWebhookDown().sampled(10*time.Second, failed("a", "", "http://h answered 500")).says(said{health.Warning, health.Retrying, "500"})
}

func TestTheLastErrorTellsTheCauseWithoutItsSecrets(t *testing.T) {
	for lastError, want := range map[string]said{
		`no route matches the topic "t"; add one`:                       {health.Problem, health.NoRoute, "| add one"},
		"no connection to https://h/hunter2: refused":                   {health.Problem, health.DestinationDown, "https://h: refused"},
		"https://h/hunter2 answered 500":                                {health.Warning, health.Retrying, `"a" has had 3 attempts, and its last error is: https://h answered 500`},
		"broker b answered with code 16: hunter2; check the access key": {health.Warning, health.Retrying, "code 16; check the access key"},
	} {
		newScene(t).sampled(10*time.Second, failed("a", "", lastError), untried).says(want)
	}
	silent := failed("a", "", "no answer from http://h within 15s")
	newScene(t).sampled(20*time.Second, silent).says(said{health.Warning, health.Retrying, "no answer"})
	newScene(t).sampled(20*time.Second, silent).withWebhookDown().says(said{health.Problem, health.DestinationDown, "no answer"})
	newScene(t).sampled(problemAfter, failed("a", "", "500")).says(said{health.Problem, health.Retrying, ""})
	newScene(t).sampled(10*time.Second, slices.Repeat([]message.Status{failed("a", "", "500")}, manyFailing)...).says(said{health.Problem, health.Retrying, "at least 10"})
}

func TestFollowersAreBlamedOnTheirKeysHead(t *testing.T) {
	follower := keyed("b", "it's", message.Scheduled)
	newScene(t).sampled(10*time.Second, failed("a", "it's", "500"), follower, follower).says(
		said{health.Warning, health.Retrying, "500"},
		said{health.Warning, health.BehindKey, `at least 2 waiting behind "a", which is first in the order key "it's" and is being retried | ` +
			`get that message through, or give it up with ` + "`" + `delayd cancel --force --topic=t --order-key='it'\''s' -- a`})

	inFlight := func() *scene {
		return newScene(t).sampled(10*time.Second, keyed("a", "it's", message.Delivering), follower)
	}
	inFlight().says(said{health.Warning, health.BehindKey, "is being sent"})
	inFlight().then(message.Counts{Due: 50}).says(said{health.Warning, health.Backlog, "draining"})
}

func TestABacklogIsToldByItsPace(t *testing.T) {
	newScene(t).then(message.Counts{Due: 70, Delivering: 10}).says(said{health.Warning, health.Backlog, "draining at 10 a second, and will be gone in about 8s"})
	newScene(t).sampled(time.Hour, untried).then(message.Counts{Due: 80}).says(said{health.Warning, health.Backlog, "draining"})
	newScene(t).sampled(time.Hour, untried).says(said{health.Problem, health.Backlog, "not moving"})
	newScene(t).then(message.Counts{Delivering: 100}).says(said{health.Warning, health.Backlog, "has yet to answer for 100"})
	newScene(t).sampled(10*time.Second, failed("a", "", "500"), untried).then(message.Counts{Due: 50}).
		says(said{health.Warning, health.Retrying, "500"}, said{health.Warning, health.Backlog, "draining"})

	growing := newScene(t).then(message.Counts{Due: 200})
	growing.backlog.last.stats.OldestDue["t"] = growing.backlog.first.now
	growing.says(said{health.Warning, health.Backlog, "others fall due as fast or faster"})

	unsampled := newScene(t)
	unsampled.backlog.samples = nil
	unsampled.says(said{health.Warning, "", "were not read"})
}
