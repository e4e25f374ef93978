package relay

import (
	"slices"

	"github.com/delayd/delayd/internal/redisstore"
	"github.com/delayd/delayd/message"
)

// ties tells a cancel which messages came before it within its own millisecond, where the stored
// times can't. It sees the requests in order, and keeps the submits of the latest millisecond, by id.
type ties struct {
	storedMs int64
	submits  map[string][]tiedSubmit
}

type tiedSubmit struct {
	source    string
	logOffset int64
}

func (t *ties) note(req *request) {
	at := req.position()
	if t.submits == nil || at.storedMs != t.storedMs {
		t.storedMs, t.submits = at.storedMs, map[string][]tiedSubmit{}
	}
	switch {
	case req.submit != nil:
		if s := (tiedSubmit{req.submit.Source, at.logOffset}); !slices.Contains(t.submits[req.submit.ID], s) {
			t.submits[req.submit.ID] = append(t.submits[req.submit.ID], s)
		}
	case req.cancel != nil:
		for _, s := range t.submits[req.cancel.ID] {
			if s.logOffset < at.logOffset && !slices.Contains(req.tiedBefore, s.source) {
				req.tiedBefore = append(req.tiedBefore, s.source)
			}
		}
	}
}

// follows reports whether a cancel came after a message of the same millisecond. It
// surely did if the id is the one that the message's client made, which is used only once.
func (req *request) follows(known message.Status) bool {
	isSource := func(source string) bool { return (&redisstore.Request{Source: source}).IsSourceOf(known) }
	return isSource(known.ID) || slices.ContainsFunc(req.tiedBefore, isSource)
}
