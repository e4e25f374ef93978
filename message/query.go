package message

import (
	"cmp"
	"time"
)

// Query selects a page of live messages: those that pass every filter that is
// set. A filter with its zero value is not set. Text is compared exactly, with its case.
type Query struct {
	// Topic is empty for every topic.
	Topic string
	// State is Scheduled, Delivering or Dead, or empty for all three.
	State State
	// Reason selects the dead letters that died of it.
	Reason Reason
	// Search is a piece of the id, the source id, the order key or one of the keys.
	Search   string
	IDPrefix string
	// OrderKey points to an empty string to select the messages that have none.
	OrderKey *string
	// Key is one of the message's Keys.
	Key string
	Tag string
	// The bounds are strict: a message at that very time is not selected.
	DueAfter, DueBefore         time.Time
	CreatedAfter, CreatedBefore time.Time

	// Limit is at most MaxPageSize. Zero means DefaultPageSize for a listing, and MaxPageSize for a cancel.
	Limit int
	// Cursor is the NextCursor of the page before.
	Cursor string
}

// Validate returns an [*InvalidError] for the first filter that no message could pass, or for a Limit out of range.
func (q *Query) Validate() error {
	if q.Topic != "" {
		if err := ValidateTopic(q.Topic); err != nil {
			return err
		}
	}
	if q.Limit < 0 || q.Limit > MaxPageSize {
		return invalid("limit", "%d is out of range; use 1 to %d", q.Limit, MaxPageSize)
	}
	return cmp.Or(
		q.validateState(),
		validateText("search", q.Search, MaxOrderKeyBytes),
		validateText("id_prefix", q.IDPrefix, MaxIDBytes),
		validateText("order_key", *cmp.Or(q.OrderKey, new("")), MaxOrderKeyBytes),
		validateText("key", q.Key, MaxKeyBytes),
		validateText("tag", q.Tag, MaxTagBytes),
		validateSpan("due", q.DueAfter, q.DueBefore),
		validateSpan("created", q.CreatedAfter, q.CreatedBefore),
	)
}

func (q *Query) validateState() error {
	switch {
	case q.State != "" && !q.State.Live():
		return invalid("state", "%.32q can't be listed; use scheduled, delivering or dead, "+
			"and get a delivered or cancelled message by its id", q.State)
	case q.Reason == "":
		return nil
	case q.State != "" && q.State != Dead:
		return invalid("reason", "only a dead letter has one, but the state is %s; leave one of them out", q.State)
	}
	return q.Reason.Validate()
}

func validateSpan(name string, after, before time.Time) error {
	if err := cmp.Or(validateBound(name+"_after", after), validateBound(name+"_before", before)); err != nil {
		return err
	}
	if !before.IsZero() && after.After(before) {
		return invalid(name+"_after", "it is later than %s_before, so nothing is between them; swap the two", name)
	}
	return nil
}

func validateBound(field string, t time.Time) error {
	if !t.IsZero() && (t.Unix() < 0 || t.UTC().Year() > 9999) {
		return invalid(field, "it is not in the years 1970 to 9999; check the year")
	}
	return nil
}

// Page is part of a listing. It may be short or empty without being the last.
type Page struct {
	Messages []Status
	// NextCursor is empty on the last page.
	NextCursor string
}
