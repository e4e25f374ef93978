package doctor

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/delayd/delayd/internal/observe/health"
	"github.com/delayd/delayd/internal/redisstore/keys"
	"github.com/delayd/delayd/internal/spelling"
	"github.com/delayd/delayd/message"
)

const (
	// lateAfter is the lateness from which doctor looks for a cause.
	lateAfter = time.Second
	// backlogAfter is the lateness that is reported even with no cause found. It is above the 2 s
	// that a poller loses if it misses a wake-up.
	backlogAfter = 3 * time.Second
	// problemAfter is the lateness that turns a warning into a problem.
	problemAfter = time.Minute
)

func (f *facts) judgeOverdue() []health.Finding {
	b := &f.backlog
	if b.last == nil {
		return f.noSource()
	}
	if !b.hasStats() {
		return judgeReadError("the counts", b.last.statsErr)
	}
	var causes grouping
	unowned := b.unowned()
	for _, topic := range b.first.mostOverdue() {
		if b.last.unsent(topic) == 0 {
			continue
		}
		t := overdueTopic{backlogFacts: b, name: topic, unownedShards: unowned, obstacle: f.obstacle(topic)}
		for _, finding := range t.diagnose() {
			causes.add(topic, finding)
		}
	}
	return health.OrOK(causes.described(b.describeOverdue), "nothing is held up")
}

func (b *backlogFacts) describeOverdue(topics []string) string {
	unsent, lateness := 0, time.Duration(0)
	for _, topic := range topics {
		unsent, lateness = unsent+b.last.unsent(topic), max(lateness, b.lateness(topic))
	}
	return fmt.Sprintf("%d overdue, by up to %s", unsent, spelling.Roughly(lateness))
}

// overdueTopic had unsent messages in both snapshots.
type overdueTopic struct {
	*backlogFacts
	name          string
	unownedShards []int
	// obstacle, if set, is what stops the topic by the config, and by this machine's probes.
	obstacle *health.Finding
}

// diagnose returns the causes of the topic's lateness, of which there can be several, or none.
func (t overdueTopic) diagnose() []health.Finding {
	control := t.last.stats.Controls[t.name]
	sample, sampled := t.samples[t.name]
	switch {
	case control.Paused:
		return []health.Finding{health.Warning.Finding("the topic is paused").CausedBy(health.Paused).
			FixedBy("delayd topic resume %s", spelling.ShellWord(t.name))}
	case t.hasNoNode():
		return []health.Finding{health.Problem.Finding("no node is running").CausedBy(health.NoOwner).FixedBy(startANode)}
	case !t.isLate(t.name):
		return nil
	}

	waits := t.classify(sample)
	var findings []health.Finding
	// The nodes may reach what this machine can't, so an obstacle counts only if messages are
	// stuck untried. Where messages have failed, their own errors say more.
	if t.obstacle != nil && len(waits.failing) == 0 && (waits.untried > 0 || !sampled) && !t.isMoving() && !t.isLimited() {
		findings = append(findings, *t.obstacle)
	} else {
		findings = t.judgeWaits(waits)
	}
	if len(waits.unowned) > 0 {
		findings = append(findings, health.Problem.Finding("some are on a shard that has no owner").CausedBy(health.NoOwner).
			FixedBy("see the finding on shards"))
	}
	// A failing topic backs off, so its untried messages need no finding of their own.
	switch explained := len(findings) > 0; {
	case explained && !t.isDraining():
	case t.isLimited() && (waits.untried > 0 || !sampled):
		findings = append(findings, t.judgeLimit(control.PerSecond))
	case waits.longestUntried >= backlogAfter:
		findings = append(findings, t.judgeBacklog())
	case !sampled && t.lateness(t.name) >= backlogAfter:
		findings = append(findings, health.Warning.Finding("their messages were not read, since only %d topics' are", maxSampledTopics).
			FixedBy("deal with the findings above and run doctor again, or see `delayd list TOPIC`"))
	}
	return findings
}

// waits are a topic's sampled messages that are late, by what each waits for.
type waits struct {
	unowned, failing []message.Status
	// heads are stuck at the front of their order keys, and behind counts those that wait for each.
	heads  []message.Status
	behind map[message.Ref]int
	// The untried wait for nothing but their turn, or for a first answer.
	untried        int
	longestUntried time.Duration
}

