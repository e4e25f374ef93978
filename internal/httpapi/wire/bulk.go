package wire

import (
	"cmp"
	"errors"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/delayd/delayd/message"
)

var bulkFields = []string{"ids", "filter", "topic", "dry_run", "force", "limit", "cursor"}

// ErrEmptyTopic refuses an empty topic beside an id. It is most likely a script's
// unset variable, which must not widen a call to every topic.
var ErrEmptyTopic = errors.New("it has no value; name the topic, or leave it out to look in all")

// BulkCancel asks to cancel many messages.
type BulkCancel struct {
	// Query is nil if IDs name the messages.
	Query *message.Query
	IDs   []string
	message.BulkOptions
}

// AppendBulkCancel appends the request for a bulk cancel.
func AppendBulkCancel(dst []byte, c BulkCancel) []byte {
	dst = appendTrue(appendTrue(append(dst, '{'), "dry_run", c.DryRun), "force", c.Force)
	if c.Query == nil {
		return append(appendStrings(appendText(dst, "topic", c.Topic), "ids", c.IDs), '}')
	}
	if c.Query.Limit != 0 {
		dst = appendInt(dst, "limit", c.Query.Limit)
	}
	dst = append(appendName(appendText(dst, "cursor", c.Query.Cursor), "filter"), '{')
	filters := EncodeFilters(c.Query)
	for _, name := range FilterNames() {
		if filters.Has(name) {
			dst = appendQuoted(appendName(dst, name), filters.Get(name))
		}
	}
	return append(dst, "}}"...)
}

// DecodeBulkCancel is the reverse of [AppendBulkCancel].
func DecodeBulkCancel(data []byte) (BulkCancel, error) {
	var d bulkDraft
	err := decodeObject(data, bulkFields, d.set)
	switch {
	case err != nil:
		return BulkCancel{}, err
	case d.filter != nil && d.hasIDs:
		return BulkCancel{}, Invalid("filter", "ids is given too; give one of ids and filter")
	case d.filter == nil && !d.hasIDs:
		return BulkCancel{}, Invalid("filter", `it is missing; send {"ids": [...]}, or {"filter": {"topic": "orders", ...}}`)
	case d.filter == nil && (d.limit != 0 || d.cursor != ""):
		return BulkCancel{}, Invalid("ids", "they are cancelled in one call; leave out limit and cursor, which are for a filter")
	case d.filter == nil:
		return d.BulkCancel, nil
	case d.Topic != "":
		return BulkCancel{}, Invalid("topic", "here it goes only with ids; put it in the filter")
	}
	query, err := decodeFilter(d.filter)
	if err != nil {
		return BulkCancel{}, err
	}
	query.Limit, query.Cursor, d.Query = d.limit, d.cursor, &query
	return d.BulkCancel, nil
}

type bulkDraft struct {
	BulkCancel
	hasIDs bool
	filter jsontext.Value
	limit  int
	cursor string
}

func (d *bulkDraft) set(field string, v jsontext.Value) (err error) {
	switch field {
	case "ids":
		d.hasIDs = true
		d.IDs, err = decodeIDs(v)
	case "filter":
		d.filter = v.Clone()
	case "topic":
		d.Topic, err = decodeTopic(v)
	case "dry_run":
		d.DryRun, err = decodeBool(v)
	case "force":
		d.Force, err = decodeBool(v)
	case "limit":
		d.limit, err = decodeCount(v, message.MaxPageSize, strconv.Itoa(message.MaxPageSize))
	case "cursor":
		d.cursor, err = decodeString(v)
	}
	return err
}

func decodeTopic(v jsontext.Value) (string, error) {
	topic, err := decodeString(v)
	switch {
	case err != nil:
		return "", err
	case topic == "":
		return "", ErrEmptyTopic
	}
	return topic, message.ValidateTopic(topic)
}

func decodeBool(v jsontext.Value) (bool, error) {
	if v.Kind() != 't' && v.Kind() != 'f' {
		return false, errors.New("it must be true or false, with no quotes")
	}
	return v.Kind() == 't', nil
}

func decodeIDs(v jsontext.Value) ([]string, error) {
	ids, err := decodeStrings(v, message.MaxBatchMessages, "id", "close-4711")
	return ids, cmp.Or(err, message.ValidateIDs(ids))
}

type bulkResultJSON struct {
	Matched    *int          `json:"matched"`
	Cancelled  int           `json:"cancelled"`
	TooLate    int           `json:"too_late"`
	MaybeSent  int           `json:"maybe_sent,omitzero"`
	Skipped    []skippedJSON `json:"skipped,omitempty"`
	NextCursor string        `json:"next_cursor,omitempty"`
}

type skippedJSON struct {
	ID    string  `json:"id"`
	Error Problem `json:"error"`
}

// AppendBulkResult appends the answer to a bulk cancel.
func AppendBulkResult(dst []byte, r *message.BulkResult) []byte {
	doc := bulkResultJSON{Matched: &r.Matched, Cancelled: r.Cancelled, TooLate: r.TooLate, MaybeSent: r.MaybeSent, NextCursor: r.NextCursor}
	for _, skipped := range r.Skipped {
		doc.Skipped = append(doc.Skipped, skippedJSON{skipped.ID, *ProblemOf(skipped.Err)})
	}
	return appendStruct(dst, &doc)
}

// DecodeBulkResult is the reverse of [AppendBulkResult]. The Err of a skipped id is a [*Problem].
func DecodeBulkResult(data []byte) (message.BulkResult, error) {
	var doc bulkResultJSON
	if err := unmarshal(data, &doc); err != nil {
		return message.BulkResult{}, err
	}
	if doc.Matched == nil {
		return message.BulkResult{}, errors.New("it has no count named matched")
	}
	r := message.BulkResult{Matched: *doc.Matched, Cancelled: doc.Cancelled, TooLate: doc.TooLate, MaybeSent: doc.MaybeSent, NextCursor: doc.NextCursor}
	for _, skipped := range doc.Skipped {
		r.Skipped = append(r.Skipped, message.SkippedID{ID: skipped.ID, Err: &skipped.Error})
	}
	return r, nil
}
