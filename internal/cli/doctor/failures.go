package doctor

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"

	"github.com/delayd/delayd/internal/config/setting"
	"github.com/delayd/delayd/internal/observe/health"
	"github.com/delayd/delayd/internal/spelling"
	"github.com/delayd/delayd/message"
)

// manyFailing is the number of failing messages that is no longer bad luck.
const manyFailing = 10

// A message keeps only the text of its last error, so these match the destinations' own words.
// A new kind of destination says "no connection to" in an outage.
var (
	saysNoRoute = regexp.MustCompile(`no route matches|does not exist on any running|has no writable queue|is in the rooms`)
	saysDown    = regexp.MustCompile(`no connection to|no RocketMQ name server answers|have given no route|has left the topic's route|is not in the topic's route|has been silent`)
	// A healthy receiver can hang on one message, so this alone doesn't show that it is down.
	saysSilent = regexp.MustCompile(`no answer from`)

	// A token may stand in a webhook's path, and a broker's refusal may quote the access key.
	webhookURL = regexp.MustCompile(`https?://\S*[^\s:]`)
	aclRemark  = regexp.MustCompile(`(code 16): .*?(; check the access key|$)`)
)

// judgeFailures explains a topic's failures by the last error of the message that failed most often.
func (t overdueTopic) judgeFailures(failing []message.Status) health.Finding {
	worst := slices.MaxFunc(failing, func(a, b message.Status) int { return cmp.Compare(a.Attempts, b.Attempts) })
	lastError := aclRemark.ReplaceAllString(webhookURL.ReplaceAllStringFunc(worst.LastError, setting.Host), "$1$2")
	switch {
	case saysNoRoute.MatchString(lastError):
		return fromText(health.Problem, "the last attempt found no route: "+lastError, "run doctor with the nodes' --config").CausedBy(health.NoRoute)
	case saysDown.MatchString(lastError), saysSilent.MatchString(lastError) && (len(failing) >= manyFailing || t.obstacle != nil):
		return health.Problem.Finding("the last attempt didn't reach the destination: %s", lastError).CausedBy(health.DestinationDown).
			FixedBy("bring it back, or open the way to it from the nodes; the messages then go at their next retry")
	}
	status := health.Warning
	if len(failing) >= manyFailing || t.first.now.Sub(worst.DueAt) >= problemAfter {
		status = health.Problem
	}
	return status.Finding("retries are failing for at least %s; %q has had %s, and its last error is: %s",
		count(len(failing), "message"), worst.ID, count(worst.Attempts, "attempt"), lastError).CausedBy(health.Retrying).
		FixedBy("correct that at the destination, and the retries go through; `delayd list %s` shows each message's error", spelling.ShellWord(t.name))
}

// judgeHead reports the message that most others wait behind. keys counts the order keys that are stuck.
func judgeHead(topic string, head message.Status, followers, keys int) health.Finding {
	doing, others := "is being retried", ""
	if head.LastError == "" {
		doing = "is being sent"
	}
	if keys > 1 {
		others = fmt.Sprintf("; others wait likewise on %s", count(keys-1, "more key"))
	}
	return health.Warning.Finding("at least %d waiting behind %q, which is first in the order key %q and %s%s",
		followers, head.ID, head.OrderKey, doing, others).
		CausedBy(health.BehindKey).
		FixedBy("get that message through, or give it up with `delayd cancel --force --topic=%s --order-key=%s -- %s`",
			spelling.ShellWord(topic), spelling.ShellWord(head.OrderKey), spelling.ShellWord(head.ID))
}

func (f *facts) judgeDead() []health.Finding {
	if !f.backlog.hasStats() {
		return health.NotChecked.Only("needs the counts, from Redis or a node")
	}
	stats := f.backlog.last.stats
	topics := slices.DeleteFunc(slices.Sorted(maps.Keys(stats.Topics)), func(topic string) bool { return stats.Topics[topic].Dead == 0 })
	if len(topics) == 0 {
		return health.OK.Only("there are none")
	}
	slices.SortStableFunc(topics, func(a, b string) int { return cmp.Compare(stats.Topics[b].Dead, stats.Topics[a].Dead) })
	return []health.Finding{health.Warning.Finding("%s, in %s", count(stats.Dead, "dead letter"), health.Some(topics)).
		FixedBy("see why with `delayd dead list`, and then `delayd dead redrive TOPIC` or `delayd dead purge TOPIC`")}
}
