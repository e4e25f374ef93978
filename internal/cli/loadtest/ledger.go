package loadtest

import (
	"crypto/rand"
	"strconv"
	"strings"
	"sync"
	"time"
)

// fate is how far a message has come.
type fate byte

const (
	_ fate = iota // not submitted, or refused
	// inDoubt is a submit that failed, and may take effect all the same.
	inDoubt
	accepted
	cancelled
)

// ledger follows each message of a run by its number. The load comes first, and then the probes.
type ledger struct {
	idPrefix string
	began    time.Time
	load     int

	mu    sync.Mutex
	fates []fate
	// arrivals has when each first came, by the stopwatch, or zero.
	arrivals []time.Duration
	Progress
	repeated, acceptedLate    int
	lastAccepted, lastArrival time.Duration
}

// Progress counts the load's messages.
type Progress struct{ Accepted, Arrived int }

func newLedger(load, probes int) *ledger {
	return &ledger{
		idPrefix: "bench-" + strings.ToLower(rand.Text()[:8]) + "-", began: time.Now(), load: load,
		fates: make([]fate, load+probes), arrivals: make([]time.Duration, load+probes),
	}
}

// now reads the run's stopwatch.
func (l *ledger) now() time.Duration { return max(time.Since(l.began), 1) }

func (l *ledger) id(i int) string { return l.idPrefix + strconv.Itoa(i) }

// arrive ignores the messages of other runs.
func (l *ledger) arrive(id string) {
	now := l.now()
	number, ours := strings.CutPrefix(id, l.idPrefix)
	i, err := strconv.Atoi(number)
	if !ours || err != nil || i < 0 || i >= len(l.arrivals) {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case i >= l.load:
		l.arrivals[i] = now
	case l.arrivals[i] != 0:
		l.repeated++
	default:
		l.arrivals[i], l.lastArrival = now, max(l.lastArrival, now)
		l.Arrived++
	}
}

// accept notes a message that the node took; late, if only after its due time.
func (l *ledger) accept(i int, late bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.fates[i] = accepted; i >= l.load {
		return
	}
	l.Accepted++
	l.lastAccepted = l.now()
	if late {
		l.acceptedLate++
	}
}

func (l *ledger) set(i int, f fate) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.fates[i] = f
}

func (l *ledger) look(i int) (_ fate, arrived bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.fates[i], l.arrivals[i] != 0
}

// outstanding reports whether the node may still have the message.
func (l *ledger) outstanding(i int) bool {
	f, arrived := l.look(i)
	return !arrived && (f == accepted || f == inDoubt)
}

func (l *ledger) progress() (_ Progress, lastArrival time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.Progress, l.lastArrival
}
