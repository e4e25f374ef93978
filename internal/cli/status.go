package cli

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/delayd/delayd/internal/spelling"
	"github.com/delayd/delayd/message"
)

const detailExcerptBytes = 400

// printBrief shows the few fields that confirm a change to a message.
func (a *app) printBrief(s *message.Status) error {
	t := newTable(a.Stdout)
	addBrief(t, s, time.Now())
	return t.Flush()
}

func addBrief(t table, s *message.Status, now time.Time) {
	t.field("id", s.ID)
	t.field("topic", s.Topic)
	t.field("order key", s.OrderKey)
	t.field("state", string(s.State))
	if s.State != message.Cancelled {
		t.field("due", formatTime(s.DueAt, now))
	}
}

// printDetail shows all that is known of a message.
func (a *app) printDetail(s *message.Status) error {
	now := time.Now()
	t := newTable(a.Stdout)
	addBrief(t, s, now)
	if s.DeliveryID == "" { // a remembered cancel, with no message behind it
		return t.Flush()
	}
	t.field("why", why(s, now))
	t.field("attempts", strconv.Itoa(s.Attempts))
	t.field("last error", s.LastError)
	if s.MaybeSent {
		t.field("maybe sent", "an attempt's outcome is unknown, so the destination may have it from that one")
	}
	t.field("created", formatTime(s.CreatedAt, now))
	t.field("delivery id", s.DeliveryID)
	if s.TTL > 0 {
		t.field("ttl", spelling.Duration(s.TTL))
	}
	t.field("room", s.Room)
	addMetadata(t, &s.Message)
	if s.State.Live() {
		t.field("body", excerpt(s.Body, detailExcerptBytes))
	}
	return t.Flush()
}

// addMetadata shows the fields that a consumer gets beside the body.
func addMetadata(t table, m *message.Message) {
	t.field("tag", m.Tag)
	t.field("keys", strings.Join(m.Keys, " "))
	for _, name := range slices.Sorted(maps.Keys(m.Properties)) {
		t.field("property", name+"="+m.Properties[name])
	}
	if m.Flag != 0 {
		t.field("flag", strconv.Itoa(int(m.Flag)))
	}
}

// why says what keeps a message from its destination.
func why(s *message.Status, now time.Time) string {
	switch {
	case s.State == message.Dead:
		return describeReason(s.Reason) + "; `delayd reschedule` sends it again, and `delayd cancel` removes it"
	case s.State != message.Scheduled:
		return ""
	case s.NextAttemptAt.After(now):
		return "an attempt failed, and the next is " + relative(s.NextAttemptAt, now)
	case !s.NextAttemptAt.IsZero():
		return "an attempt failed, and the next is as soon as the destination takes messages"
	case s.DueAt.After(now):
		return "it is not due yet"
	case s.OrderKey != "":
		return fmt.Sprintf("it waits behind its order key, a pause or a limit, or for a slow or failing destination; see `delayd stats` and `delayd list %s`", shellWord(s.Topic))
	}
	return fmt.Sprintf("it waits its turn behind a backlog, a pause or a limit, or for a failing destination; see `delayd stats` and `delayd list %s`", shellWord(s.Topic))
}

func describeReason(reason message.Reason) string {
	return cmp.Or(map[message.Reason]string{
		message.ReasonRefused:   "the destination refused it",
		message.ReasonExhausted: "it kept failing while other messages got through",
		message.ReasonExpired:   "its ttl ran out",
		message.ReasonCorrupt:   "its record in Redis was damaged",
	}[reason], string(reason))
}
