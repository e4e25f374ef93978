package park

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"strings"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/delayd/delayd/internal/observe/tracecontext"
	"github.com/delayd/delayd/message"
)

// This file decides what a send means when its id is already known to the store.
//
// RocketMQ treats every send as a new message, and applications rely on that without knowing it. A
// client gives a Message object its UNIQ_KEY once, so the key comes again whenever the object is sent
// again, or a consumer sends on what it received. So a send is dropped only if it could be the client's
// own retry. Any other is stored, under a derived id if need be; consumers still see the UNIQ_KEY.
// An id that the producer chose follows the store's rules instead, as it does in the HTTP API.

const (
	// retryWindow is how long after a send an identical one counts as its retry. By default Java's
	// client tries for 3 s, and Go's for 12 s.
	retryWindow = 30 * time.Second
	// clockTolerance is how far a producer's clock may be behind Redis's.
	clockTolerance = time.Second
	// A consumer can send a message back before its delivery has been settled, so that the id is still
	// in use. The submit waits for that this often and this long, and then takes a derived id.
	settleTries, settleWait = 10, 25 * time.Millisecond
	// maxRenames is the number of ids that [member.rename] can derive.
	maxRenames = 3
)

// awaitsItsDelivery reports whether the id is held by the very delivery that a consumer is sending back.
func (m *member) awaitsItsDelivery() bool {
	known := &m.result
	return errors.Is(known.Err, message.ErrConflict) && known.State == message.Delivering &&
		known.DueAt.Equal(m.deliveredDueAt) && m.waits < settleTries
}

// resolveReusedID looks at a result that is an error or a duplicate. It either changes the member and
// asks for another pass, or leaves the final result, which is never a duplicate that won't be delivered.
func (c *call) resolveReusedID(ctx context.Context, m *member) (again bool) {
	known := &m.result
	switch {
	case errors.Is(known.Err, message.ErrConflict) && m.StopsAtReceipt && !known.State.Live():
		return c.followReceipt(ctx, m)
	case errors.Is(known.Err, message.ErrConflict):
		return m.resolveConflict()
	case known.Err != nil:
		return false
	case known.Topic == "": // It stands for a cancel that found no message, and was remembered.
		return m.conflict("a cancel of the id %q came first, and is still remembered; use a new id")
	case known.State == message.Dead && m.hasOwnID:
		return m.conflict("the id %q belongs to a dead letter; use a new id, or DELAYD_REPLACE")
	case known.State != message.Cancelled && (m.hasOwnID || m.isRetry(c.options.Now())):
		return false
	case known.State.Live() && m.mustKeepID():
		return m.conflict(inUse)
	}
	switch isLate, err := c.isLateTry(ctx, m); {
	case err != nil:
		known.Err = err
		return false
	case isLate:
		return m.conflict(lateTry)
	case !known.State.Live() && !m.Anew:
		m.Anew = true
		return c.followReceipt(ctx, m)
	case m.hasOwnID:
		return m.conflict("the id %q changed hands while this message was being stored; send it again")
	}
	return m.rename()
}

const (
	lateTry = "this may be a retry of the message %q, which has been cancelled or changed since; to schedule it again, send a new message"
	inUse   = "the id %q is in use on this topic by a different message; give this one another DELAYD_ID, or use DELAYD_REPLACE"
)

// generatedID matches a UNIQ_KEY, and an id from [message.NewID].
var generatedID = regexp.MustCompile(`^([0-9A-F]{32,}|[A-Z2-7]{20})(-[0-9A-F]{16})?$`)

// mustKeepID reports whether the member must be refused, and not renamed, for the live message in its way.
// What a consumer sends on has a DELAYD_ID in any case, which it may have set itself. That is ruled out
// only if no person would choose the id, or if the two messages stem from one.
func (m *member) mustKeepID() bool {
	known := &m.result
	isKin := known.SourceID == m.SourceID || known.DeliveryID == m.SourceID
	return m.hasOwnID || !isKin && !strings.HasPrefix(m.ID, m.SourceID) && !generatedID.MatchString(m.ID)
}