func (t overdueTopic) classify(sample []message.Status) waits {
	w := waits{behind: map[message.Ref]int{}}
	heads := map[string]message.Status{}
	for _, m := range sample {
		// A message that came with a time in the past has waited only since it came.
		waited := min(t.first.now.Sub(m.DueAt), t.first.now.Sub(m.CreatedAt))
		head, follows := heads[m.OrderKey]
		// A key that keeps moving is a backlog like any other.
		if !follows && m.OrderKey != "" && (m.LastError != "" || m.State == message.Delivering && !t.isMoving()) {
			heads[m.OrderKey] = m
		}
		switch {
		case waited < lateAfter:
		case len(t.unownedShards) > 0 && slices.Contains(t.unownedShards, keys.ShardOf(m.ID, m.OrderKey, t.last.cluster.Shards)):
			w.unowned = append(w.unowned, m)
		case follows && m.State == message.Scheduled:
			w.behind[head.Ref()]++
			if w.behind[head.Ref()] == 1 {
				w.heads = append(w.heads, head)
			}
		case m.LastError != "":
			w.failing = append(w.failing, m)
		default:
			w.untried, w.longestUntried = w.untried+1, max(w.longestUntried, waited)
		}
	}
	return w
}

func (t overdueTopic) judgeWaits(w waits) (findings []health.Finding) {
	if len(w.failing) > 0 {
		failure := t.judgeFailures(w.failing)
		findings = append(findings, failure)
		if failure.Cause != health.Retrying {
			return findings // The whole topic is stuck, whatever its order keys.
		}
	}
	if len(w.heads) > 0 {
		head := slices.MaxFunc(w.heads, func(a, b message.Status) int { return cmp.Compare(w.behind[a.Ref()], w.behind[b.Ref()]) })
		findings = append(findings, judgeHead(t.name, head, w.behind[head.Ref()], len(w.heads)))
	}
	return findings
}

// drainRate is how many fewer unsent messages there were each second, between the snapshots.
func (t overdueTopic) drainRate() float64 {
	if t.first == t.last {
		return 0
	}
	return float64(t.first.unsent(t.name)-t.last.unsent(t.name)) / t.last.at.Sub(t.first.at).Seconds()
}

func (t overdueTopic) isDraining() bool { return t.drainRate() > 0 }

// isMoving reports whether old messages leave, even if new ones come faster.
func (t overdueTopic) isMoving() bool {
	before, waited := t.first.stats.OldestDue[t.name]
	return t.isDraining() || waited && t.last.stats.OldestDue[t.name].After(before)
}

// isLimited reports whether the topic has a limit that could account for a second's lateness.
func (t overdueTopic) isLimited() bool {
	perSecond := t.last.stats.Controls[t.name].PerSecond
	return perSecond > 0 && float64(t.first.stats.Topics[t.name].Due) >= perSecond
}

// timeToClear is how long the unsent messages take at a pace of so many a second.
func (t overdueTopic) timeToClear(pace float64) string {
	return spelling.Roughly(time.Duration(max(min(float64(t.last.unsent(t.name))/pace, 1e9), 1) * float64(time.Second)))
}

func (t overdueTopic) judgeLimit(perSecond float64) health.Finding {
	return health.Warning.Finding("the topic is limited to %s a second, at which these take %s",
		rate(perSecond), t.timeToClear(perSecond)).CausedBy(health.RateLimited).
		FixedBy("wait, or raise the limit with `delayd topic limit %s N`; 0 removes it", spelling.ShellWord(t.name))
}

func (t overdueTopic) judgeBacklog() health.Finding {
	const speedUp = "add nodes or speed up the destination (for a webhook, try a higher --webhook-concurrency)"
	status := health.Warning
	if t.lateness(t.name) >= problemAfter {
		status = health.Problem
	}
	var finding health.Finding
	switch drainRate, sending := t.drainRate(), t.last.stats.Topics[t.name].Delivering; {
	case t.first == t.last:
		finding = health.Warning.Finding("a backlog, whose pace couldn't be measured").FixedBy("run doctor again")
	case drainRate > 0:
		finding = health.Warning.Finding("a backlog that is draining at %s a second, and will be gone in about %s",
			rate(drainRate), t.timeToClear(drainRate)).
			FixedBy("wait; to hurry it, %s", speedUp)
	case t.isMoving():
		finding = status.Finding("a backlog that is not shrinking: messages leave, but others fall due as fast or faster").FixedBy(speedUp)
	case sending > 0:
		finding = status.Finding("the destination has yet to answer for %d, and none has left meanwhile", sending).
			FixedBy("see why it is slow; a send that times out is tried again")
	default:
		finding = status.Finding("a backlog that is not moving, though nothing has failed").
			FixedBy("run doctor again, since a node that has just died keeps its shards for 6s; " +
				"then see the nodes' logs: the relay, or a destination that is unreachable or overloaded, can hold a topic")
	}
	return finding.CausedBy(health.Backlog)
}

func rate(perSecond float64) string {
	if perSecond >= 100 {
		return fmt.Sprintf("%.0f", perSecond)
	}
	return fmt.Sprintf("%.3g", perSecond)
}
