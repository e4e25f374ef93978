package gateway

import (
	"sync"

	"github.com/delayd/delayd/internal/rocketmq/protocol"
)

// A ledger counts the answers that one connection's client waits for, so that a stopping node can
// close the connection when there are none.
type ledger struct {
	mu sync.Mutex
	// requests counts all that the client has sent, but for long polls.
	requests uint64
	// owed counts the answers still to be written, but for those to long polls, which may take long.
	owed int
	// codes has, by opaque, the unanswered long polls and requests for a group's members.
	codes map[int32]int
	// sealed says that no more requests are served.
	sealed bool
}

// admit records a frame from the client. It returns false if the frame comes too late.
func (l *ledger) admit(e protocol.Envelope) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case !e.WantsResponse():
		return true // Its sender takes it for sent, so it is passed on for as long as possible.
	case l.sealed:
		return false
	}
	if (isLongPoll(e.Code) || e.Code == protocol.RequestMembers) && len(l.codes) < maxTrackedRequests {
		if l.codes == nil {
			l.codes = map[int32]int{}
		}
		if l.codes[e.Opaque] = e.Code; isLongPoll(e.Code) {
			return true
		}
	}
	l.requests++
	l.owed++
	return true
}

// match forgets the request that a frame answers. It returns the request's code if that was
// remembered, and how much to settle once the frame has been written.
func (l *ledger) match(e protocol.Envelope) (code, owed int) {
	if !e.IsResponse() {
		return 0, 0
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	code = l.codes[e.Opaque]
	delete(l.codes, e.Opaque)
	if isLongPoll(code) {
		return code, 0
	}
	return code, 1
}

// settle records that some answers have been written.
func (l *ledger) settle(answers int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.owed = max(l.owed-answers, 0)
}

// sealIfQuiet seals the ledger if nothing is owed, and the count of requests is still since. It
// returns that count, for the next call.
func (l *ledger) sealIfQuiet(since uint64) (requests uint64, quiet bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	quiet = l.owed == 0 && l.requests == since
	l.sealed = l.sealed || quiet
	return l.requests, quiet
}

func (l *ledger) seal() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.sealed = true
}

// unanswered returns the requests whose codes are remembered.
func (l *ledger) unanswered() (requests []protocol.Envelope) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for opaque, code := range l.codes {
		requests = append(requests, protocol.Envelope{Code: code, Opaque: opaque})
	}
	return requests
}
