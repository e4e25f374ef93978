package loadtest

import (
	"crypto/rand"
	"strconv"
	"strings"
	"sync"
	"time"
)

// submitState is what became of a message's submit.
type submitState byte

const (
	_ submitState = iota // not submitted, or refused
	// maybeAccepted is a submit that failed, and may take effect all the same.
	maybeAccepted
	accepted
	cancelled
)

// tracker follows each message of a run by its number. The load comes first, and then the probes.
type tracker struct {
	idPrefix string
	began    time.Time
	load     int // how many messages are not probes

	mu     sync.Mutex
	states []submitState
	// arrivals has when each first came, by the stopwatch, or zero.
	arrivals []time.Duration
	Progress
	repeated, acceptedLate    int
	lastAccepted, lastArrival time.Duration
}

// Progress counts the load's messages.
type Progress struct{ Accepted, Arrived int }

func newTracker(load, probes int) *tracker {
	return &tracker{
		idPrefix: "bench-" + strings.ToLower(rand.Text()[:8]) + "-", began: time.Now(), load: load,
		states: make([]submitState, load+probes), arrivals: make([]time.Duration, load+probes),
	}
}

// now reads the run's stopwatch.
func (t *tracker) now() time.Duration { return max(time.Since(t.began), 1) }

func (t *tracker) id(i int) string { return t.idPrefix + strconv.Itoa(i) }

// arrive notes that a message reached the receiver. It ignores those of other runs.
func (t *tracker) arrive(id string) {
	now := t.now()
	number, ours := strings.CutPrefix(id, t.idPrefix)
	i, err := strconv.Atoi(number)
	if !ours || err != nil || i < 0 || i >= len(t.arrivals) {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	switch {
	case i >= t.load:
		t.arrivals[i] = now
	case t.arrivals[i] != 0:
		t.repeated++
	default:
		t.arrivals[i], t.lastArrival = now, max(t.lastArrival, now)
		t.Arrived++
	}
}

// accept notes a message that the node took. It is late if that was after its due time.
func (t *tracker) accept(i int, late bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.states[i] = accepted
	if i >= t.load {
		return
	}
	t.Accepted++
	t.lastAccepted = t.now()
	if late {
		t.acceptedLate++
	}
}

func (t *tracker) set(i int, state submitState) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.states[i] = state
}

func (t *tracker) lookUp(i int) (_ submitState, arrived bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.states[i], t.arrivals[i] != 0
}

// outstanding reports whether the node may still have the message.
func (t *tracker) outstanding(i int) bool {
	state, arrived := t.lookUp(i)
	return !arrived && (state == accepted || state == maybeAccepted)
}

func (t *tracker) progress() (_ Progress, lastArrival time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.Progress, t.lastArrival
}
