package relay

import (
	"slices"

	"github.com/delayd/delayd/internal/redisstore"
	"github.com/delayd/delayd/message"
)

// sameMillisecond tells a cancel which submits were stored before it within its own millisecond, where
// store times can't. It sees the requests in order, and keeps the latest millisecond's submits by id.
type sameMillisecond struct {
	storedMs int64
	submits  map[string][]seenSubmit
}

type seenSubmit struct {
	source    string
	logOffset int64
}

func (t *sameMillisecond) note(req *request) {
	at := req.position()
	if t.submits == nil || at.storedMs != t.storedMs {
		t.storedMs, t.submits = at.storedMs, map[string][]seenSubmit{}
	}
	switch {
	case req.submit != nil:
		if s := (seenSubmit{req.submit.Source, at.logOffset}); !slices.Contains(t.submits[req.submit.ID], s) {
			t.submits[req.submit.ID] = append(t.submits[req.submit.ID], s)
		}
	case req.cancel != nil:
		for _, s := range t.submits[req.cancel.ID] {
			if s.logOffset < at.logOffset && !slices.Contains(req.earlierSources, s.source) {
				req.earlierSources = append(req.earlierSources, s.source)
			}
		}
	}
}

// follows reports whether a cancel came after a message that was stored in the same millisecond. It
// surely did if the id is one that the producer's client made, since such an id is used only once.
func (req *request) follows(known message.Status) bool {
	isSource := func(source string) bool { return (&redisstore.Request{Source: source}).IsSourceOf(known) }
	return isSource(known.ID) || slices.ContainsFunc(req.earlierSources, isSource)
}