// followReceipt lets a member take the id of a message that has ended. But if that message was live when
// the member's first try came, the try went on to the next derived id, and this one must follow it there.
func (c *call) followReceipt(ctx context.Context, m *member) (again bool) {
	m.StopsAtReceipt = false
	if m.hasOwnID || m.renames == maxRenames {
		return true
	}
	derived := m.Ref()
	derived.ID = m.nextID()
	known, err := c.options.Intake.Revision(ctx, derived)
	switch m.result = (message.Result{Status: known.Status}); {
	case errors.Is(err, message.ErrNotFound):
	case err != nil:
		m.result.Err = err
		return false
	case m.isRetry(c.options.Now()):
		return m.rename()
	}
	return true
}

// resolveConflict deals with a different live message that has the member's id.
func (m *member) resolveConflict() (again bool) {
	known := &m.result
	isReplacement := known.ID == m.SourceID && known.SourceID != m.SourceID
	switch {
	case m.mustKeepID():
		return m.conflict(inUse)
	case isReplacement && m.isBornBefore(known.CreatedAt):
		return m.conflict(lateTry)
	}
	return m.rename()
}

// isLateTry reports whether this may be a try of the very send whose message has since been cancelled or
// rescheduled, as when the try has waited in a frozen node. Storing it would undo that change.
func (c *call) isLateTry(ctx context.Context, m *member) (bool, error) {
	known := &m.result
	switch {
	case known.SourceID != m.SourceID:
		return false, nil
	case known.State == message.Cancelled && (m.hasOwnID || m.IsSourceOf(known.Status)):
		return true, nil // Anyone may cancel an id of the producer's own, even between two tries.
	}
	// A UNIQ_KEY is hardly known before its send has ended. So what is born after the change is a new send.
	revision, err := c.options.Intake.Revision(ctx, known.Ref())
	if errors.Is(err, message.ErrNotFound) { // Its receipt has just expired.
		return false, nil
	}
	return m.isBornBefore(time.UnixMilli(revision.Changed.Ms)), err
}

func (m *member) isBornBefore(t time.Time) bool {
	return t.Sub(time.UnixMilli(m.bornAtMs)) > clockTolerance
}

// isRetry judges what the store has called a duplicate. The store allows for a caller that works its
// time out afresh for each try, however long after. A RocketMQ client repeats itself exactly, and soon.
func (m *member) isRetry(now time.Time) bool {
	known := &m.result
	asked, isInstant := m.Due.Time()
	if !isInstant {
		delay, _ := m.Due.Delay()
		asked = known.CreatedAt.Add(delay)
	}
	isSoon := now.Sub(known.CreatedAt) < retryWindow || m.IsSourceOf(known.Status)
	return known.SourceID == m.SourceID && known.DueAt.Sub(asked).Abs() < time.Millisecond && isSoon
}

func (m *member) conflict(format string) (again bool) {
	m.result.Err = fmt.Errorf("%w: "+format, message.ErrConflict, m.ID)
	return false
}

// rename gives the member its next derived id. A retry derives the same ids, and so finds its first try.
// The first id depends on the content alone. The later ones are for content that is sent over and over,
// and depend on the born time too: at first roughly, so that most retries still agree.
func (m *member) rename() (again bool) {
	if m.renames == maxRenames {
		return m.conflict("other messages have the id %q and all those derived from it; send a new message")
	}
	m.ID, m.Anew, m.StopsAtReceipt = m.nextID(), false, true
	m.renames++
	return true
}

func (m *member) nextID() string {
	salt := [maxRenames]int64{0, m.bornAtMs / retryWindow.Milliseconds(), m.bornAtMs}[m.renames]
	return fmt.Sprintf("%s-%016X", m.SourceID, m.digest(salt))
}

// digest sums up a member's content and time, less the trace context, which may be new in each try.
func (m *member) digest(salt int64) uint64 {
	properties := maps.Clone(m.Properties)
	delete(properties, tracecontext.ParentProperty)
	delete(properties, tracecontext.StateProperty)
	delay, _ := m.Due.Delay()
	at, _ := m.Due.Time()
	return xxhash.Sum64(m.Body) + xxhash.Sum64(fmt.Append(nil, salt, m.occurrence, m.Flag, delay, at.UnixMilli(), m.TTL, m.Tag, m.Keys, properties))
}
