package scheduler

import (
	"math"
	"time"

	"github.com/delayd/delayd/message"
)

const (
	// responseDecay is the time in which a response's weight falls to 1/e. It is longer than
	// the one-second window of a usual rate limiter.
	responseDecay = 2 * time.Second
	// overloadedFraction is the fraction of responses that must say "overloaded" before anything slows down.
	overloadedFraction = 0.1
	// paceHeadroom is the pace over the rate that was lately accepted. It lets the pace rise again.
	paceHeadroom = 1.3
	// minPace is in messages a second.
	minPace = 5
	// paceStep sizes a ticket: it covers the messages that the pace allows in this time.
	paceStep = 10 * time.Millisecond
	// maxPaceWait is how often a waiting poller checks whether the pace has changed.
	maxPaceWait = time.Second
)

// responses are decaying counts of the messages that a destination has accepted, and of
// those that it has turned away as overloaded.
type responses struct {
	accepted, overloaded float64
	at                   time.Time
}

func (a *responses) decay(now time.Time) {
	if now.After(a.at) {
		weight := math.Exp(-now.Sub(a.at).Seconds() / responseDecay.Seconds())
		a.accepted, a.overloaded, a.at = a.accepted*weight, a.overloaded*weight, now
	}
}

func (a *responses) add(accepted, overloaded int, now time.Time) {
	a.decay(now)
	a.accepted, a.overloaded = a.accepted+float64(accepted), a.overloaded+float64(overloaded)
}

func (a *responses) isOverloaded() bool {
	return a.overloaded > overloadedFraction*(a.accepted+a.overloaded)
}

// pacer spaces the sends to an overloaded destination, at a little over the
// rate that it accepts. A poller that must wait draws a numbered ticket, so that every
// shard and topic is served in order, however the pace changes meanwhile.
type pacer struct {
	responses
	// burst is how many messages may go at once after a quiet time.
	burst float64
	// issued and served count messages. A ticket is valid once served reaches its number.
	issued, served float64
	servedAt       time.Time
}

// ticket is a place in a pacer's queue. The zero value is none.
type ticket struct {
	number   float64
	messages int
}

func (p *pacer) perSecond() float64 {
	return max(paceHeadroom*p.accepted/responseDecay.Seconds(), minPace)
}

// take returns how many of the wanted messages may go now, or else when to come back with the ticket.
func (p *pacer) take(wanted int, t *ticket, now time.Time) (messages int, askAgainAt time.Time) {
	p.decay(now)
	if now.After(p.servedAt) {
		p.serve(p.perSecond() * now.Sub(p.servedAt).Seconds())
		p.servedAt = now
	}
	// A number beyond issued comes from an earlier pacer, which [health.of] has dropped.
	if t.messages == 0 || t.number > p.issued {
		t.messages = min(wanted, max(int(p.served-p.issued), int(p.perSecond()*paceStep.Seconds()), 1))
		p.issued += float64(t.messages)
		t.number = p.issued
	}
	if ahead := t.number - p.served; ahead > 0 {
		wait := time.Duration(min(ahead/p.perSecond(), maxPaceWait.Seconds()) * float64(time.Second))
		return 0, now.Add(wait + time.Millisecond)
	}
	messages, *t = min(wanted, t.messages), ticket{}
	return messages, time.Time{}
}

// serve advances the queue, as time passes or because a claim didn't use all of its ticket.
func (p *pacer) serve(messages float64) {
	p.served = min(p.served+messages, p.issued+p.burst)
}

// cancel gives up a ticket that is no longer needed.
func (p *pacer) cancel(t *ticket) {
	p.serve(float64(t.messages))
	*t = ticket{}
}

// overload decides whether one topic must keep to its destination's pacer. Only the topics
// that the destination turns away are paced, and the others go on at full speed.
type overload struct {
	responses
	pacedUntil time.Time
}

// record counts the outcome of some messages for the topic, and for p too while the topic is paced.
func (o *overload) record(p *pacer, count int, a attempts) {
	accepted, overloaded := 0, 0
	switch {
	case a.outcome.Verdict == message.Accepted:
		accepted = count
	case a.outcome.Overloaded:
		overloaded = count
	}
	if accepted+overloaded == 0 {
		return
	}
	o.add(accepted, overloaded, a.endedAt)
	if a.endedAt.Before(o.pacedUntil) {
		p.add(accepted, overloaded, a.endedAt)
	}
	if overloaded > 0 && o.isOverloaded() {
		// The pace starts from what the topic had accepted before it was paced.
		p.decay(a.endedAt)
		p.accepted, p.overloaded = max(p.accepted, o.accepted), max(p.overloaded, o.overloaded)
		o.pacedUntil = a.endedAt.Add(pacedFor)
	}
}

// pacer returns p if the topic is paced now. Otherwise it gives up the ticket, and returns nil.
func (o *overload) pacer(p *pacer, place *ticket, now time.Time) *pacer {
	if now.Before(o.pacedUntil) && p.isOverloaded() {
		return p
	}
	p.cancel(place)
	return nil
}
