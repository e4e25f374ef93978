package faults

import (
	"fmt"
	"slices"

	"github.com/delayd/delayd/message"
)

// Rule is a promise that a history can break.
type Rule string

// The rules.
const (
	NeverLost        Rule = "nothing accepted is lost"
	NeverEarly       Rule = "nothing is early"
	NeverStalled     Rule = "everything due is delivered soon after the faults end"
	TrueCancel       Rule = "nothing cancelled is sent"
	TrueReplace      Rule = "a replaced version is not sent"
	PauseHolds       Rule = "a pause holds"
	EveryTick        Rule = "each tick arrives, with one delivery id"
	KeyOrder         Rule = "first arrivals keep their order"
	OneDeliveryID    Rule = "a message has one delivery id"
	OwnIDs           Rule = "an id belongs to its topic"
	RepeatsBounded   Rule = "only what was in flight at a fault is repeated"
	NoDeadLetters    Rule = "an outage buries nothing"
	OnlySubmitted    Rule = "only what was submitted arrives"
	EveryField       Rule = "every field arrives"
	ProducersChoice  Rule = "a message keeps its producer's id and queue"
	RetryIsNoMessage Rule = "a retry by another queue makes no second message"
)

// Violation is a broken rule, and the messages that show it.
type Violation struct {
	Rule   Rule
	Names  []Name
	Detail string
}

// Check returns every violation in the history of a round that has drained, or has had [CatchUp] to do so.
func Check(h *History) []Violation {
	var found []Violation
	lifecycles, pauses := h.lifecycles(), h.pauses()
	for _, rule := range []struct {
		Rule
		// breach says what is wrong with a message, if anything is.
		breach func(*lifecycle) string
	}{
		{NeverLost, (*lifecycle).lost},
		{NeverEarly, (*lifecycle).early},
		{NeverStalled, func(l *lifecycle) string { return l.stalled(h.Faults, pauses) }},
		{TrueCancel, (*lifecycle).sentThoughCancelled},
		{TrueReplace, func(l *lifecycle) string { return l.sentThoughReplaced(h.Faults) }},
		{PauseHolds, func(l *lifecycle) string { return l.sentThoughPaused(h.Faults, pauses) }},
		{EveryTick, (*lifecycle).brokenTick},
		{OneDeliveryID, (*lifecycle).otherDeliveryID},
		{OwnIDs, (*lifecycle).conflicted},
		{RepeatsBounded, func(l *lifecycle) string { return l.unexplainedRepeats(h.Faults) }},
		{NoDeadLetters, (*lifecycle).deadLettered},
		{OnlySubmitted, (*lifecycle).notAsSubmitted},
		{EveryField, (*lifecycle).altered},
		{ProducersChoice, (*lifecycle).notAsProducerChose},
		{RetryIsNoMessage, (*lifecycle).storedTwice},
	} {
		for _, l := range lifecycles {
			if detail := rule.breach(l); detail != "" {
				found = append(found, Violation{rule.Rule, []Name{l.name}, detail})
			}
		}
	}
	disorder, _ := checkOrder(lifecycles)
	return slices.Concat(found, disorder, sharedDeliveryIDs(lifecycles))
}

func (l *lifecycle) lost() string {
	if l.origin == nil || l.createdBy(Tick) {
		return "" // Other rules cover these.
	}
	// The origin ends before the other calls start, and no receipt runs out during a round.
	if l.origin.Outcome == Done && (l.has(Cancel, NotFound) || l.has(Reschedule, NotFound)) {
		return "it was accepted, and later not found"
	}
	switch {
	case len(l.deliveries) > 0, l.has(Cancel, Done), l.mayBeDisplaced():
	case l.end == message.Dead, l.waiting(): // Those break other rules.
	case l.end == message.Cancelled && l.has(Cancel, Unknown):
	case l.replacement != nil && l.replacement.Outcome == Done:
		return "it never arrived, though its replacement was told that it had ended"
	case l.createdBy(Replace) && !l.accepted() && len(l.arrivals) == 0: // If it took effect, the version before it is missing too.
	case l.end == NotStored && !l.accepted():
	default:
		return fmt.Sprintf("it never arrived, and the store says %q", l.end)
	}
	return ""
}

func (l *lifecycle) sentThoughCancelled() string {
	if len(l.arrivals) > 0 && (l.has(Cancel, Done) || l.end == message.Cancelled) {
		return "it was cancelled, and arrived"
	}
	return ""
}

// deliveryIDs returns those of the message's answers and arrivals. There should be one at most.
func (l *lifecycle) deliveryIDs() (ids []string) {
	for _, c := range l.calls {
		if c.hasAnswer() && c.Verb != Tick {
			ids = append(ids, c.DeliveryID)
		}
	}
	for _, a := range l.arrivals {
		ids = append(ids, a.DeliveryID)
	}
	return slices.Compact(ids)
}

func (l *lifecycle) otherDeliveryID() string {
	if ids := l.deliveryIDs(); !l.createdBy(Tick) && (len(ids) > 1 || slices.Contains(ids, "")) {
		return fmt.Sprintf("its answers and arrivals have the delivery ids %q", ids)
	}
	return ""
}

// sharedDeliveryIDs finds messages of which a consumer would drop one as a repeat of the other.
func sharedDeliveryIDs(lifecycles []*lifecycle) (found []Violation) {
	owners := map[string]Name{}
	for _, l := range lifecycles {
		ids := l.deliveryIDs()
		if l.origin == nil || len(ids) != 1 || ids[0] == "" {
			continue
		}
		if owner, taken := owners[ids[0]]; taken {
			found = append(found, Violation{OneDeliveryID, []Name{l.name, owner}, fmt.Sprintf("it has the delivery id of %s", owner)})
		}
		owners[ids[0]] = l.name
	}
	return found
}

// conflicted relies on the workload, which uses an id once on a topic, and names the topic if the id is on several.
func (l *lifecycle) conflicted() string {
	for _, c := range l.calls {
		if c.Outcome == Conflict {
			return fmt.Sprintf("a %s was refused for its id, which no other message of its topic has", c.Verb)
		}
	}
	return ""
}

func (l *lifecycle) deadLettered() string {
	if l.end == message.Dead {
		return "it is a dead letter, though nothing was wrong with it"
	}
	return ""
}

func (l *lifecycle) notAsSubmitted() string {
	for _, a := range l.arrivals {
		switch {
		case l.origin == nil:
			return "nobody submitted it"
		case !l.origin.mayApply():
			return fmt.Sprintf("its %s was refused", l.origin.Verb)
		case a.Body != l.origin.Content.Body:
			return fmt.Sprintf("it arrived as %.60q", a.Body)
		}
	}
	return ""
}

func (l *lifecycle) altered() string {
	if l.origin == nil {
		return ""
	}
	for _, a := range l.arrivals {
		if field := l.origin.Content.alteredField(a); field != "" {
			sent, arrived := l.origin.Content, a.Content
			sent.Body, arrived.Body = "", ""
			return fmt.Sprintf("its %s changed: %+v arrived as %+v", field, sent, arrived)
		}
	}
	return ""
}
