package park

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"time"

	"github.com/delayd/delayd/internal/redisstore"
	"github.com/delayd/delayd/internal/rocketmq/instruction"
	"github.com/delayd/delayd/message"
)

// This file sees to it that a cancel, a replace or a reschedule takes effect at most once, however
// often its client tries, and however late a try arrives.
//
// A try's born time can't say whether it is older than the message that it finds, since the producer's
// clock may be wrong by any amount. So the first try to arrive is always applied, and leaves a note in
// Redis of the version of the message that it found. The other tries may change only that version.

// claimMargin is how long before its due time a message is sure not to be claimed while it is changed.
const claimMargin = time.Second

// note is what the tries of one change share.
type note struct {
	// bornAtMs is the first try's, and is compared only with others by the same producer's clock.
	bornAtMs int64
	// askedMs is by Redis's clock. It marks the message that the change leaves, so that a retry knows it.
	askedMs int64
	// version is what the first try found, and writer names the try that last wrote the note.
	version, writer string
}

func (n note) encode() string { return fmt.Sprintln(n.bornAtMs, n.askedMs, n.version, n.writer) }

func decodeNote(text string) (n note, err error) {
	if _, err := fmt.Sscan(text, &n.bornAtMs, &n.askedMs, &n.version, &n.writer); err != nil {
		return n, fmt.Errorf("reading the note of an earlier try: %w", err)
	}
	return n, nil
}

// try is one try of a change.
type try struct {
	*call
	job *job
	// name is the same for all tries of the change, and writer is this try's alone.
	name, writer string
	// written is the note that this try left as the first. If that still stands, no other try has acted.
	written string

	// known is the message or receipt that has the id, or zero.
	known redisstore.Revision
	// note is the first try's, by which this one is judged.
	note note
}

func (c *call) newTry(j *job) *try {
	m := &j.members[0]
	sum := sha256.Sum256(fmt.Append(nil, j.action, j.ref, m.SourceID, m.digest(0)))
	return &try{call: c, job: j, name: hex.EncodeToString(sum[:16]), writer: rand.Text()}
}

// judge reports whether an earlier try has made the change, and fails if this one must not make it.
func (t *try) judge(ctx context.Context) (isDone bool, err error) {
	m := &t.job.members[0]
	first := note{m.bornAtMs, max(t.options.Now().UnixMilli(), t.known.Changed.Ms+1), t.version(), t.writer}
	found, err := t.swapNote(ctx, t.written, first)
	if err != nil || found == "" {
		t.note, t.written = first, first.encode()
		return false, err
	}
	if t.note, err = decodeNote(found); err != nil {
		return false, err
	}

	isDone = t.isDone()
	canHarm := t.known.State.Live() || t.job.action == instruction.Replace
	switch later := time.Duration(m.bornAtMs-t.note.bornAtMs) * time.Millisecond; {
	case later >= retryWindow, later > 0 && isDone && t.canPostpone():
		t.note, t.written, isDone = first, first.encode(), false // The Message object has been sent anew.
	case !isDone && canHarm && t.note.version != first.version:
		return false, fmt.Errorf("%w: this may be a retry of a %s of %q, which has been changed since; if the %[2]s is meant, send it as a new message",
			message.ErrConflict, t.job.action, t.job.ref.ID)
	default:
		t.note.writer = t.writer
	}
	if found, err = t.swapNote(ctx, found, t.note); err == nil && found != "" {
		err = redisstore.ErrChanged
	}
	return isDone, err
}

// swapNote writes a note in the place of old, or else returns the note that another try has written.
// A full Redis takes no note, and must still take a cancel.
func (t *try) swapNote(ctx context.Context, old string, next note) (other string, err error) {
	text := next.encode()
	found, err := t.options.Intake.SwapNote(ctx, t.job.topic, t.name, old, text)
	isUnnotedCancel := errors.Is(err, redisstore.ErrFull) && t.job.action == instruction.Cancel
	if isUnnotedCancel || err == nil && (found == old || found == text) {
		return "", nil
	}
	return found, err
}

// version tells apart the states of a message that the change could undo. A cancel undoes no reschedule.
func (t *try) version() string {
	if t.job.action == instruction.Cancel {
		return "@" + t.known.DeliveryID
	}
	return fmt.Sprint(t.known.Changed.Ms, "@", t.known.DeliveryID)
}

// isDone reports whether the known message is as a try under the note has left it. A cancel needs no
// such test, since to repeat it confirms it.
func (t *try) isDone() bool {
	switch t.job.action {
	case instruction.Replace:
		return t.replacement().IsSourceOf(t.known.Status) && t.known.Changed == redisstore.Stamp{}
	case instruction.Reschedule:
		return t.known.State != message.Cancelled && t.known.Changed == t.stamp()
	default:
		return false
	}
}

// canPostpone reports whether to make the change again would only start its delay afresh. That is
// harmless for a retry, and is what a producer means that sends one Message object to keep postponing.
func (t *try) canPostpone() bool {
	_, isDelay := t.job.members[0].Due.Delay()
	return isDelay && t.known.State == message.Scheduled && !t.known.MaybeSent && t.known.DueAt.Sub(t.options.Now()) > claimMargin
}

func (t *try) stamp() redisstore.Stamp { return redisstore.Stamp{Ms: t.note.askedMs} }
