package scheduler

import (
	"math"
	"time"
)

const (
	// answersFade is the time in which an answer's weight falls to 1/e. It spans a receiver's usual window of one second.
	answersFade = 2 * time.Second
	// overloadedShare is the part of the answers that must say "overloaded" before anything slows down.
	overloadedShare = 0.1
	// paceHeadroom is how much faster than a destination accepts it is sent to, which is how a pace rises again.
	paceHeadroom = 1.3
	// minPace is in messages a second.
	minPace = 5
	// paceStep is how much of the pace one ticket stands for.
	paceStep = 10 * time.Millisecond
	// maxPaceWait is how often a ticket's holder looks whether the pace has changed.
	maxPaceWait = time.Second
)

// answers counts what a destination has lately accepted, and what it has turned away as overloaded.
type answers struct {
	accepted, overloaded float64
	at                   time.Time
}

func (a *answers) fade(now time.Time) {
	if now.After(a.at) {
		weight := math.Exp(-now.Sub(a.at).Seconds() / answersFade.Seconds())
		a.accepted, a.overloaded, a.at = a.accepted*weight, a.overloaded*weight, now
	}
}

func (a *answers) add(accepted, overloaded int, now time.Time) {
	a.fade(now)
	a.accepted, a.overloaded = a.accepted+float64(accepted), a.overloaded+float64(overloaded)
}

func (a *answers) showOverload() bool {
	return a.overloaded > overloadedShare*(a.accepted+a.overloaded)
}

// pacer spaces the sends to an overloaded destination, at a little over the
// rate that it accepts. Those who wait draw numbered tickets, so that all
// shards and topics get their turn, though the pace changes meanwhile.
type pacer struct {
	answers
	// burst is how many messages may go at once after a quiet time.
	burst float64
	// issued and served count messages. A ticket holds once served has reached it.
	issued, served float64
	servedAt       time.Time
}

// ticket is a place in a pacer's line. The zero value is none.
type ticket struct {
	number   float64
	messages int
}

func (p *pacer) perSecond() float64 {
	return max(paceHeadroom*p.accepted/answersFade.Seconds(), minPace)
}

// take returns how many of the wanted messages may go now, or else when to come back with the ticket.
func (p *pacer) take(wanted int, t *ticket, now time.Time) (messages int, askAgainAt time.Time) {
	p.fade(now)
	if now.After(p.servedAt) {
		p.serve(p.perSecond() * now.Sub(p.servedAt).Seconds())
		p.servedAt = now
	}
	// A ticket beyond the last was drawn from a pacer that has since been forgotten.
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

// serve moves the line on, with time, or because a claim didn't use all of its ticket.
func (p *pacer) serve(messages float64) {
	p.served = min(p.served+messages, p.issued+p.burst)
}

// cancel gives up a ticket that is no longer needed.
func (p *pacer) cancel(t *ticket) {
	p.serve(float64(t.messages))
	*t = ticket{}
}
